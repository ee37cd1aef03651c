package cu

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// Devices describes the GPUs, in the driver's order.
func Devices() ([]compute.Traits, error) {
	if err := load(); err != nil {
		return nil, err
	}
	var count int32
	if err := api.DeviceGetCount(&count).err("cuDeviceGetCount"); err != nil {
		return nil, err
	}
	all := make([]compute.Traits, count)
	for ordinal := range count {
		var device int32
		name := make([]byte, 256)
		traits := compute.Traits{Kind: compute.CUDA, Name: fmt.Sprintf("cuda:%d", ordinal)}
		if err := api.DeviceGet(&device, ordinal).err("cuDeviceGet"); err != nil {
			return nil, err
		}
		if err := api.DeviceGetName(&name[0], int32(len(name)), device).err("cuDeviceGetName"); err != nil {
			return nil, err
		}
		if err := api.DeviceGetUUID(&traits.UUID, device).err("cuDeviceGetUuid"); err != nil {
			return nil, err
		}
		traits.Model = unix.ByteSliceToString(name)
		all[ordinal] = traits
	}
	return all, nil
}

// Context is a CUDA context. It implements compute.Driver.
type Context struct {
	handle uintptr
	device int32
	// retained is set for a primary context, which Close must release.
	retained bool
	events   eventPool

	mu        sync.Mutex
	modules   []uintptr
	videoCaps map[VideoKind]VideoCaps
}

// Open uses a GPU's primary context. The CUDA runtime uses the same context, and so does PyTorch.
func Open(ordinal int) (*compute.Device, error) {
	all, err := Devices()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(all) {
		return nil, fmt.Errorf("no cuda:%d among %d CUDA devices", ordinal, len(all))
	}
	c := &Context{retained: true}
	if err := api.DeviceGet(&c.device, int32(ordinal)).err("cuDeviceGet"); err != nil {
		return nil, err
	}
	if err := api.PrimaryCtxRetain(&c.handle, c.device).err("cuDevicePrimaryCtxRetain"); err != nil {
		return nil, err
	}
	return c.newDevice(all[ordinal])
}

// Adopt uses a caller's CUcontext. The caller still owns the context.
func Adopt(handle uintptr) (*compute.Device, error) {
	all, err := Devices()
	if err != nil {
		return nil, err
	}
	c := &Context{handle: handle}
	if err := c.call("cuCtxGetDevice", func() result { return api.CtxGetDevice(&c.device) }); err != nil {
		return nil, err
	}
	return c.newDevice(all[c.device])
}

func (c *Context) newDevice(traits compute.Traits) (*compute.Device, error) {
	if err := c.growEventPool(); err != nil {
		c.Close()
		return nil, err
	}
	traits.Context = c.handle
	c.videoCaps = map[VideoKind]VideoCaps{}
	return compute.NewDevice(c, traits)
}

// Do calls use with the context current. CUDA's current context belongs to a thread, so the goroutine is locked to its
// thread meanwhile.
func (c *Context) Do(use func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := api.CtxPush(c.handle).err("cuCtxPushCurrent"); err != nil {
		return err
	}
	defer api.CtxPop(new(uintptr))
	return use()
}

// call makes one driver call with the context current. The name goes into the error.
func (c *Context) call(name string, call func() result) error {
	return c.Do(func() error { return call().err(name) })
}

// tryCall is like call, for a driver call whose failure cannot be acted on, such as freeing memory.
func (c *Context) tryCall(call func() result) { _ = c.call("", call) }

// Alloc implements compute.Driver.
func (c *Context) Alloc(size int) (*compute.Buffer, error) {
	var address uintptr
	if err := c.call("cuMemAlloc", func() result { return api.MemAlloc(&address, size) }); err != nil {
		return nil, err
	}
	free := func() { c.tryCall(func() result { return api.MemFree(address) }) }
	return &compute.Buffer{Handle: address, Size: size, Free: free}, nil
}

// AllocPinned implements compute.Driver.
func (c *Context) AllocPinned(size int) (*compute.Buffer, error) {
	var host unsafe.Pointer
	if err := c.call("cuMemHostAlloc", func() result { return api.MemHostAlloc(&host, size, 0) }); err != nil {
		return nil, err
	}
	free := func() { c.tryCall(func() result { return api.MemFreeHost(host) }) }
	return &compute.Buffer{Handle: uintptr(host), Host: unsafe.Slice((*byte)(host), size), Size: size, Free: free}, nil
}

// Build implements compute.Driver. The driver compiles the PTX, and keeps the machine code in its own disk cache.
func (c *Context) Build(program *compute.Program) (compute.Module, error) {
	ptx, err := fs.ReadFile(program.Files, program.PTX)
	if err != nil {
		return nil, err
	}
	var module uintptr
	err = c.call("cuModuleLoadData", func() result { return api.ModuleLoadData(&module, string(ptx)) })
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.modules = append(c.modules, module)
	return module, nil
}

// Close implements compute.Driver.
func (c *Context) Close() {
	for _, module := range c.modules {
		c.tryCall(func() result { return api.ModuleUnload(module) })
	}
	for _, event := range c.events.idle {
		c.tryCall(func() result { return api.EventDestroy(event) })
	}
	if c.retained {
		api.PrimaryCtxRelease(c.device)
	}
}

// CheckRange fails unless the whole range is device memory. A range of mapped virtual memory may span several
// allocations.
func (c *Context) CheckRange(address uintptr, size int) error {
	end := address + uintptr(size)
	for at := address; ; {
		var (
			base  uintptr
			bytes int
		)
		err := c.call("cuMemGetAddressRange", func() result { return api.MemRange(&base, &bytes, at) })
		if err != nil || size < 1 {
			return errors.Join(fmt.Errorf("%d bytes at %#x are not device memory", size, address), err)
		}
		at = base + uintptr(bytes)
		if at >= end {
			return nil
		}
	}
}

// Read copies device memory to the host, and waits for the copy. The work that writes the memory must have finished.
func (c *Context) Read(to []byte, from uintptr) error {
	return c.call("cuMemcpyDtoH", func() result { return api.MemcpyDtoHNow(&to[0], from, len(to)) })
}
