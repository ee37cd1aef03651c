package convert

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// stretch takes the surface's pixels from..to−1 to size cells, of which count, after the first skip, are in the grid.
type stretch struct {
	spec              Spec
	from, to          int
	size, skip, count int
	flipped           bool
}

// axis is the stretch as a plane sees it, given its subsampling and the place of its samples.
func (s stretch) axis(shift int, siting float64) axis {
	step, scale := float64(int(1)<<shift), float64(s.to-s.from)/float64(s.size)
	firstSample := 0.5 + siting*(step-1)
	return axis{
		centre: (float64(s.from) + (float64(s.skip)+0.5)*scale - firstSample) / step, scale: scale / step, count: s.count,
		low: s.from >> shift, high: pixel.Subsampled(s.to, shift),
		filter: s.spec.Filter, antialias: !s.spec.NoAntialias,
		// A pixel between two chroma samples belongs to the earlier; one between two pixels, to the later as shown.
		tieDown: shift > 0 || s.flipped,
	}
}

// oneField narrows a plane to every other row, each still at its own height.
func oneField(r compute.Region, a axis, field interop.Field) (compute.Region, axis) {
	parity := slices.Index([]interop.Field{interop.TopField, interop.BottomField}, field)
	if a.high-a.low < 2 || parity < 0 {
		return r, a
	}
	r = r.EveryOther(parity)
	a.centre, a.scale = (a.centre-float64(parity))/2, a.scale/2
	a.low, a.high = (a.low-parity+1)/2, (a.high-parity+1)/2
	return r, a
}
