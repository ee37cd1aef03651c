// Package planes describes a frame's planes to the kernels that read them.
package planes

import (
	"cmp"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Layout returns nil for a format that kernels do not read.
func Layout(format interop.Format) *pixel.Layout { return pixel.Layouts[string(format)] }

// Region returns one of a surface's planes.
func Region(s *interop.Surface, index int) compute.Region {
	layout, plane := Layout(s.Format), s.Planes[index]
	samples, rows := layout.PlaneSamples(index, s.Width, s.Height)
	return compute.Region{
		Memory: compute.Memory(plane.Memory), Offset: plane.Offset, Pitch: plane.Pitch, RowBytes: layout.Packing().RowBytes(samples), Rows: rows,
		Packing: layout.Packing(), Samples: samples, Bits: layout.Depth + layout.Shift,
	}
}

// Site returns the column and row of a mosaic's first sample of a colour: 'r', 'g' or 'b'.
func Site(s *interop.Surface, color rune) (x, y int) {
	at := strings.IndexRune(string(cmp.Or(s.Mosaic.Pattern, interop.RGGB)), color)
	return at % 2, at / 2
}

// Green returns a mosaic's green, at full size.
func Green(s *interop.Surface) compute.Region {
	region := Region(s, 0)
	x, _ := Site(s, 'g')
	region.Green = 1 + x
	return region
}

// Use holds a frame until the work has finished, and orders the work after the frame's fence.
func Use(w *compute.Work, frame *interop.Frame) {
	w.Defer(frame.Retain().Release)
	if frame.Fence != nil {
		w.Await(frame.Fence, (*compute.Device)(frame.Planes[0].Memory.Device()))
	}
}
