package motion

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// target is the block that is being predicted, at one level of the pyramid.
type target struct {
	*referenceImpl
	// current has its pixel (0, 0) at the block's top left corner.
	current                    plane
	level, x, y, width, height int
}

func (r *referenceImpl) target(picture int32, level, x, y, width, height int) target {
	return target{r, r.plane(picture, level).moved(x, y), level, x, y, width, height}
}

// halfPixel returns the block of a reference that is (x, y) half pixels from the target. Far outside the picture the
// samples no longer change, so the position can be clamped to stay within the padding.
func (t target) halfPixel(reference int32, x, y int) plane {
	left := clamp(t.x+x>>1, -36, int(16*t.columns>>t.level)+4)
	top := clamp(t.y+y>>1, -36, int(16*t.rows>>t.level)+4)
	p := t.plane(reference, t.level).moved(left, top)
	p.origin += (x&1 + 2*(y&1)) * int(t.planeBytes)
	return p
}

// prediction holds a block's predicted samples, with a pitch of 16.
type prediction [16 * 16]byte

// predict returns the motion-compensated block, interpolated as in H.264 8.4.2.2.1. A quarter-pixel sample is the mean
// of the two nearest whole- or half-pixel samples. At a diagonal position four are equally near, and the mean takes the
// two that lie at a half pixel on only one axis.
func (t target) predict(reference int32, v image.Point) (p prediction) {
	leftX, rightX := v.X>>1, (v.X+1)>>1
	leftY, rightY := v.Y>>1, (v.Y+1)>>1
	if (leftX+leftY)%2 == 0 {
		leftY, rightY = rightY, leftY
	}
	a, b := t.halfPixel(reference, leftX, leftY), t.halfPixel(reference, rightX, rightY)
	for y := range t.height {
		copy(p[16*y:], a.row(0, y, t.width))
		if a.origin == b.origin {
			continue
		}
		for x, other := range b.row(0, y, t.width) {
			p[16*y+x] = byte((int(p[16*y+x]) + int(other) + 1) >> 1)
		}
	}
	return p
}

// distortion compares a block with its prediction, by the Haar metric or else by SAD.
func distortion(current plane, p *prediction, width, height int, haar bool) int {
	if haar {
		return haarDistortion(current, p, width, height)
	}
	return sad(current, p, width, height)
}

func sad(current plane, p *prediction, width, height int) (sum int) {
	for y := range height {
		for x, sample := range current.row(0, y, width) {
			sum += abs(int(sample) - int(p[16*y+x]))
		}
	}
	return sum
}

func haarDistortion(current plane, p *prediction, width, height int) (sum int) {
	for y := 0; y < height; y += 4 {
		for x := 0; x < width; x += 4 {
			var rows [4][4]int
			for r := range rows {
				difference := func(c int) int { return current.at(x+c, y+r) - int(p[16*(y+r)+x+c]) }
				rows[r] = haar4(difference(0), difference(1), difference(2), difference(3))
			}
			magnitudes := 0
			for c := range 4 {
				for _, coefficient := range haar4(rows[0][c], rows[1][c], rows[2][c], rows[3][c]) {
					magnitudes += abs(coefficient)
				}
			}
			sum += (magnitudes + 1) >> 1
		}
	}
	return sum
}

func haar4(a, b, c, d int) [4]int { return [4]int{a + b + c + d, a + b - c - d, a - b, c - d} }

// side is a block's best match in one direction, forward or backward.
type side struct {
	// picture is the reference's index in the batch, and index is its place among the direction's references.
	picture int32
	index   int
	vector  image.Point
	// penalty is every part of the cost but the distortion.
	penalty, distortion int
	border              int
}

func (s *side) cost() int { return s.penalty + s.distortion }

// sides holds a block's forward and backward match. A direction that is not used is nil.
type sides [2]*side

// The indices of sides.
const (
	forwardSide = iota
	backwardSide
)

// distortionFrom returns the distortion of predicting the block from one side, or from the weighted blend of both.
func (t target) distortionFrom(from sides) int {
	first, second := from[forwardSide], from[backwardSide]
	if first == nil {
		first, second = second, nil
	}
	p := t.predict(first.picture, first.vector)
	if second != nil {
		for i, other := range t.predict(second.picture, second.vector) {
			p[i] = byte(((64-t.weight)*int32(p[i]) + t.weight*int32(other) + 32) >> 6)
		}
	}
	return distortion(t.current, &p, t.width, t.height, t.haar != 0)
}

// check is the reference for [Estimator.Check].
func (r *referenceImpl) check(out []*compute.Buffer) {
	costs := compute.Cast[uint16](out[0].Host)
	pair, size := &r.pairs[0], int(r.grid)
	across, down := r.cells()
	for i := range across * down * int(r.predictors) {
		skip := r.given[skipWords*i:]
		var from sides
		for direction := range from {
			if reference := skip[4+direction]; reference >= 0 {
				vector := image.Pt(int(skip[2*direction]), int(skip[2*direction+1]))
				from[direction] = &side{picture: pair.references[reference], vector: vector}
			}
		}
		cell := i / int(r.predictors)
		block := r.target(pair.current, 0, cell%across*size, cell/across*size, size, size)
		costs[i] = uint16(min(block.distortionFrom(from), maxCost))
	}
}
