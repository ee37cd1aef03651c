// Package ort binds ONNX Runtime's C API.
package ort

import (
	"errors"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// apiVersion is the API of release 1.18, the first release with the option use_tf32. Later releases still serve it.
const apiVersion = 18

// logFatal is ORT_LOGGING_LEVEL_FATAL, which keeps the library from writing to standard error.
const logFatal = 4

// status is a pointer to an OrtStatus, or 0 for success.
type status uintptr

// api holds the C functions. Each tag is the function's index in the struct OrtApi.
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

	CreateMemoryInfo  func(name string, allocator, id, memoryType int32, info *uintptr) status `slot:"68"`
	ReleaseMemoryInfo func(info uintptr)                                                       `slot:"94"`
	CreateTensor      func(info, data uintptr, size int, shape *int, rank int, element int32,
		value *uintptr) status `slot:"49"`
	GetTensorData func(value uintptr, data *unsafe.Pointer) status `slot:"51"`
	ReleaseValue  func(value uintptr)                              `slot:"96"`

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

// cStrings returns a C array of C strings, in Go's memory.
func cStrings(texts ...string) **byte {
	pointers := make([]*byte, len(texts))
	for i, text := range texts {
		pointers[i] = &[]byte(text + "\x00")[0]
	}
	return unsafe.SliceData(pointers)
}
