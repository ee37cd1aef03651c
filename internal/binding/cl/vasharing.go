package cl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/va"
)

const contextProperties, contextVADisplay, contextUserSync = 0x1082, 0x4097, 0x1085

type vaAPI struct {
	GetDevices func(platform uintptr, source uint32, display uintptr, set, capacity uint32, devices *uintptr,
		count *uint32) status `c:"clGetDeviceIDsFromVA_APIMediaAdapterINTEL"`
	CreateImage func(context uintptr, flags uint64, surface *uint32, plane uint32, err *status) uintptr `c:"clCreateFromVA_APIMediaSurfaceINTEL"`
	Acquire     handover                                                                                `c:"clEnqueueAcquireVA_APIMediaSurfacesINTEL"`
	Release     handover                                                                                `c:"clEnqueueReleaseVA_APIMediaSurfacesINTEL"`
}

func (d Device) vaSharing() (*vaAPI, error) {
	if !d.Has("cl_intel_va_api_media_sharing") {
		return nil, errors.New("the OpenCL driver lacks cl_intel_va_api_media_sharing")
	}
	return extension[vaAPI](d)
}

// Shares reports whether the device can share a display's surfaces.
func (d Device) Shares(display *va.Display) bool {
	const sourceDisplay, preferredDevices = 0x4094, 0x4095
	sharing, err := d.vaSharing()
	return err == nil && slices.Contains(handles(func(capacity uint32, devices *uintptr, count *uint32) status {
		return sharing.GetDevices(d.platform, sourceDisplay, display.Handle, preferredDevices, capacity, devices, count)
	}), d.id)
}

// findDisplay opens the device's own, if it can share one. That must come before its context, whatever is decoded later.
func (d Device) findDisplay() *va.Display {
	if _, err := d.vaSharing(); err != nil {
		return nil
	}
	for _, node := range va.Nodes(d.Vendor) {
		display, err := va.Open(node)
		if err == nil && d.Shares(display) {
			return display
		}
		display.Close()
	}
	return nil
}

// Display returns the one that the context was made with, or nil. It lasts as long as the context.
func (c *Context) Display() *va.Display { return c.display }

// property reads one that the context was made with, or 0.
func (c *Context) property(name uintptr) uintptr {
	for pair := range slices.Chunk(list[uintptr](c.api.GetContextInfo, c.handle, contextProperties), 2) {
		if len(pair) == 2 && pair[0] == name {
			return pair[1]
		}
	}
	return 0
}

// CheckSharing says whether a display's surfaces can become images. Intel's driver would not check, and would crash.
func (c *Context) CheckSharing(display *va.Display) error {
	_, err := c.vaSharing()
	if err == nil && c.property(contextVADisplay) != display.Handle {
		err = errors.New("the OpenCL context was not made with that VA display")
	}
	return err
}

// ShareSurface makes an image of each of so many planes. A surface may be shared only once at a time.
func (c *Context) ShareSurface(surface va.Surface, planes int) (*Picture, error) {
	sharing, err := c.vaSharing()
	if err = cmp.Or(err, c.CheckSharing(surface.Display)); err != nil {
		return nil, err
	}
	p := &Picture{Format: surface.Format, context: c}
	for plane := range uint32(planes) {
		var s status
		image := sharing.CreateImage(c.handle, memReadOnly, &surface.ID, plane, &s)
		if err := p.addPlane(image, s.err("clCreateFromVA_APIMediaSurfaceINTEL")); err != nil {
			p.Free()
			return nil, fmt.Errorf("plane %d: %w", plane, err)
		}
	}
	guard := newGuard(sharing.Acquire, sharing.Release, p.made...)
	for _, plane := range p.Planes {
		plane.Guard = guard
	}
	return p, nil
}
