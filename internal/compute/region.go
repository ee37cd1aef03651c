package compute

import (
	"cmp"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// Region is the rows of a plane, together with the view that a kernel is to take of them.
type Region struct {
	Memory Memory
	// The plane has Rows rows of RowBytes each. They start Offset bytes into the memory, and are Pitch bytes apart.
	Offset, Pitch, RowBytes, Rows int

	Packing pixel.Packing
	// Samples is the number of samples in a row. Bits is a sample's depth, counting any unused bits below its value.
	Samples, Bits int
	// A kernel sees every RowStep-th row from FirstRow on. A RowStep of 0 means 1.
	FirstRow, RowStep int
	// Green, if not 0, makes a kernel see a Bayer mosaic as a full-size green plane. It is 1 if the sample at (0, 0) is
	// green, and 2 if it is not.
	Green int
}

// PlaneRegion returns the whole of one plane of a surface. The caller sets Memory, Offset and Pitch.
func PlaneRegion(layout *pixel.Layout, plane, width, height int) Region {
	samples, rows := layout.PlaneSamples(plane, width, height)
	return Region{
		RowBytes: layout.Packing().RowBytes(samples), Rows: rows,
		Packing: layout.Packing(), Samples: samples, Bits: layout.Depth + layout.Shift,
	}
}

// EveryOther narrows the rows that a kernel sees to the even rows (parity 0) or the odd rows (parity 1).
func (r Region) EveryOther(parity int) Region {
	r.FirstRow += parity * r.rowStep()
	r.RowStep = 2 * r.rowStep()
	return r
}

func (r *Region) rowStep() int { return cmp.Or(r.RowStep, 1) }

// Row returns the y-th of the rows that a kernel sees. The region must be in host memory.
func (r *Region) Row(y int) []byte {
	return r.Memory.host[r.Offset+(r.FirstRow+y*r.rowStep())*r.Pitch:][:r.RowBytes]
}

// Sample returns sample i of row y, from host memory. It is the reference implementation of sample_at in sample.cl.
func (r *Region) Sample(i, y int) int {
	stored := func(i, y int) int { return r.Packing.Sample(r.Row(y), i) }
	isMissingGreen := r.Green != 0 && (i+y+r.Green)%2 == 0
	if !isMissingGreen {
		return stored(i, y)
	}
	// A missing green sample is the mean of its four neighbours, which are mirrored at the edges.
	mirrored := func(at, count int) int { return min(max(at, -at), 2*(count-1)-at) }
	left, right := stored(mirrored(i-1, r.Samples), y), stored(mirrored(i+1, r.Samples), y)
	above, below := stored(i, mirrored(y-1, r.Rows)), stored(i, mirrored(y+1, r.Rows))
	return (left + right + above + below + 2) / 4
}

// isAligned reports whether a kernel can read every row in loads of Alignment bytes, without leaving the memory.
func (r *Region) isAligned() bool {
	start := r.Memory.address
	if r.Memory.object != nil && r.Memory.object.Pointer {
		start = r.Memory.object.Handle
	}
	lastRowFits := r.Offset+(r.Rows-1)*r.Pitch+RoundUp(r.RowBytes, Alignment) <= r.Memory.size
	return (start+uintptr(r.Offset))%Alignment == 0 && r.Pitch%Alignment == 0 && lastRowFits
}

// copyRows copies the region's rows from bytes that start at its first row, to rows that are toPitch apart.
func (r *Region) copyRows(to []byte, toPitch int, from []byte) {
	for y := range r.Rows {
		copy(to[y*toPitch:], from[y*r.Pitch:][:r.RowBytes])
	}
}
