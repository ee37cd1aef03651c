package motion

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// The intra predictors. The first nine have the numbers of H.264's modes for 4×4 and 8×8 blocks (8.3.1.2, 8.3.2.2).
const (
	vertical = iota
	horizontal
	dc
	downLeft
	downRight
	verticalRight
	horizontalDown
	verticalLeft
	horizontalUp
	planar
	chromaDC
)

// Each kind of block has these predictors, indexed by H.264's mode number.
var (
	smallPredictors = []int{
		vertical, horizontal, dc, downLeft, downRight, verticalRight, horizontalDown, verticalLeft, horizontalUp,
	}
	macroblockPredictors = []int{vertical, horizontal, dc, planar}
	chromaPredictors     = []int{chromaDC, horizontal, vertical, planar}
)

// intra is the reference for [Estimator.Intra].
func (r *referenceImpl) intra(out []*compute.Buffer) {
	modes, costs := out[0].Host, compute.Cast[uint16](out[1].Host)
	r.eachMacroblock(func(pairIndex, column, row int) {
		first := r.macroblockIndex(pairIndex, column, row) * IntraBlocks
		for block := range IntraBlocks {
			modeCosts := r.intraCosts(r.pairs[pairIndex].current, column, row, block)
			minCost := slices.Min(modeCosts)
			modes[first+block] = byte(slices.Index(modeCosts, minCost))
			costs[first+block] = uint16(min(minCost, maxCost))
		}
	})
}

// intraCosts returns the cost of each mode of a block. Blocks are numbered as [IntraBlocks] describes.
func (r *referenceImpl) intraCosts(picture int32, column, row, block int) []int {
	var (
		size       int
		z          int // the Z-order index of the 4×4 block at the top left corner
		predictors []int
	)
	isChroma := block == IntraBlocks-1
	switch {
	case block == 0:
		size, z, predictors = 16, 0, macroblockPredictors
	case block < 5:
		size, z, predictors = 8, 4*(block-1), smallPredictors
	case isChroma:
		size, z, predictors = 8, 0, chromaPredictors
	default:
		size, z, predictors = 4, block-5, smallPredictors
	}
	x, y := 4*(z&1)+2*(z&4), 2*(z&2)+z&8

	planes := []plane{r.plane(picture, 0).moved(16*column+x, 16*row+y)}
	if isChroma {
		planes = []plane{
			r.planeAt(picture, r.chroma[0], r.pitch[1]).moved(8*column, 8*row),
			r.planeAt(picture, r.chroma[1], r.pitch[1]).moved(8*column, 8*row),
		}
	}
	// The block above and to the right is available if it is in the picture, and a decoder would already have decoded it.
	// Blocks 3 and 11 come before that neighbour in Z order.
	topRightIsInside := x+size < 16 && z != 3 && z != 11
	topRightIsAbove := y == 0 && column+1 < int(r.columns)
	available := neighbours{
		hasLeft:     column > 0 || x > 0,
		hasTop:      row > 0 || y > 0,
		hasTopRight: topRightIsInside || topRightIsAbove,
	}

	costs := make([]int, len(predictors))
	for _, p := range planes {
		e := readEdge(p, size, available)
		if size == 8 && !isChroma {
			e.filter()
		}
		for mode, predictor := range predictors {
			if !e.allows(predictor) {
				costs[mode] = forbidden
				continue
			}
			var predicted prediction
			for i := range size * size {
				predicted[i/size*16+i%size] = byte(e.predict(predictor, i%size, i/size))
			}
			costs[mode] += distortion(p, &predicted, size, size, r.haar != 0)
		}
	}
	return costs
}

// neighbours says which of the samples around a block are available for prediction.
type neighbours struct{ hasLeft, hasTop, hasTopRight bool }

// corner is the index in edge.line of the sample above and to the left of the block.
const corner = 16

// edge holds the samples around a block, unfolded into one line. The line runs up the left column to the corner, and
// then along the row above the block and the row above its right neighbour.
type edge struct {
	neighbours
	line [corner + 1 + 32]int
	size int
}

// at returns the sample that is i steps along the line from the corner.
func (e *edge) at(i int) int { return e.line[corner+i] }

// top returns the sample above column x. Past the end of the row, the last sample repeats.
func (e *edge) top(x int) int { return e.at(1 + min(x, 2*e.size-1)) }

// left returns the sample to the left of row y. Past the end of the column, the last sample repeats.
func (e *edge) left(y int) int { return e.at(-1 - min(y, e.size-1)) }

