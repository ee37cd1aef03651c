package motion

import (
	"errors"
	"image"
)

// prepare fills the prepared pictures from the batch's frames, as kernels/extract.cl and kernels/prepare.cl do.
func (r *referenceImpl) prepare() error {
	extractions := r.extractions()
	for _, e := range extractions {
		if e.components > 0 && e.regions[0].Memory.Host() == nil {
			return errors.New("cannot read a surface that is on another device")
		}
	}
	parallel(len(extractions), func(i int) {
		e := &extractions[i]
		to := r.planeAt(e.picture, e.origin, e.pitch)
		for y := -pad; y < int(e.rows)-pad; y++ {
			for x := -pad; x < int(e.pitch)-pad; x++ {
				to.set(x, y, e.pictureAt(x, y))
			}
		}
	})
	parallel(len(r.pictures), func(i int) {
		if r.needsHalfPixels() && i < r.referenced {
			r.interpolate(r.plane(int32(i), 0))
		}
		for level := 1; level < levels; level++ {
			r.shrink(int32(i), level)
		}
	})
	return nil
}

// sample returns the top 8 bits of a component at a pixel of the surface.
func (e *extraction) sample(component, x, y int) int {
	index := (x>>e.shiftX)*int(e.step[component]) + int(e.lead[component])
	return min(e.regions[component].Sample(index, y>>e.shiftY)>>e.dropBits, 255)
}

// surfaceAt returns the extraction's only component at a pixel of the surface, or the BT.601 luma of RGB.
func (e *extraction) surfaceAt(x, y int) int {
	if e.components == 1 {
		return e.sample(0, x, y)
	}
	return (77*e.sample(0, x, y) + 150*e.sample(1, x, y) + 29*e.sample(2, x, y) + 128) >> 8
}

// pictureAt returns a sample of the prepared plane. Outside the picture, the nearest edge repeats.
func (e *extraction) pictureAt(x, y int) int {
	if e.components == 0 {
		return 128 // neutral chroma
	}
	size := image.Pt(int(e.width), int(e.height))
	if e.transpose != 0 {
		size.X, size.Y = size.Y, size.X
	}
	x, y = clamp(x*int(e.scale), 0, size.X-1), clamp(y*int(e.scale), 0, size.Y-1)
	if e.flipX != 0 {
		x = size.X - 1 - x
	}
	if e.flipY != 0 {
		y = size.Y - 1 - y
	}
	if e.transpose != 0 {
		x, y = y, x
	}

	column, row := int(e.left)+x, int(e.top)+y
	switch {
	case e.field >= 0 && e.stretch == 0: // y counts field lines
		firstRow := int(e.top) + int((e.top^e.field)&1)
		return e.surfaceAt(column, firstRow+2*y)
	case e.field < 0 || row&1 == int(e.field):
		return e.surfaceAt(column, row)
	}
	// The row belongs to the other field, and is interpolated from its neighbours.
	switch y {
	case 0:
		return e.surfaceAt(column, row+1)
	case int(e.height) - 1:
		return e.surfaceAt(column, row-1)
	}
	return (e.surfaceAt(column, row-1) + e.surfaceAt(column, row+1) + 1) >> 1
}

// interpolate makes the three half-pixel planes that follow a luma plane, with the six-tap filter of H.264 8.4.2.2.1.
func (r *referenceImpl) interpolate(luma plane) {
	// Nothing reads the outermost rows of the padding, and there the filter would reach outside the plane.
	const skippedRows = 8
	samples, planeBytes := luma.samples, int(r.planeBytes)
	sixTaps := func(at, step int) int {
		s := samples[at-2*step:]
		return int(s[0]) + int(s[5*step]) - 5*(int(s[step])+int(s[4*step])) + 20*(int(s[2*step])+int(s[3*step]))
	}
	down := make([]int, luma.pitch) // one row of the vertical filter's sums, before rounding
	for y := skippedRows - pad; y < int(r.paddedRows(0))-pad-skippedRows; y++ {
		start := luma.origin + y*luma.pitch - pad
		for x := range down {
			down[x] = sixTaps(start+x, luma.pitch)
		}
		for x := 2; x < len(down)-3; x++ {
			diagonal := down[x-2] + down[x+3] - 5*(down[x-1]+down[x+2]) + 20*(down[x]+down[x+1])
			samples[start+x+planeBytes] = byte(clamp((sixTaps(start+x, 1)+16)>>5, 0, 255))
			samples[start+x+2*planeBytes] = byte(clamp((down[x]+16)>>5, 0, 255))
			samples[start+x+3*planeBytes] = byte(clamp((diagonal+512)>>10, 0, 255))
		}
	}
}

// shrink makes a level of the pyramid from the previous level, by taking the mean of each 2×2 samples.
func (r *referenceImpl) shrink(picture int32, level int) {
	from, to := r.plane(picture, level-1), r.plane(picture, level)
	width, height := int(16*r.columns>>level), int(16*r.rows>>level)
	for y := -pad; y < height+pad; y++ {
		for x := -pad; x < to.pitch-pad; x++ {
			u, v := clamp(2*x, -2, 2*width), clamp(2*y, -2, 2*height)
			to.set(x, y, (from.at(u, v)+from.at(u+1, v)+from.at(u, v+1)+from.at(u+1, v+1)+2)>>2)
		}
	}
}
