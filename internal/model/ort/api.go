// Package ort binds ONNX Runtime's C API.
package ort

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// apiVersion is that of release 1.18, the first with the option use_tf32. Later libraries still serve it.
const apiVersion = 18

const logFatal = 4

type status uintptr

// Each tag is the function's place in OrtApi.
var api struct {
	GetErrorMessage           func(s status) *byte                                `slot:"2"`
	ReleaseStatus             func(s status)                                      `slot:"93"`
	CreateEnv                 func(level int32, name string, env *uintptr) status `slot:"3"`
	DisableTelemetryEvents    func(env uintptr) status                            `slot:"6"`
	GetAvailableProviders     func(names ***byte, count *int32) status            `slot:"125"`
	ReleaseAvailableProviders func(names **byte, count int32) status              `slot:"126"`

	CreateSessionOptions      func(options *uintptr) status                   `slot:"10"`
	SetOptimizedModelFilePath func(options uintptr, path string) status       `slot:"11"`
	SetLogSeverityLevel       func(options uintptr, level int32) status       `slot:"22"`
	SetGraphOptimizationLevel func(options uintptr, level int32) status       `slot:"23"`
	SetIntraOpNumThreads      func(options uintptr, threads int32) status     `slot:"24"`
	AddSessionConfigEntry     func(options uintptr, key, value string) status `slot:"130"`
	ReleaseSessionOptions     func(options uintptr)                           `slot:"100"`

	CreateCUDAOptions  func(cuda *uintptr) status                                `slot:"205"`
	UpdateCUDAOptions  func(cuda uintptr, keys, values **byte, count int) status `slot:"206"`
	AppendCUDAProvider func(options, cuda uintptr) status                        `slot:"204"`
	ReleaseCUDAOptions func(cuda uintptr)                                        `slot:"208"`

	CreateSession func(env uintptr, path string, options uintptr, session *uintptr) status `slot:"7"`
	Run           func(session, options uintptr, inputNames **byte, inputs *uintptr, inputCount int,
		outputNames **byte, outputCount int, outputs *uintptr) status `slot:"9"`
	ReleaseSession func(session uintptr) `slot:"95"`

	CreateMemoryInfo  func(name string, allocator, id, memoryType int32, info *uintptr) status                       `slot:"68"`
	ReleaseMemoryInfo func(info uintptr)                                                                             `slot:"94"`
	CreateTensor      func(info, data uintptr, size int, shape *int, rank int, element int32, value *uintptr) status `slot:"49"`
	GetTensorData     func(value uintptr, data *unsafe.Pointer) status                                               `slot:"51"`
	ReleaseValue      func(value uintptr)                                                                            `slot:"96"`

	GetTypeAndShape     func(value uintptr, info *uintptr) status       `slot:"65"`
	GetElementType      func(info uintptr, element *int32) status       `slot:"60"`
	GetDimensionsCount  func(info uintptr, rank *int) status            `slot:"61"`
	GetDimensions       func(info uintptr, shape *int, rank int) status `slot:"62"`
	ReleaseTypeAndShape func(info uintptr)                              `slot:"99"`
}

func (s status) err() error {
	if s == 0 {
		return nil
	}
	defer api.ReleaseStatus(s)
	return errors.New(strings.Join(strings.Fields(unix.BytePtrToString(api.GetErrorMessage(s))), " "))
}

// Library is the loaded runtime.
type Library struct {
	Version string
	// HasCUDA is set for a build with the CUDA provider.
	HasCUDA bool
	env     uintptr
}

// Load opens the library for the life of the process.
var Load = sync.OnceValues(func() (*Library, error) {
	// Microsoft's own builds would start a telemetry client.
	if _, isSet := os.LookupEnv("ORT_DISABLE_TELEMETRY"); !isSet {
		_ = os.Setenv("ORT_DISABLE_TELEMETRY", "1")
	}
	handle, err := dynlib.Open(cmp.Or(os.Getenv("VIDINFER_ONNXRUNTIME"), "libonnxruntime.so.1"))
	if err != nil {
		return nil, fmt.Errorf("install ONNX Runtime, as `make setup` does, or set VIDINFER_ONNXRUNTIME to the library's path: %w", err)
	}
	var entry struct {
		Base func() unsafe.Pointer `c:"OrtGetApiBase"`
	}
	var base struct {
		API     func(version uint32) unsafe.Pointer `slot:"0"`
		Version func() string                       `slot:"1"`
	}
	if err := dynlib.Bind(handle, &entry); err != nil {
		return nil, err
	}
	if err := dynlib.BindSlots(entry.Base(), &base); err != nil {
		return nil, err
	}
	l, functions := &Library{Version: base.Version()}, base.API(apiVersion)
	if functions == nil {
		return nil, fmt.Errorf("version %s is too old: want 1.%d or later", l.Version, apiVersion)
	}
	if err := dynlib.BindSlots(functions, &api); err != nil {
		return nil, err
	}
	if err := api.CreateEnv(logFatal, "vidinfer", &l.env).err(); err != nil {
		return nil, err
	}
	var (
		names **byte
		count int32
	)
	if err := cmp.Or(api.DisableTelemetryEvents(l.env).err(), api.GetAvailableProviders(&names, &count).err()); err != nil {
		return nil, err
	}
	for _, name := range unsafe.Slice(names, count) {
		l.HasCUDA = l.HasCUDA || unix.BytePtrToString(name) == "CUDAExecutionProvider"
	}
	return l, api.ReleaseAvailableProviders(names, count).err()
})

// preloadCUDA opens what the CUDA provider needs. The program's run path finds the copies that set-up installs, and
// the provider's own search does not. One that is missing is reported when the provider loads.
var preloadCUDA = sync.OnceFunc(func() {
	for _, name := range []string{"libcudart.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcurand.so.10", "libnvrtc.so.13", "libcudnn.so.9"} {
		_, _ = dynlib.Open(name)
	}
})

func cStrings(texts ...string) **byte {
	pointers := make([]*byte, len(texts))
	for i, text := range texts {
		pointers[i] = &[]byte(text + "\x00")[0]
	}
	return unsafe.SliceData(pointers)
}