func smooth(a, b, c int) int { return (a + 2*b + c + 2) >> 2 }

func readEdge(block plane, size int, available neighbours) *edge {
	e := &edge{neighbours: available, size: size}
	e.line[corner] = block.at(-1, -1)
	for i := range size {
		e.line[corner-1-i] = block.at(-1, i)
		e.line[corner+1+i] = block.at(i, -1)
		topRight := size - 1
		if available.hasTopRight {
			topRight = size + i
		}
		e.line[corner+1+size+i] = block.at(topRight, -1)
	}
	return e
}

// filter smooths the edge of an 8×8 luma block, as in H.264 8.3.2.2.1. The standard has special cases for a missing
// side. They need no code, because the padding already makes the corner repeat the first sample of the other side.
func (e *edge) filter() {
	raw := *e
	first, last := -e.size, 2*e.size
	for i := first; i <= last; i++ {
		e.line[corner+i] = smooth(raw.at(max(i-1, first)), raw.at(i), raw.at(min(i+1, last)))
	}
}

// allows reports whether the samples that a predictor needs are available.
func (e *edge) allows(predictor int) bool {
	switch predictor {
	case dc, chromaDC:
		return true
	case vertical, downLeft, verticalLeft:
		return e.hasTop
	case horizontal, horizontalUp:
		return e.hasLeft
	}
	return e.hasTop && e.hasLeft
}

// mean averages count samples of the top row from column x, count samples of the left column from row y, or both.
func (e *edge) mean(x, y, count int, useTop, useLeft bool) int {
	sum, samples := 0, 0
	for i := range count {
		if useTop {
			sum += e.top(x + i)
			samples++
		}
		if useLeft {
			sum += e.left(y + i)
			samples++
		}
	}
	if samples == 0 {
		return 128
	}
	return (sum + samples/2) / samples
}

// planar is the plane prediction of H.264 8.3.3.4 (luma) and 8.3.4.4 (chroma), with the standard's letters.
func (e *edge) planar(x, y int) int {
	factor := 34
	if e.size == 16 {
		factor = 5
	}
	centre := e.size/2 - 1
	var h, v int
	for i := 1; i <= e.size/2; i++ {
		h += i * (e.top(centre+i) - e.top(centre-i))
		v += i * (e.left(centre+i) - e.left(centre-i))
	}
	a := 16 * (e.top(e.size-1) + e.left(e.size-1))
	b, c := (factor*h+32)>>6, (factor*v+32)>>6
	return clamp((a+b*(x-centre)+c*(y-centre)+16)>>5, 0, 255)
}

// along filters the line at a position that is given in half steps from the corner. Between two samples it returns
// their mean, and on a sample it smooths that sample with its two neighbours.
func (e *edge) along(halfSteps int) int {
	i := halfSteps >> 1
	if halfSteps&1 != 0 {
		return (e.at(i) + e.at(i+1) + 1) >> 1
	}
	return smooth(e.at(i-1), e.at(i), e.at(i+1))
}

// predict returns one sample of the block's prediction.
func (e *edge) predict(predictor, x, y int) int {
	switch predictor {
	case vertical:
		return e.top(x)
	case horizontal:
		return e.left(y)
	case dc:
		return e.mean(0, 0, e.size, e.hasTop, e.hasLeft)
	case downLeft:
		return smooth(e.top(x+y), e.top(x+y+1), e.top(x+y+2))
	case downRight:
		return e.along(2 * (x - y))
	case verticalRight:
		return e.along(min(2*x-y+1, 2*(2*x-y+1)))
	case horizontalDown:
		return e.along(-min(2*y-x+1, 2*(2*y-x+1)))
	case verticalLeft:
		return e.along(2*x + y + 3)
	case horizontalUp:
		k := y + x>>1
		if x%2 != 0 {
			return smooth(e.left(k), e.left(k+1), e.left(k+2))
		}
		return (e.left(k) + e.left(k+1) + 1) >> 1
	case planar:
		return e.planar(x, y)
	}
	// Chroma has a DC for each 4×4 quadrant. The top right quadrant prefers the top row, the bottom left quadrant prefers
	// the left column, and the other two use both.
	x, y = x&4, y&4
	useTop := e.hasTop && (!e.hasLeft || y <= x)
	useLeft := e.hasLeft && (!e.hasTop || x <= y)
	return e.mean(x, y, 4, useTop, useLeft)
}
