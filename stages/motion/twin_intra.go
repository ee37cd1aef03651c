package motion

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// The predictors. The first nine are H.264's modes for 4×4 and 8×8 blocks.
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

// edge is a block's neighbours on one line: up the left column to the corner, at index 0, then along the row above
// and above right.
type edge struct {
	line            [16 + 1 + 32]int
	size            int
	hasLeft, hasTop bool
}

func (e *edge) at(i int) int { return e.line[16+i] }

func (e *edge) top(i int) int { return e.at(1 + min(i, 2*e.size-1)) }

func (e *edge) left(i int) int { return e.at(-1 - min(i, e.size-1)) }

func smooth(a, b, c int) int { return (a + 2*b + c + 2) >> 2 }

func readEdge(p plane, size int, hasLeft, hasTop, hasTopRight, smoothed bool) *edge {
	e := &edge{size: size, hasLeft: hasLeft, hasTop: hasTop}
	for i := -1; i < 2*size; i++ {
		if e.line[16+1+i] = p.at(i, -1); i >= size && !hasTopRight {
			e.line[16+1+i] = p.at(size-1, -1)
		}
		if i < size {
			e.line[16-1-i] = p.at(-1, i)
		}
	}
	// Where a side is missing, the padding has already made the corner repeat the other side's first sample.
	for raw, i := *e, -size; smoothed && i <= 2*size; i++ {
		e.line[16+i] = smooth(raw.at(max(i-1, -size)), raw.at(i), raw.at(min(i+1, 2*size)))
	}
	return e
}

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

func (e *edge) mean(x, y, count int, top, left bool) int {
	var samples []int
	for i := range count {
		if top {
			samples = append(samples, e.top(x+i))
		}
		if left {
			samples = append(samples, e.left(y+i))
		}
	}
	if samples == nil {
		return 128
	}
	sum := len(samples) / 2
	for _, sample := range samples {
		sum += sample
	}
	return sum / len(samples)
}

func (e *edge) plane(x, y int) int {
	n, g, h, v, factor := e.size, e.size/2, 0, 0, 34
	if n == 16 {
		factor = 5
	}
	for i := 1; i <= g; i++ {
		h, v = h+i*(e.top(g-1+i)-e.top(g-1-i)), v+i*(e.left(g-1+i)-e.left(g-1-i))
	}
	b, c := (factor*h+32)>>6, (factor*v+32)>>6
	return clamp((16*(e.top(n-1)+e.left(n-1))+b*(x-g+1)+c*(y-g+1)+16)>>5, 0, 255)
}

// along gives the edge at a place in half samples: between two, or smoothed over three.
func (e *edge) along(half int) int {
	if i := half >> 1; half&1 != 0 {
		return (e.at(i) + e.at(i+1) + 1) >> 1
	}
	return smooth(e.at(half/2-1), e.at(half/2), e.at(half/2+1))
}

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
		if k := y + x>>1; x%2 != 0 {
			return smooth(e.left(k), e.left(k+1), e.left(k+2))
		}
		return (e.left(y+x>>1) + e.left(y+x>>1+1) + 1) >> 1
	case planar:
		return e.plane(x, y)
	}
	// Chroma's DC is by quadrant, and the two off the diagonal prefer the side that they touch.
	x, y = x&4, y&4
	return e.mean(x, y, 4, e.hasTop && (!e.hasLeft || y <= x), e.hasLeft && (!e.hasTop || x <= y))
}

func (t *twin) intra(out []*compute.Buffer) {
	t.eachMacroblock(len(t.pairs), func(layer, column, row int) {
		for block := range IntraBlocks {
			costs, at := t.intraCosts(t.pairs[layer].current, column, row, block), t.macroblock(layer, column, row)*IntraBlocks+block
			out[0].Host[at] = byte(slices.Index(costs, slices.Min(costs)))
			compute.Cast[uint16](out[1].Host)[at] = uint16(min(slices.Min(costs), 65535))
		}
	})
}

// intraCosts returns the cost of each of a block's modes.
func (t *twin) intraCosts(picture int32, column, row, block int) []int {
	size, z, predictors := 4, block-5, []int{0, 1, 2, 3, 4, 5, 6, 7, 8}
	chroma := block == IntraBlocks-1
	switch {
	case block == 0:
		size, z, predictors = 16, 0, []int{vertical, horizontal, dc, planar}
	case block < 5:
		size, z = 8, 4*(block-1)
	case chroma:
		size, z, predictors = 8, 0, []int{chromaDC, horizontal, vertical, planar}
	}
	x, y := 4*(z&1)+2*(z&4), 2*(z&2)+z&8
	planes := []plane{t.plane(picture, 0).moved(16*column+x, 16*row+y)}
	if chroma {
		planes = nil
		for _, origin := range t.chroma {
			planes = append(planes, plane{t.prepared, int(picture)*int(t.pictureBytes) + int(origin), int(t.pitch[1])}.moved(8*column, 8*row))
		}
	}
	// The block above right must be in the picture, and earlier in Z order.
	hasTopRight := x+size < 16 && z != 3 && z != 11 || y == 0 && column+1 < int(t.columns)

	costs := make([]int, len(predictors))
	for _, p := range planes {
		e := readEdge(p, size, column > 0 || x > 0, row > 0 || y > 0, hasTopRight, size == 8 && !chroma)
		for mode, predictor := range predictors {
			if !e.allows(predictor) {
				costs[mode] = forbidden
				continue
			}
			var predicted prediction
			for i := range size * size {
				predicted[i/size*16+i%size] = byte(e.predict(predictor, i%size, i/size))
			}
			costs[mode] += distortion(p, &predicted, size, size, t.haar != 0)
		}
	}
	return costs
}
