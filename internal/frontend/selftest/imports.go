package selftest

import (
	"errors"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/dmabuf"
	"github.com/vidinfer/vidinfer/interop/vaapi"
)

func importRoutes() []route {
	return []route{
		{"dma-buf nv12", interop.NV12, each(inDMABuf)},
		{"dma-buf tp10", interop.TP10, each(inDMABuf)},
		{"VA surface nv12", interop.NV12, each(inVASurface)},
		{"VA surface p010le", interop.P010, each(inVASurface)},
	}
}

// took notes a route. An importer that has found its way to give wrong pixels has gone round it, but it is a fault.
func (t *trial) took(way string, reasons []string) error {
	if t.detail = strings.Join(slices.Concat([]string{way}, reasons), "; "); strings.Contains(t.detail, planes.ErrMismatch.Error()) {
		return errors.New(t.detail)
	}
	return nil
}

func (t *trial) imported(frame *interop.Frame, route interop.ImportRoute) (*interop.Frame, error) {
	if err := t.took(route.Way, route.Reasons); err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

func inDMABuf(t *trial, frame *interop.Frame) (*interop.Frame, error) {
	bytes, laid := pack(frame, 256, compute.RoundUp(rowBytes(frame), 128), height+24)
	buffer, err := t.newDMABuf(bytes)
	if err != nil {
		return nil, err
	}
	importer, picture := dmabuf.NewImporter(t.device), dmabuf.Picture{Format: frame.Format, Width: width, Height: height, Cached: true}
	t.later(importer.Close)
	for _, plane := range laid[:planes.Layout(frame.Format).Planes()] {
		picture.Planes = append(picture.Planes, dmabuf.Plane{FD: buffer.FD, Offset: plane.Offset, Pitch: plane.Pitch})
	}
	brought, err := importer.Frame(picture)
	if err != nil {
		return nil, err
	}
	route := importer.Route()
	if buffer.noHeap != nil {
		route.Reasons = append(route.Reasons, "shared memory stood in for a dma-buf")
	}
	return t.imported(brought, route)
}

func inVASurface(t *trial, frame *interop.Frame) (_ *interop.Frame, err error) {
	var display *va.Display
	if context := share.OpenCL(t.device); context != nil {
		display = context.Display()
	}
	if display == nil {
		if display, err = va.OpenFirst(va.Nodes(0)); err != nil {
			return nil, unavailable{err}
		}
		t.later(display.Close)
	}
	surface, err := display.NewSurface(string(frame.Format), width, height)
	if err != nil {
		return nil, unavailable{err}
	}
	t.later(surface.Destroy)
	if err := surface.Write(func(bytes []byte, laid []va.Plane) {
		for i, plane := range laid {
			region := planes.Region(&frame.Surface, i)
			for y := range region.Rows {
				copy(bytes[plane.Offset+y*plane.Pitch:], region.Row(y))
			}
		}
	}); err != nil {
		return nil, unavailable{err}
	}
	importer, err := vaapi.NewImporter(t.device, display.Handle)
	if err != nil {
		return nil, err
	}
	t.later(importer.Close)
	brought, err := importer.Frame(vaapi.Picture{Surface: surface.ID, Format: frame.Format, Width: width, Height: height})
	if err != nil {
		return nil, err
	}
	return t.imported(brought, importer.Route())
}
