package convert

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// scaling describes how the picture is resized along one of the surface's directions, in luma pixels.
type scaling struct {
	spec Spec
	// The surface's pixels from..to−1 are scaled to size cells.
	from, to, size int
	// excess is a fraction of a cell to add to size, at the edge that is shown on the right or at the bottom.
	excess float64
	// The first skip cells fall outside the grid, and the next count cells fall inside it.
	skip, count int
	// flipped is set if the picture is shown reversed along this direction.
	flipped bool
}

// axis returns the scaling in the samples of one plane. shift is the base-2 logarithm of the plane's subsampling, and
// siting is the position of its samples, as in sitings.
func (s scaling) axis(shift int, siting float64) axis {
	step := float64(int(1) << shift)
	scale := float64(s.to-s.from) / (float64(s.size) + s.excess)
	firstSample := 0.5 + siting*(step-1)
	skip := float64(s.skip)
	if s.flipped {
		skip += s.excess
	}
	firstCell := float64(s.from) + (skip+0.5)*scale
	return axis{
		centre:    (firstCell - firstSample) / step,
		scale:     scale / step,
		count:     s.count,
		low:       s.from >> shift,
		high:      pixel.Subsampled(s.to, shift),
		filter:    s.spec.Filter,
		antialias: !s.spec.NoAntialias,
		// An output midway between two chroma samples takes the earlier sample. An output midway between two luma
		// samples takes the sample that is later as the picture is shown.
		tieDown: shift > 0 || s.flipped,
	}
}

// oneField narrows a plane and its vertical axis to the rows of one field. Each row keeps its height in the picture.
func oneField(r compute.Region, a axis, field interop.Field) (compute.Region, axis) {
	parity := slices.Index([]interop.Field{interop.TopField, interop.BottomField}, field)
	if a.high-a.low < 2 || parity < 0 {
		return r, a
	}
	a.centre = (a.centre - float64(parity)) / 2
	a.scale /= 2
	a.low = (a.low - parity + 1) / 2
	a.high = (a.high - parity + 1) / 2
	return r.EveryOther(parity), a
}
