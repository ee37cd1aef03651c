// Package ov binds OpenVINO's C API.
package ov

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minVersion is the release in which the element types got the codes below.
const minVersion = "2025.1"

// elementTypes maps the codes of ov_element_type_e to the names that package interop uses.
var elementTypes = map[int32]string{
	1: "bool", 2: "bf16", 3: "f16", 4: "f32", 5: "f64",
	7: "i8", 8: "i16", 9: "i32", 10: "i64", 16: "u8", 17: "u16", 18: "u32", 19: "u64",
}

// status is ov_status_e.
type status int32

const invalidParameter status = -14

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
	dimension struct{ min, max int }
	version   struct{ build, _ *byte }
)

// api holds the C functions. A function's variadic arguments are keys and values in turn, and its count is the number
// of keys plus the number of values. On Linux, variadic arguments are passed just as fixed arguments are.
var api struct {
	GetVersion  func(v *version) status `c:"ov_get_openvino_version"`
	FreeVersion func(v *version)        `c:"ov_version_free"`
	LastError   func() *byte            `c:"ov_get_last_err_msg"`
	Free        func(text *byte)        `c:"ov_free"`

	CreateCore  func(core *uintptr) status                                  `c:"ov_core_create"`
	GetProperty func(core uintptr, device, key string, value **byte) status `c:"ov_core_get_property"`

	ReadModel func(core uintptr, path string, weights *byte, model *uintptr) status `c:"ov_core_read_model"`
	Reshape   func(model uintptr, ports *int, shapes *partialShape,
		count int) status `c:"ov_model_reshape_by_port_indexes"`
	FreeModel func(model uintptr) `c:"ov_model_free"`

	CountInputs  func(model uintptr, count *int) status                 `c:"ov_model_inputs_size"`
	InputByIndex func(model uintptr, index int, port *uintptr) status   `c:"ov_model_const_input_by_index"`
	InputByName  func(model uintptr, name string, port *uintptr) status `c:"ov_model_const_input_by_name"`
	PortName     func(port uintptr, name **byte) status                 `c:"ov_port_get_any_name"`
	FreePort     func(port uintptr)                                     `c:"ov_output_const_port_free"`

	Compile func(core, model uintptr, device string, count int, compiled *uintptr,
		properties ...any) status `c:"ov_core_compile_model"`
	CompileInContext func(core, model, context uintptr, count int, compiled *uintptr,
		properties ...any) status `c:"ov_core_compile_model_with_context"`

	CompiledProperty func(compiled uintptr, key string, value **byte) status `c:"ov_compiled_model_get_property"`
	FreeCompiled     func(compiled uintptr)                                  `c:"ov_compiled_model_free"`

	CreateRequest func(compiled uintptr, request *uintptr) status `c:"ov_compiled_model_create_infer_request"`
	Start         func(request uintptr) status                    `c:"ov_infer_request_start_async"`
	Wait          func(request uintptr) status                    `c:"ov_infer_request_wait"`
	FreeRequest   func(request uintptr)                           `c:"ov_infer_request_free"`

	SetInput  func(request uintptr, index int, tensor uintptr) status  `c:"ov_infer_request_set_input_tensor_by_index"`
	SetOutput func(request uintptr, index int, tensor uintptr) status  `c:"ov_infer_request_set_output_tensor_by_index"`
	GetOutput func(request uintptr, index int, tensor *uintptr) status `c:"ov_infer_request_get_output_tensor_by_index"`

	WrapHost func(element int32, rank int, dims *int, data uintptr,
		tensor *uintptr) status `c:"ov_tensor_create_from_host_ptr"`

	TensorData  func(tensor uintptr, data *unsafe.Pointer) status `c:"ov_tensor_data"`
	TensorShape func(tensor uintptr, s *shape) status             `c:"ov_tensor_get_shape"`
	TensorType  func(tensor uintptr, element *int32) status       `c:"ov_tensor_get_element_type"`
	FreeShape   func(s *shape) status                             `c:"ov_shape_free"`
	FreeTensor  func(tensor uintptr)                              `c:"ov_tensor_free"`

	CreateContext func(core uintptr, device string, count int, context *uintptr,
		parameters ...any) status `c:"ov_core_create_context"`
	DefaultContext func(core uintptr, device string, context *uintptr) status `c:"ov_core_get_default_context"`
	ContextParams  func(context uintptr, count *int, text **byte) status      `c:"ov_remote_context_get_params"`
	WrapRemote     func(context uintptr, element int32, rank int, dims *int, count int, tensor *uintptr,
		parameters ...any) status `c:"ov_remote_context_create_tensor"`
	FreeContext func(context uintptr) `c:"ov_remote_context_free"`
}

// sourcePlaces matches the parts of a message that name places in OpenVINO's own source, which are no use to a user.
var sourcePlaces = regexp.MustCompile(`(?m)^(Exception from|Check '.*' failed at) \S+:\d+:?`)

// err returns nil for success. For a failure it returns the process's last error message, which describes this
// failure unless another thread has just failed too.
func (s status) err() error {
	if s == 0 {
		return nil
	}
	words := strings.Fields(sourcePlaces.ReplaceAllString(takeString(api.LastError()), ""))
	if s == invalidParameter || len(words) == 0 {
		return fmt.Errorf("OpenVINO status %d", int32(s))
	}
	return errors.New(strings.Join(words, " "))
}

// takeString copies a string that the library allocated, and frees the original.
func takeString(text *byte) string {
	defer api.Free(text)
	return unix.BytePtrToString(text)
}
