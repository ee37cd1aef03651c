package cl

import (
	"errors"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	contextDevices    = 0x1081
	contextProperties = 0x1082
	contextPlatform   = 0x1084
	contextUserSync   = 0x1085
	contextVADisplay  = 0x4097
)

// Context is an OpenCL context together with the device that it uses. It implements compute.Driver.
type Context struct {
	Device
	handle uintptr
	// svm is set if the device's memory is the host's. Alloc then returns shared virtual memory.
	svm *svmAPI
	// usm is set if the device has Intel's unified shared memory (USM).
	usm *usmAPI
	// usmKind is the kind of USM that Alloc returns, or "" for ordinary buffers.
	usmKind string
	display *va.Display
	// mapQueue maps and unmaps pinned memory, which must not wait behind kernels.
	mapQueue *Queue

	mu       sync.Mutex
	programs []*program
}

// Options say how a context is made.
type Options struct {
	// Tensors is the kind of unified shared memory to allocate, or empty for ordinary buffers.
	Tensors string
	// Performance and Priority are Qualcomm's context hints: high, normal or low.
	Performance, Priority string
	// Display is the VA display whose surfaces the context can share. By default, Open looks for the GPU's own display.
	Display *va.Display
}

// Open makes a context for a device.
func Open(d Device, o Options) (*compute.Device, error) {
	isCallersDisplay := o.Display != nil
	if !isCallersDisplay {
		o.Display = d.findDisplay()
	}
	handle, err := d.createContext(o)
	if err != nil && !isCallersDisplay && o.Display != nil {
		// The caller did not ask to share VA surfaces, so a context without the display will do.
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
	properties := append([]uintptr{contextPlatform, d.platform}, d.qcomHints(o)...)
	if o.Display != nil {
		properties = append(properties, contextVADisplay, o.Display.Handle, contextUserSync, 0)
	}
	properties = append(properties, 0) // ends the list
	var s status
	handle := d.api.CreateContext(&properties[0], 1, new(d.id), 0, 0, &s)
	return handle, s.err("clCreateContext")
}

// Adopt retains a caller's cl_context, and uses the context's first device.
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
	// A device that Devices lists keeps its numbered name.
	known, _ := Devices()
	if i := slices.IndexFunc(known, func(k Device) bool { return k.id == d.id }); i >= 0 {
		d = known[i]
	}
	return newDevice(d, handle, Options{})
}

// newDevice takes over a reference to the context, even if it fails.
func newDevice(d Device, handle uintptr, o Options) (*compute.Device, error) {
	c := &Context{Device: d, handle: handle, usmKind: o.Tensors, display: o.Display}
	c.Context = handle
	if err := c.prepareAllocation(); err != nil {
		c.Close()
		return nil, err
	}
	return compute.NewDevice(c, c.Traits)
}

// prepareAllocation sets up what Alloc and AllocPinned need.
func (c *Context) prepareAllocation() (err error) {
	if usm, err := bindExtension[usmAPI](c.Device); err == nil && c.Has("cl_intel_unified_shared_memory") {
		c.usm = usm
	}
	if c.mapQueue, err = c.newQueue(); err != nil {
		return err
	}
	if c.ReadsHost {
		if c.svm, err = bind[svmAPI](c.platform); err != nil {
			return err
		}
	}
	if c.usmKind != "" {
		return c.CheckUSM(c.usmKind)
	}
	return nil
}

// property returns the value of a property that the context was created with, or 0.
func (c *Context) property(name uintptr) uintptr {
	for pair := range slices.Chunk(list[uintptr](c.api.GetContextInfo, c.handle, contextProperties), 2) {
		if len(pair) == 2 && pair[0] == name {
			return pair[1]
		}
	}
	return 0
}

// Close implements compute.Driver.
func (c *Context) Close() {
	for _, p := range c.programs {
		p.release()
	}
	if c.mapQueue != nil {
		c.mapQueue.Close()
	}
	c.api.ReleaseContext(c.handle)
	c.display.Close()
}
