// Package ov binds OpenVINO's C API.
package ov

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// firstVersion is where the element types got the codes below.
const firstVersion = "2025.1"

// Types names the element types as package interop does.
var Types = map[int32]string{1: "bool", 2: "bf16", 3: "f16", 4: "f32", 5: "f64", 7: "i8", 8: "i16", 9: "i32", 10: "i64", 16: "u8", 17: "u16", 18: "u32", 19: "u64"}

type status int32

type (
	// shape is ov_shape_t. Where it is passed by value, its two fields are given as two arguments.
	shape struct {
		rank int
		dims *int
	}
	partialShape struct {
		rank dimension
		dims *dimension
	}
	dimension struct{ least, most int }
	version   struct{ build, _ *byte }
)

// Variadic arguments are keys and values, and count is of both. On Linux they travel as fixed ones do.
var api struct {
	GetVersion  func(v *version) status `c:"ov_get_openvino_version"`
	FreeVersion func(v *version)        `c:"ov_version_free"`
	LastError   func() *byte            `c:"ov_get_last_err_msg"`
	Free        func(text *byte)        `c:"ov_free"`

	CreateCore  func(core *uintptr) status                                  `c:"ov_core_create"`
	GetProperty func(core uintptr, device, key string, value **byte) status `c:"ov_core_get_property"`

	ReadModel func(core uintptr, path string, weights *byte, model *uintptr) status   `c:"ov_core_read_model"`
	Reshape   func(model uintptr, ports *int, shapes *partialShape, count int) status `c:"ov_model_reshape_by_port_indexes"`
	FreeModel func(model uintptr)                                                     `c:"ov_model_free"`

	Compile          func(core, model uintptr, device string, count int, compiled *uintptr, properties ...any) status `c:"ov_core_compile_model"`
	CompileInContext func(core, model, context uintptr, count int, compiled *uintptr, properties ...any) status       `c:"ov_core_compile_model_with_context"`
	CompiledProperty func(compiled uintptr, key string, value **byte) status                                          `c:"ov_compiled_model_get_property"`
	FreeCompiled     func(compiled uintptr)                                                                           `c:"ov_compiled_model_free"`

	CreateRequest func(compiled uintptr, request *uintptr) status          `c:"ov_compiled_model_create_infer_request"`
	SetInput      func(request uintptr, index int, tensor uintptr) status  `c:"ov_infer_request_set_input_tensor_by_index"`
	SetOutput     func(request uintptr, index int, tensor uintptr) status  `c:"ov_infer_request_set_output_tensor_by_index"`
	GetOutput     func(request uintptr, index int, tensor *uintptr) status `c:"ov_infer_request_get_output_tensor_by_index"`
	Start         func(request uintptr) status                             `c:"ov_infer_request_start_async"`
	Wait          func(request uintptr) status                             `c:"ov_infer_request_wait"`
	FreeRequest   func(request uintptr)                                    `c:"ov_infer_request_free"`

	WrapHost    func(element int32, rank int, dims *int, data uintptr, tensor *uintptr) status `c:"ov_tensor_create_from_host_ptr"`
	TensorData  func(tensor uintptr, data *unsafe.Pointer) status                              `c:"ov_tensor_data"`
	TensorShape func(tensor uintptr, s *shape) status                                          `c:"ov_tensor_get_shape"`
	TensorType  func(tensor uintptr, element *int32) status                                    `c:"ov_tensor_get_element_type"`
	FreeShape   func(s *shape) status                                                          `c:"ov_shape_free"`
	FreeTensor  func(tensor uintptr)                                                           `c:"ov_tensor_free"`

	CreateContext  func(core uintptr, device string, count int, context *uintptr, parameters ...any) status `c:"ov_core_create_context"`
	DefaultContext func(core uintptr, device string, context *uintptr) status                               `c:"ov_core_get_default_context"`
	ContextParams  func(context uintptr, count *int, text **byte) status                                    `c:"ov_remote_context_get_params"`
	WrapRemote     func(context uintptr, element int32, rank int, dims *int, count int, tensor *uintptr,
		parameters ...any) status `c:"ov_remote_context_create_tensor"`
	FreeContext func(context uintptr) `c:"ov_remote_context_free"`
}

// sourcePlaces are the lines that say where in OpenVINO's own source an exception passed.
var sourcePlaces = regexp.MustCompile(`(?m)^(Exception from|Check '.*' failed at) \S+:\d+:?`)

// err gives the process's last message, which is this failure's unless another thread has just failed too.
func (s status) err() error {
	const invalidParameter = -14
	if s == 0 {
		return nil
	}
	words := strings.Fields(sourcePlaces.ReplaceAllString(take(api.LastError()), ""))
	if s == invalidParameter || len(words) == 0 {
		return fmt.Errorf("OpenVINO status %d", int32(s))
	}
	return errors.New(strings.Join(words, " "))
}

func take(text *byte) string {
	defer api.Free(text)
	return unix.BytePtrToString(text)
}

// open tries each release's name, since packages of the runtime alone have no library without a version.
func open() (uintptr, error) {
	if path := os.Getenv("VIDINFER_OPENVINO"); path != "" {
		return dynlib.Open(path)
	}
	for release := 2999; release >= 2510; release-- {
		if minor, patch := release/10%10, release%10; minor <= 6 && patch <= 4 {
			if handle, err := dynlib.Open(fmt.Sprint("libopenvino_c.so.", release)); err == nil {
				return handle, nil
			}
		}
	}
	return dynlib.Open("libopenvino_c.so")
}

// Core is the loaded runtime.
type Core struct {
	Version string
	handle  uintptr
}

// Load opens the library for the life of the process.
var Load = sync.OnceValues(func() (*Core, error) {
	handle, err := open()
	if err != nil {
		return nil, fmt.Errorf("install OpenVINO, as `make setup` does, or set VIDINFER_OPENVINO to the path of libopenvino_c: %w", err)
	}
	if err := dynlib.Bind(handle, &api); err != nil {
		return nil, err
	}
	var v version
	if err := api.GetVersion(&v).err(); err != nil {
		return nil, err
	}
	defer api.FreeVersion(&v)
	c := new(Core)
	if c.Version, _, _ = strings.Cut(unix.BytePtrToString(v.build), "-"); c.Version < firstVersion {
		return nil, fmt.Errorf("version %s is too old: want %s or later", c.Version, firstVersion)
	}
	return c, api.CreateCore(&c.handle).err()
})

// Devices returns the names of a plugin's devices, such as GPU.0. Only that plugin is loaded.
func (c *Core) Devices(plugin string) (names []string, err error) {
	defer dynlib.KeepSignalHandlers()() // the GPU plugin loads every OpenCL driver
	numbers, err := c.Property(plugin, "AVAILABLE_DEVICES")
	for _, number := range strings.Fields(numbers) {
		names = append(names, plugin+"."+number)
	}
	return names, err
}

// Property reads one of a device's.
func (c *Core) Property(device, key string) (string, error) {
	var value *byte
	err := api.GetProperty(c.handle, device, key, &value).err()
	return take(value), err
}
