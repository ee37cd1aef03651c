// Package planes describes a frame's planes to the kernels that read them.
package planes

import (
	"cmp"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Layout returns where a format's samples lie, or nil for a format that kernels do not read.
func Layout(format interop.Format) *pixel.Layout { return pixel.Layouts[string(format)] }

// Region returns the plane of a surface that has the given index.
func Region(s *interop.Surface, index int) compute.Region {
	plane := s.Planes[index]
	region := compute.PlaneRegion(Layout(s.Format), index, s.Width, s.Height)
	region.Memory, region.Offset, region.Pitch = compute.Memory(plane.Memory), plane.Offset, plane.Pitch
	return region
}

// Site returns the column and row of the first sample of a colour in a Bayer mosaic. The colour is 'r', 'g' or 'b'.
func Site(s *interop.Surface, color rune) (x, y int) {
	at := strings.IndexRune(string(cmp.Or(s.Mosaic.Pattern, interop.RGGB)), color)
	return at % 2, at / 2
}

// Green returns a Bayer mosaic as a full-size green plane, in which the missing samples are interpolated.
func Green(s *interop.Surface) compute.Region {
	region := Region(s, 0)
	x, _ := Site(s, 'g')
	region.Green = 1 + x
	return region
}

// Use retains a frame until the work has finished, and orders the work after the frame's fence.
func Use(w *compute.Work, frame *interop.Frame) {
	w.Defer(frame.Retain().Release)
	if frame.Fence != nil {
		w.Await(frame.Fence, (*compute.Device)(frame.Planes[0].Memory.Device()))
	}
}
