// Package cl binds OpenCL, and implements compute.Driver on it.
//
// Calls go through each driver's own dispatch table (cl_khr_icd) rather than a loader library. The loader that
// comes with conda's FFmpeg looks only in its own prefix, and would hide the machine's GPUs.
package cl

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

type status int32

// api holds a driver's functions. Each tag is the function's place in cl_icd_dispatch.
type api struct {
	GetPlatformInfo func(platform uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status      `slot:"1"`
	GetDeviceIDs    func(platform uintptr, kind uint64, capacity uint32, devices *uintptr, count *uint32) status `slot:"2"`
	GetDeviceInfo   func(device uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status        `slot:"3"`

	CreateContext  func(properties *uintptr, count uint32, devices *uintptr, notify, data uintptr, err *status) uintptr `slot:"4"`
	RetainContext  func(context uintptr) status                                                                         `slot:"6"`
	ReleaseContext func(context uintptr) status                                                                         `slot:"7"`
	GetContextInfo func(context uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status               `slot:"8"`

	CreateCommandQueue  func(context, device uintptr, properties uint64, err *status) uintptr `slot:"9"`
	ReleaseCommandQueue func(queue uintptr) status                                            `slot:"11"`
	Flush               func(queue uintptr) status                                            `slot:"46"`
	Finish              func(queue uintptr) status                                            `slot:"47"`

	CreateBuffer             func(context uintptr, flags uint64, size int, host unsafe.Pointer, err *status) uintptr                       `slot:"14"`
	CreateImage              func(context uintptr, flags uint64, format *Format, d *description, host unsafe.Pointer, err *status) uintptr `slot:"96"`
	GetMemObjectInfo         infoFunc                                                                                                      `slot:"20"`
	GetImageInfo             infoFunc                                                                                                      `slot:"21"`
	GetSupportedImageFormats func(context uintptr, flags uint64, kind, capacity uint32, formats *Format, count *uint32) status             `slot:"19"`
	ReleaseMemObject         func(memory uintptr) status                                                                                   `slot:"18"`

	CreateProgramWithSource func(context uintptr, count uint32, sources **byte, sizes *int, err *status) uintptr `slot:"26"`
	CreateProgramWithBinary func(context uintptr, count uint32, devices *uintptr, sizes *int, binaries **byte,
		each, err *status) uintptr `slot:"27"`
	ReleaseProgram      func(program uintptr) status                                                                       `slot:"29"`
	BuildProgram        func(program uintptr, count uint32, devices *uintptr, options string, notify, data uintptr) status `slot:"30"`
	GetProgramInfo      func(program uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status             `slot:"32"`
	GetProgramBuildInfo func(program, device uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status     `slot:"33"`
	CreateKernel        func(program uintptr, name string, err *status) uintptr                                            `slot:"34"`
	ReleaseKernel       func(kernel uintptr) status                                                                        `slot:"37"`
	SetKernelArg        func(kernel uintptr, index uint32, size int, value unsafe.Pointer) status                          `slot:"38"`

	WaitForEvents func(count uint32, events *uintptr) status                                           `slot:"41"`
	GetEventInfo  func(event uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status `slot:"42"`
	ReleaseEvent  func(event uintptr) status                                                           `slot:"44"`

	EnqueueReadBuffer func(queue, memory uintptr, blocking uint32, offset, size int, host unsafe.Pointer,
		waits uint32, list, event *uintptr) status `slot:"48"`
	EnqueueWriteBuffer func(queue, memory uintptr, blocking uint32, offset, size int, host unsafe.Pointer,
		waits uint32, list, event *uintptr) status `slot:"49"`
	EnqueueMapBuffer func(queue, memory uintptr, blocking uint32, flags uint64, offset, size int,
		waits uint32, list, event *uintptr, err *status) unsafe.Pointer `slot:"56"`
	EnqueueUnmapMemObject func(queue, memory uintptr, host unsafe.Pointer, waits uint32, list, event *uintptr) status `slot:"58"`
	EnqueueNDRangeKernel  func(queue, kernel uintptr, dimensions uint32, offset, global, local *[3]int,
		waits uint32, list, event *uintptr) status `slot:"59"`
	EnqueueFillBuffer func(queue, memory uintptr, pattern *byte, patternSize, offset, size int,
		waits uint32, list, event *uintptr) status `slot:"102"`
	EnqueueMarker  func(queue uintptr, waits uint32, list, event *uintptr) status `slot:"105"`
	EnqueueBarrier func(queue uintptr, waits uint32, list, event *uintptr) status `slot:"106"`

	GetExtensionFunction func(platform uintptr, name string) uintptr `slot:"107"`
}

// The tables of OpenCL 1.2 drivers end before these, so they are bound only for devices that have them.
type (
	svmAPI struct {
		Alloc func(context uintptr, flags uint64, size int, alignment uint32) unsafe.Pointer `slot:"126"`
		Free  func(context uintptr, host unsafe.Pointer)                                     `slot:"127"`
	}
	importAPI struct {
		CreateBufferWithProperties func(context uintptr, properties *uint64, flags uint64, size int,
			host unsafe.Pointer, err *status) uintptr `slot:"146"`
	}
)

// bind fills a table of functions from the dispatch table that every OpenCL object starts with.
func bind[T any](object uintptr) (*T, error) {
	table := new(T)
	return table, dynlib.BindSlots(**(**unsafe.Pointer)(unsafe.Pointer(&object)), table)
}

// extension fills a table of functions that a platform gives by name.
func extension[T any](d Device) (*T, error) {
	table := new(T)
	return table, dynlib.BindNamed(table, func(name string) (uintptr, error) {
		if address := d.api.GetExtensionFunction(d.platform, name); address != 0 {
			return address, nil
		}
		return 0, errors.New("the driver lacks " + name)
	})
}

var statusNames = map[status]string{
	-1: "no device", -2: "device not available", -3: "no compiler", -4: "out of device memory",
	-5: "out of resources", -6: "out of host memory", -11: "the program does not compile", -30: "invalid value",
	-10: "image format not supported", -39: "invalid image format", -40: "invalid image size",
	-34: "invalid context", -42: "invalid binary", -54: "invalid work-group size", -61: "invalid buffer size",
}

func (s status) err(call string) error {
	if s == 0 {
		return nil
	}
	if name, known := statusNames[s]; known {
		return descriptors.Explain(fmt.Errorf("%s: %s (OpenCL error %d)", call, name, int32(s)))
	}
	return descriptors.Explain(fmt.Errorf("%s: OpenCL error %d", call, int32(s)))
}

// infoFunc is any of the clGet…Info functions.
type infoFunc = func(object uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status

// list returns a property that is an array, or nil if the driver does not have it.
func list[T any](get infoFunc, object uintptr, name uint32) []T {
	var (
		size    int
		element T
	)
	if get(object, name, 0, nil, &size) != 0 || size < int(unsafe.Sizeof(element)) {
		return nil
	}
	values := make([]T, size/int(unsafe.Sizeof(element)))
	if get(object, name, len(values)*int(unsafe.Sizeof(element)), unsafe.Pointer(&values[0]), nil) != 0 {
		return nil
	}
	return values
}

// value returns a property, or zero if the driver does not have it.
func value[T any](get infoFunc, object uintptr, name uint32) T {
	v := new(T)
	get(object, name, int(unsafe.Sizeof(*v)), unsafe.Pointer(v), nil)
	return *v
}

func text(get infoFunc, object uintptr, name uint32) string {
	return unix.ByteSliceToString(list[byte](get, object, name))
}
