package track

import (
	"image"
	"iter"
)

// minReplacedCost is the search's mean cost for each pixel, in levels of luma, from which a block shows something that
// was not in the previous picture. Noise and compression stay far below it.
const minReplacedCost = 24.0

// blocksIn yields the index of each block that touches an area.
func (f *Flow) blocksIn(area image.Rectangle) iter.Seq[int] {
	area = area.Intersect(image.Rectangle{Max: f.size})
	return func(yield func(int) bool) {
		for row := area.Min.Y / f.side; row*f.side < area.Max.Y; row++ {
			for column := area.Min.X / f.side; column*f.side < area.Max.X; column++ {
				if !yield(row*f.columns + column) {
					return
				}
			}
		}
	}
}

// blockAt returns the index of the block that is nearest to a point.
func (f *Flow) blockAt(point complex128) int {
	x, y := min(max(int(real(point)), 0), f.size.X-1), min(max(int(imag(point)), 0), f.size.Y-1)
	return y/f.side*f.columns + x/f.side
}

func (f *Flow) centreOf(block int) complex128 {
	column, row, side := block%f.columns, block/f.columns, float64(f.side)
	return complex((float64(column)+0.5)*side, (float64(row)+0.5)*side)
}

// ownMotion returns how far a block has moved, less the camera's motion.
func (f *Flow) ownMotion(block int) complex128 {
	v := f.vectors[block]
	step := complex(float64(v.X)/-4, float64(v.Y)/-4)
	return step - f.cameraMotion(f.centreOf(block)-step)
}

// isReplaced reports whether the search found nothing like a block in the previous picture.
func (f *Flow) isReplaced(block int) bool {
	return f.costs != nil && int(f.costs[block]) >= f.replacedCost
}

// setCosts takes the search's cost of each block. Heavy noise and a change of light raise every cost, so a block counts
// as replaced only if it also stands out from the others.
func (f *Flow) setCosts(costs []uint16) {
	const minTimesNoise = 4
	// counts has the number of blocks for each mean cost of a pixel, in quarter levels.
	var counts [256]int
	pixels := f.side * f.side
	for _, cost := range costs {
		counts[min(4*int(cost)/pixels, len(counts)-1)]++
	}
	median := 0
	for below := counts[0]; 2*below < len(costs); below += counts[median] {
		median++
	}
	f.costs = costs
	f.noise = float64(median) / 4
	f.replacedCost = int(max(minReplacedCost, minTimesNoise*f.noise)) * pixels
}
