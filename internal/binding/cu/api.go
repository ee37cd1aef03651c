// Package cu binds the CUDA driver API, and implements compute.Driver on it. It also binds NVDEC's API, cuvid.
package cu

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// result is CUresult, where 0 is success.
type result int32

const errNotReady result = 600

var api struct {
	Init           func(flags uint32) result             `c:"cuInit"`
	GetErrorString func(code result, text **byte) result `c:"cuGetErrorString"`

	DeviceGetCount    func(count *int32) result                   `c:"cuDeviceGetCount"`
	DeviceGet         func(device *int32, ordinal int32) result   `c:"cuDeviceGet"`
	DeviceGetName     func(name *byte, size, device int32) result `c:"cuDeviceGetName"`
	DeviceGetUUID     func(uuid *[16]byte, device int32) result   `c:"cuDeviceGetUuid_v2"`
	PrimaryCtxRetain  func(context *uintptr, device int32) result `c:"cuDevicePrimaryCtxRetain"`
	PrimaryCtxRelease func(device int32) result                   `c:"cuDevicePrimaryCtxRelease_v2"`
	CtxPush           func(context uintptr) result                `c:"cuCtxPushCurrent_v2"`
	CtxPop            func(context *uintptr) result               `c:"cuCtxPopCurrent_v2"`
	CtxSynchronize    func() result                               `c:"cuCtxSynchronize"`
	CtxGetDevice      func(device *int32) result                  `c:"cuCtxGetDevice"`

	MemAlloc      func(address *uintptr, size int) result                        `c:"cuMemAlloc_v2"`
	MemInfo       func(free, total *int) result                                  `c:"cuMemGetInfo_v2"`
	MemRange      func(base *uintptr, size *int, address uintptr) result         `c:"cuMemGetAddressRange_v2"`
	MemFree       func(address uintptr) result                                   `c:"cuMemFree_v2"`
	MemHostAlloc  func(host *unsafe.Pointer, size int, flags uint32) result      `c:"cuMemHostAlloc"`
	MemFreeHost   func(host unsafe.Pointer) result                               `c:"cuMemFreeHost"`
	MemcpyHtoD    func(to, from uintptr, size int, stream uintptr) result        `c:"cuMemcpyHtoDAsync_v2"`
	MemcpyDtoH    func(to, from uintptr, size int, stream uintptr) result        `c:"cuMemcpyDtoHAsync_v2"`
	MemcpyDtoD    func(to, from uintptr, size int, stream uintptr) result        `c:"cuMemcpyDtoDAsync_v2"`
	MemcpyDtoHNow func(to *byte, from uintptr, size int) result                  `c:"cuMemcpyDtoH_v2"`
	Memcpy2D      func(what *memcpy2D, stream uintptr) result                    `c:"cuMemcpy2DAsync_v2"`
	Memset        func(to uintptr, value uint8, size int, stream uintptr) result `c:"cuMemsetD8Async"`

	MemGranularity func(granularity *int, prop *allocationProp, option uint32) result `c:"cuMemGetAllocationGranularity"`
	MemExport      func(fd *int32, handle uint64, kind uint32, flags uint64) result   `c:"cuMemExportToShareableHandle"`

	MemCreate         func(handle *uint64, size int, prop *allocationProp, flags uint64) result `c:"cuMemCreate"`
	MemRelease        func(handle uint64) result                                                `c:"cuMemRelease"`
	MemAddressReserve func(address *uintptr, size, align int, at uintptr, flags uint64) result  `c:"cuMemAddressReserve"`
	MemAddressFree    func(address uintptr, size int) result                                    `c:"cuMemAddressFree"`
	MemMap            func(address uintptr, size, offset int, handle, flags uint64) result      `c:"cuMemMap"`
	MemUnmap          func(address uintptr, size int) result                                    `c:"cuMemUnmap"`
	MemSetAccess      func(address uintptr, size int, access *accessDesc, count int) result     `c:"cuMemSetAccess"`

	StreamCreate     func(stream *uintptr, flags uint32) result       `c:"cuStreamCreate"`
	StreamDestroy    func(stream uintptr) result                      `c:"cuStreamDestroy_v2"`
	StreamWaitEvent  func(stream, event uintptr, flags uint32) result `c:"cuStreamWaitEvent"`
	EventCreate      func(event *uintptr, flags uint32) result        `c:"cuEventCreate"`
	EventRecord      func(event, stream uintptr) result               `c:"cuEventRecord"`
	EventQuery       func(event uintptr) result                       `c:"cuEventQuery"`
	EventSynchronize func(event uintptr) result                       `c:"cuEventSynchronize"`
	EventDestroy     func(event uintptr) result                       `c:"cuEventDestroy_v2"`

	ModuleLoadData    func(module *uintptr, image string) result                  `c:"cuModuleLoadData"`
	ModuleUnload      func(module uintptr) result                                 `c:"cuModuleUnload"`
	ModuleGetFunction func(function *uintptr, module uintptr, name string) result `c:"cuModuleGetFunction"`
	LaunchKernel      func(function uintptr, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		stream uintptr, params *unsafe.Pointer, extra uintptr) result `c:"cuLaunchKernel"`
}

// recentAPI holds what CUDA 12.5 added. Its functions are nil with an older driver.
var recentAPI struct {
	CtxRecordEvent func(context, event uintptr) result `c:"cuCtxRecordEvent"`
}

// load opens and initialises the driver, for the life of the process.
var load = sync.OnceValue(func() error {
	library, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	if err := dynlib.Bind(library, &api); err != nil {
		return fmt.Errorf("NVIDIA driver: %w", err)
	}
	_ = dynlib.Bind(library, &recentAPI)
	err = api.Init(0).err("cuInit")
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && err != nil {
		return fmt.Errorf("%w, with CUDA_VISIBLE_DEVICES=%q", err, visible)
	}
	return err
})

func (r result) err(call string) error {
	if r == 0 {
		return nil
	}
	var text *byte
	api.GetErrorString(r, &text)
	return fmt.Errorf("%s: %s (CUDA error %d)", call, unix.BytePtrToString(text), int32(r))
}
