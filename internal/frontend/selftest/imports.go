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

// noteRoute records the method that was used, and why no better method was. An importer that finds wrong pixels falls
// back to another method, so its frames are right, but the self-test reports the mismatch as a failure.
func (t *routeTest) noteRoute(way string, reasons []string) error {
	t.detail = strings.Join(slices.Concat([]string{way}, reasons), "; ")
	if strings.Contains(t.detail, planes.ErrMismatch.Error()) {
		return errors.New(t.detail)
	}
	return nil
}

// checkImport passes an imported frame on, or releases it if noteRoute fails.
func (t *routeTest) checkImport(frame *interop.Frame, route interop.ImportRoute) (*interop.Frame, error) {
	if err := t.noteRoute(route.Way, route.Reasons); err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

func inDMABuf(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
	bytes, layout := pack(frame, 256, compute.RoundUp(rowBytes(frame), 128), height+24)
	buffer, err := t.newDMABuf(bytes)
	if err != nil {
		return nil, err
	}
	importer := dmabuf.NewImporter(t.device)
	t.onCleanup(importer.Close)
	picture := dmabuf.Picture{Format: frame.Format, Width: width, Height: height, Cached: true}
	for _, plane := range layout[:planes.Layout(frame.Format).Planes()] {
		picture.Planes = append(picture.Planes, dmabuf.Plane{FD: buffer.FD, Offset: plane.Offset, Pitch: plane.Pitch})
	}
	imported, err := importer.Frame(picture)
	if err != nil {
		return nil, err
	}
	route := importer.Route()
	if buffer.noHeap != nil {
		route.Reasons = append(route.Reasons, "shared memory stood in for a dma-buf")
	}
	return t.checkImport(imported, route)
}

func inVASurface(t *routeTest, frame *interop.Frame) (_ *interop.Frame, err error) {
	var display *va.Display
	if context := share.OpenCL(t.device); context != nil {
		display = context.Display()
	}
	if display == nil {
		if display, err = va.OpenFirst(va.Nodes(0)); err != nil {
			return nil, unavailable{err}
		}
		t.onCleanup(display.Close)
	}
	surface, err := display.NewSurface(string(frame.Format), width, height)
	if err != nil {
		return nil, unavailable{err}
	}
	t.onCleanup(surface.Destroy)
	copyPlanes := func(bytes []byte, layout []va.Plane) {
		for i, plane := range layout {
			region := planes.Region(&frame.Surface, i)
			for y := range region.Rows {
				copy(bytes[plane.Offset+y*plane.Pitch:], region.Row(y))
			}
		}
	}
	if err := surface.Write(copyPlanes); err != nil {
		return nil, unavailable{err}
	}
	importer, err := vaapi.NewImporter(t.device, display.Handle)
	if err != nil {
		return nil, err
	}
	t.onCleanup(importer.Close)
	imported, err := importer.Frame(vaapi.Picture{Surface: surface.ID, Format: frame.Format, Width: width, Height: height})
	if err != nil {
		return nil, err
	}
	return t.checkImport(imported, importer.Route())
}
