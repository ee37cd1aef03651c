package cu

import (
	"cmp"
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
		if err := cmp.Or(
			api.DeviceGet(&device, ordinal).err("cuDeviceGet"),
			api.DeviceGetName(&name[0], int32(len(name)), device).err("cuDeviceGetName"),
			api.DeviceGetUUID(&traits.UUID, device).err("cuDeviceGetUuid"),
		); err != nil {
			return nil, err
		}
		traits.Model = unix.ByteSliceToString(name)
		all[ordinal] = traits
	}
	return all, nil
}

// Context is a CUDA context, and the compute.Driver for it.
type Context struct {
	handle   uintptr
	device   int32
	retained bool
	events   idleEvents

	mu        sync.Mutex
	modules   []uintptr
	videoCaps map[VideoKind]VideoCaps
}

// Open uses a GPU's primary context, which the CUDA runtime, and so PyTorch, share.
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

// Adopt uses a context that stays its maker's.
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
	if err := c.stockEvents(); err != nil {
		c.Close()
		return nil, err
	}
	traits.Context, c.videoCaps = c.handle, map[VideoKind]VideoCaps{}
	return compute.NewDevice(c, traits)
}

// Do runs use on a locked thread where the context is current.
func (c *Context) Do(use func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := api.CtxPush(c.handle).err("cuCtxPushCurrent"); err != nil {
		return err
	}
	defer api.CtxPop(new(uintptr))
	return use()
}

func (c *Context) call(name string, call func() result) error {
	return c.Do(func() error { return call().err(name) })
}

// free makes a call whose failure leaves nothing to do.
func (c *Context) free(call func() result) { _ = c.call("", call) }

// Alloc implements compute.Driver.
func (c *Context) Alloc(size int) (*compute.Buffer, error) {
	var address uintptr
	if err := c.call("cuMemAlloc", func() result { return api.MemAlloc(&address, size) }); err != nil {
		return nil, err
	}
	free := func() { c.free(func() result { return api.MemFree(address) }) }
	return &compute.Buffer{Handle: address, Size: size, Free: free}, nil
}

// AllocPinned implements compute.Driver.
func (c *Context) AllocPinned(size int) (*compute.Buffer, error) {
	var host unsafe.Pointer
	if err := c.call("cuMemHostAlloc", func() result { return api.MemHostAlloc(&host, size, 0) }); err != nil {
		return nil, err
	}
	free := func() { c.free(func() result { return api.MemFreeHost(host) }) }
	return &compute.Buffer{Handle: uintptr(host), Host: unsafe.Slice((*byte)(host), size), Size: size, Free: free}, nil
}

// Build implements compute.Driver. The driver keeps the machine code that it makes from PTX in its own disk cache.
func (c *Context) Build(program *compute.Program) (compute.Module, error) {
	ptx, err := fs.ReadFile(program.Files, program.PTX)
	if err != nil {
		return nil, err
	}
	var module uintptr
	if err := c.call("cuModuleLoadData", func() result { return api.ModuleLoadData(&module, string(ptx)) }); err != nil {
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
		c.free(func() result { return api.ModuleUnload(module) })
	}
	for _, event := range c.events.handles {
		c.free(func() result { return api.EventDestroy(event) })
	}
	if c.retained {
		api.PrimaryCtxRelease(c.device)
	}
}

// CheckRange fails unless some bytes are all device memory. A mapped range may be several allocations.
func (c *Context) CheckRange(address uintptr, size int) error {
	for at := address; ; {
		var (
			base  uintptr
			bytes int
		)
		if err := c.call("cuMemGetAddressRange", func() result { return api.MemRange(&base, &bytes, at) }); err != nil || size < 1 {
			return errors.Join(fmt.Errorf("%d bytes at %#x are not device memory", size, address), err)
		}
		if at = base + uintptr(bytes); at >= address+uintptr(size) {
			return nil
		}
	}
}
