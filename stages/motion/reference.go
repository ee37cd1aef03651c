package motion

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// referenceImpl is the reference implementation of the kernels, in plain Go. The tests require every kernel to match it
// to the bit, and the Go device runs it in place of the kernels. The reference_*.go files hold its steps.
type referenceImpl struct {
	*batch
	// prepared holds the prepared pictures.
	prepared []byte
}

// plane is a view of padded samples. Coordinates may be negative, to reach the padding.
type plane struct {
	samples []byte
	// origin is the index of pixel (0, 0) in samples.
	origin, pitch int
}

func (p plane) at(x, y int) int { return int(p.samples[p.origin+y*p.pitch+x]) }

func (p plane) set(x, y, value int) { p.samples[p.origin+y*p.pitch+x] = byte(value) }

func (p plane) row(x, y, width int) []byte { return p.samples[p.origin+y*p.pitch+x:][:width] }

// moved returns a view whose pixel (0, 0) is p's pixel (x, y).
func (p plane) moved(x, y int) plane {
	p.origin += y*p.pitch + x
	return p
}

// plane returns a prepared picture's luma at a level of the pyramid.
func (r *referenceImpl) plane(picture int32, level int) plane {
	return r.planeAt(picture, r.origin[level], r.pitch[level])
}

func (r *referenceImpl) planeAt(picture, origin, pitch int32) plane {
	return plane{r.prepared, int(picture)*int(r.pictureBytes) + int(origin), int(pitch)}
}

// macroblockIndex numbers the macroblocks of all the pairs, in raster order within each pair.
func (r *referenceImpl) macroblockIndex(pairIndex, column, row int) int {
	return (pairIndex*int(r.rows)+row)*int(r.columns) + column
}

// eachMacroblock calls do for every macroblock of every pair. Rows run in parallel, each from left to right.
func (r *referenceImpl) eachMacroblock(do func(pairIndex, column, row int)) {
	rows := int(r.rows)
	parallel(len(r.pairs)*rows, func(i int) {
		for column := range int(r.columns) {
			do(i/rows, column, i%rows)
		}
	})
}

// parallel calls do for each index below count, on all the processors.
func parallel(count int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // do cannot fail
}

func clamp(v, low, high int) int { return min(max(v, low), high) }

func abs(v int) int { return max(v, -v) }
