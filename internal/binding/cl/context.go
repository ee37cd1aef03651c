package cl

import (
	"errors"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	contextDevices  = 0x1081
	contextPlatform = 0x1084

	memReadWrite    = 1 << 0
	memUseHostPtr   = 1 << 3
	memAllocHostPtr = 1 << 4
	memSVMFineGrain = 1 << 10

	mapReadWrite = 3
)

// Context is an OpenCL context with one of its devices, and the compute.Driver for them.
type Context struct {
	Device
	handle uintptr
	// svm is set where the device's memory is the host's.
	svm *svmAPI
	// usm is set where the device has unified shared memory, and tensors is the kind that Alloc gives, if any.
	usm     *usmAPI
	tensors string
	display *va.Display
	// mapping serves the maps of pinned memory, which must not wait behind kernels.
	mapping *Queue

	mu       sync.Mutex
	programs []*program
}

// Options say how a context is made.
type Options struct {
	// Tensors is a kind of unified shared memory, or empty for buffers.
	Tensors string
	// Performance and Priority are Qualcomm's hints: high, normal or low.
	Performance, Priority string
	// Display is the one whose surfaces are shared. The default is the device's own, if it has one.
	Display *va.Display
}

// Open makes a context for a device.
func Open(d Device, o Options) (*compute.Device, error) {
	given := o.Display != nil
	if !given {
		o.Display = d.findDisplay()
	}
	handle, err := d.createContext(o)
	if err != nil && !given && o.Display != nil { // nobody asked for it
		o.Display.Close()
		o.Display = nil
		handle, err = d.createContext(o)
	}
	if err != nil {
		return nil, err
	}
	return newDevice(d, handle, o)
}

func (d Device) createContext(o Options) (uintptr, error) {
	defer dynlib.KeepSignalHandlers()()
	var s status
	properties := append([]uintptr{contextPlatform, d.platform}, d.hints(o)...)
	if o.Display != nil {
		properties = append(properties, contextVADisplay, o.Display.Handle, contextUserSync, 0)
	}
	handle := d.api.CreateContext(&append(properties, 0)[0], 1, new(d.id), 0, 0, &s)
	return handle, s.err("clCreateContext")
}

// Adopt shares another's context, and uses its first device.
func Adopt(handle uintptr) (*compute.Device, error) {
	if handle == 0 {
		return nil, errors.New("the OpenCL context is null")
	}
	api, err := bind[api](handle)
	if err != nil {
		return nil, err
	}
	ids := list[uintptr](api.GetContextInfo, handle, contextDevices)
	if len(ids) == 0 {
		return nil, errors.New("the OpenCL context has no device")
	}
	if err := api.RetainContext(handle).err("clRetainContext"); err != nil {
		return nil, err
	}
	d := describe(api, ids[0])
	known, _ := Devices()
	if i := slices.IndexFunc(known, func(k Device) bool { return k.id == d.id }); i >= 0 {
		d = known[i]
	}
	return newDevice(d, handle, Options{})
}

func newDevice(d Device, handle uintptr, o Options) (*compute.Device, error) {
	c := &Context{Device: d, handle: handle, tensors: o.Tensors, display: o.Display}
	c.Context = handle
	if usm, err := extension[usmAPI](d); err == nil && d.Has("cl_intel_unified_shared_memory") {
		c.usm = usm
	}
	var err error
	if c.mapping, err = c.newQueue(); err == nil && d.ReadsHost {
		c.svm, err = bind[svmAPI](d.platform)
	}
	if err == nil && c.tensors != "" {
		err = c.CheckUSM(c.tensors)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return compute.NewDevice(c, c.Traits)
}

func (c *Context) createBuffer(flags uint64, size int, host unsafe.Pointer) (*compute.Buffer, error) {
	var s status
	handle := c.api.CreateBuffer(c.handle, memReadWrite|flags, size, host, &s)
	if err := s.err("clCreateBuffer"); err != nil {
		return nil, err
	}
	return &compute.Buffer{Handle: handle, Size: size, Free: func() { c.api.ReleaseMemObject(handle) }}, nil
}

// Alloc implements compute.Driver.
func (c *Context) Alloc(size int) (*compute.Buffer, error) {
	if c.tensors != "" {
		return c.AllocUSM(c.tensors, size)
	}
	if c.svm == nil {
		return c.createBuffer(0, size, nil)
	}
	host := c.svm.Alloc(c.handle, memReadWrite|memSVMFineGrain, size, 0)
	if host == nil {
		return nil, errors.New("clSVMAlloc: out of memory")
	}
	buffer, err := c.createBuffer(memUseHostPtr, size, host)
	if err != nil {
		c.svm.Free(c.handle, host)
		return nil, err
	}
	release := buffer.Free
	buffer.Host = unsafe.Slice((*byte)(host), size)
	askForHugePages(buffer.Host)
	buffer.Free = func() {
		release()
		c.svm.Free(c.handle, host)
	}
	return buffer, nil
}

// askForHugePages spares kernels that walk down rows a TLB miss on each.
func askForHugePages(memory []byte) {
	page := os.Getpagesize()
	if skip := -int(uintptr(unsafe.Pointer(&memory[0]))) & (page - 1); len(memory) > skip+page {
		_ = unix.Madvise(memory[skip:][:(len(memory)-skip)&-page], unix.MADV_HUGEPAGE) // only a hint
	}
}

// AllocPinned implements compute.Driver, by keeping a host-side buffer mapped.
func (c *Context) AllocPinned(size int) (*compute.Buffer, error) {
	buffer, err := c.createBuffer(memAllocHostPtr, size, nil)
	if err != nil {
		return nil, err
	}
	release := buffer.Free
	var s status
	host := c.api.EnqueueMapBuffer(c.mapping.handle, buffer.Handle, 1, mapReadWrite, 0, size, 0, nil, nil, &s)
	if err := s.err("clEnqueueMapBuffer"); err != nil {
		release()
		return nil, err
	}
	buffer.Host = unsafe.Slice((*byte)(host), size)
	buffer.Free = func() {
		c.api.EnqueueUnmapMemObject(c.mapping.handle, buffer.Handle, host, 0, nil, nil)
		c.api.Finish(c.mapping.handle)
		release()
	}
	return buffer, nil
}

// Close implements compute.Driver.
func (c *Context) Close() {
	for _, p := range c.programs {
		p.release()
	}
	if c.mapping != nil {
		c.mapping.Close()
	}
	c.api.ReleaseContext(c.handle)
	c.display.Close()
}
