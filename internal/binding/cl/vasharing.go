package cl

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/va"
)

type vaAPI struct {
	GetDevices func(platform uintptr, source uint32, display uintptr, set, capacity uint32, devices *uintptr,
		count *uint32) status `c:"clGetDeviceIDsFromVA_APIMediaAdapterINTEL"`
	CreateImage func(context uintptr, flags uint64, surface *uint32, plane uint32,
		err *status) uintptr `c:"clCreateFromVA_APIMediaSurfaceINTEL"`
	Acquire handover `c:"clEnqueueAcquireVA_APIMediaSurfacesINTEL"`
	Release handover `c:"clEnqueueReleaseVA_APIMediaSurfacesINTEL"`
}

func (d Device) vaSharing() (*vaAPI, error) {
	if !d.Has("cl_intel_va_api_media_sharing") {
		return nil, errors.New("the OpenCL driver lacks cl_intel_va_api_media_sharing")
	}
	return bindExtension[vaAPI](d)
}

// Shares reports whether the device can share a display's surfaces.
func (d Device) Shares(display *va.Display) bool {
	const sourceDisplay, preferredDevices = 0x4094, 0x4095
	sharing, err := d.vaSharing()
	if err != nil {
		return false
	}
	devices := enumerate(func(capacity uint32, devices *uintptr, count *uint32) status {
		return sharing.GetDevices(d.platform, sourceDisplay, display.Handle, preferredDevices, capacity, devices, count)
	})
	return slices.Contains(devices, d.id)
}

// findDisplay opens a VA display whose surfaces the device can share, or returns nil. A context takes its display when
// it is created, so the display is opened before anyone knows whether VA-API will decode.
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

// Display returns the VA display that the context was created with, or nil. The display lasts as long as the context.
func (c *Context) Display() *va.Display { return c.display }

// CheckSharing fails unless the display's surfaces can become images of this context. Intel's driver does not check
// that itself, and would crash.
func (c *Context) CheckSharing(display *va.Display) error {
	if _, err := c.vaSharing(); err != nil {
		return err
	}
	if c.property(contextVADisplay) != display.Handle {
		return errors.New("the OpenCL context was not made with that VA display")
	}
	return nil
}

// ShareSurface creates an image for each of the surface's planes. The picture must be freed before the same surface is
// shared again.
func (c *Context) ShareSurface(surface va.Surface, planes int) (*Picture, error) {
	if err := c.CheckSharing(surface.Display); err != nil {
		return nil, err
	}
	sharing, err := c.vaSharing()
	if err != nil {
		return nil, err
	}
	p := &Picture{Format: surface.Format, context: c}
	sharePlane := func(plane uint32) error {
		var s status
		image := sharing.CreateImage(c.handle, memReadOnly, &surface.ID, plane, &s)
		if err := s.err("clCreateFromVA_APIMediaSurfaceINTEL"); err != nil {
			return err
		}
		return p.addPlane(image)
	}
	for plane := range uint32(planes) {
		if err := sharePlane(plane); err != nil {
			p.Free()
			return nil, fmt.Errorf("plane %d: %w", plane, err)
		}
	}
	guard := newGuard(sharing.Acquire, sharing.Release, p.owned...)
	for _, plane := range p.Planes {
		plane.Guard = guard
	}
	return p, nil
}
