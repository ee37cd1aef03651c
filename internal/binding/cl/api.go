// Package cl binds OpenCL, and implements compute.Driver on it.
//
// Calls go through each driver's own dispatch table (cl_khr_icd) rather than an ICD loader. The loader that comes with
// conda's FFmpeg looks only in its own prefix, and would hide the machine's GPUs.
package cl

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// api holds a driver's functions. Each tag is the function's index in cl_icd_dispatch.
type api struct {
	GetPlatformInfo infoFunc `slot:"1"`
	GetDeviceInfo   infoFunc `slot:"3"`

	GetDeviceIDs func(platform uintptr, kind uint64, capacity uint32, devices *uintptr, count *uint32) status `slot:"2"`

	CreateContext func(properties *uintptr, count uint32, devices *uintptr, notify, data uintptr,
		err *status) uintptr `slot:"4"`
	RetainContext  func(context uintptr) status `slot:"6"`
	ReleaseContext func(context uintptr) status `slot:"7"`
	GetContextInfo infoFunc                     `slot:"8"`

	CreateCommandQueue  func(context, device uintptr, properties uint64, err *status) uintptr `slot:"9"`
	ReleaseCommandQueue func(queue uintptr) status                                            `slot:"11"`
	Flush               func(queue uintptr) status                                            `slot:"46"`
	Finish              func(queue uintptr) status                                            `slot:"47"`

	CreateBuffer func(context uintptr, flags uint64, size int, host unsafe.Pointer, err *status) uintptr `slot:"14"`
	CreateImage  func(context uintptr, flags uint64, format *Format, desc *imageDesc, host unsafe.Pointer,
		err *status) uintptr `slot:"96"`
	GetSupportedImageFormats func(context uintptr, flags uint64, kind, capacity uint32, formats *Format,
		count *uint32) status `slot:"19"`
	GetMemObjectInfo infoFunc                    `slot:"20"`
	GetImageInfo     infoFunc                    `slot:"21"`
	ReleaseMemObject func(memory uintptr) status `slot:"18"`

	CreateProgramWithSource func(context uintptr, count uint32, sources **byte, sizes *int,
		err *status) uintptr `slot:"26"`
	CreateProgramWithBinary func(context uintptr, count uint32, devices *uintptr, sizes *int, binaries **byte,
		each, err *status) uintptr `slot:"27"`
	BuildProgram func(program uintptr, count uint32, devices *uintptr, options string,
		notify, data uintptr) status `slot:"30"`
	ReleaseProgram      func(program uintptr) status `slot:"29"`
	GetProgramInfo      infoFunc                     `slot:"32"`
	GetProgramBuildInfo pairInfoFunc[uintptr]        `slot:"33"`

	CreateKernel  func(program uintptr, name string, err *status) uintptr                   `slot:"34"`
	ReleaseKernel func(kernel uintptr) status                                               `slot:"37"`
	SetKernelArg  func(kernel uintptr, index uint32, size int, value unsafe.Pointer) status `slot:"38"`

	WaitForEvents func(count uint32, events *uintptr) status `slot:"41"`
	GetEventInfo  infoFunc                                   `slot:"42"`
	ReleaseEvent  func(event uintptr) status                 `slot:"44"`

	EnqueueReadBuffer func(queue, memory uintptr, blocking uint32, offset, size int, host unsafe.Pointer,
		waits uint32, list, event *uintptr) status `slot:"48"`
	EnqueueWriteBuffer func(queue, memory uintptr, blocking uint32, offset, size int, host unsafe.Pointer,
		waits uint32, list, event *uintptr) status `slot:"49"`
	EnqueueMapBuffer func(queue, memory uintptr, blocking uint32, flags uint64, offset, size int,
		waits uint32, list, event *uintptr, err *status) unsafe.Pointer `slot:"56"`
	EnqueueUnmapMemObject func(queue, memory uintptr, host unsafe.Pointer,
		waits uint32, list, event *uintptr) status `slot:"58"`
	EnqueueNDRangeKernel func(queue, kernel uintptr, dimensions uint32, offset, global, local *[3]int,
		waits uint32, list, event *uintptr) status `slot:"59"`
	EnqueueFillBuffer func(queue, memory uintptr, pattern *byte, patternSize, offset, size int,
		waits uint32, list, event *uintptr) status `slot:"102"`
	EnqueueMarker  func(queue uintptr, waits uint32, list, event *uintptr) status `slot:"105"`
	EnqueueBarrier func(queue uintptr, waits uint32, list, event *uintptr) status `slot:"106"`

	GetExtensionFunction func(platform uintptr, name string) uintptr `slot:"107"`
}

// The dispatch table of an OpenCL 1.2 driver ends before these slots, so they are bound only for a device that reports
// the feature.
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

// bind fills a table of functions from an OpenCL object. Every object starts with a pointer to its driver's dispatch
// table.
func bind[T any](object uintptr) (*T, error) {
	table := new(T)
	dispatch := **(**unsafe.Pointer)(unsafe.Pointer(&object))
	return table, dynlib.BindSlots(dispatch, table)
}

// bindExtension fills a table of extension functions, which the device's platform looks up by name.
func bindExtension[T any](d Device) (*T, error) {
	table := new(T)
	return table, dynlib.BindNamed(table, func(name string) (uintptr, error) {
		if address := d.api.GetExtensionFunction(d.platform, name); address != 0 {
			return address, nil
		}
		return 0, errors.New("the driver lacks " + name)
	})
}

// status is the error code of an OpenCL call, where 0 is success.
type status int32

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
