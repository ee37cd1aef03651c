package motion

import "image"

// target is a block of a picture, at a level of the pyramid.
type target struct {
	*twin
	current                    plane
	level, x, y, width, height int
}

func (t *twin) target(picture int32, level, x, y, width, height int) target {
	return target{t, t.plane(picture, level).moved(x, y), level, x, y, width, height}
}

// halfPixel returns the block at a vector in half pixels. Far enough outside, going further changes nothing.
func (t target) halfPixel(reference int32, x, y int) plane {
	p := t.plane(reference, t.level).moved(
		clamp(t.x+x>>1, -36, int(16*t.columns>>t.level)+4), clamp(t.y+y>>1, -36, int(16*t.rows>>t.level)+4))
	p.origin += (x&1 + 2*(y&1)) * int(t.planeBytes)
	return p
}

// prediction holds a block's samples, 16 to a row.
type prediction [16 * 16]byte

// predict interpolates as H.264 does: each quarter-pixel sample is the mean of the two nearest whole- or half-pixel
// ones, and on a diagonal of the two that are half-pixel in one direction only.
func (t target) predict(reference int32, v image.Point) (p prediction) {
	lowY, highY := v.Y>>1, (v.Y+1)>>1
	if (v.X>>1+lowY)%2 == 0 {
		lowY, highY = highY, lowY
	}
	a, b := t.halfPixel(reference, v.X>>1, lowY), t.halfPixel(reference, (v.X+1)>>1, highY)
	for y := range t.height {
		if copy(p[16*y:], a.row(0, y, t.width)); a.origin != b.origin {
			for x, other := range b.row(0, y, t.width) {
				p[16*y+x] = byte((int(p[16*y+x]) + int(other) + 1) >> 1)
			}
		}
	}
	return p
}

// distortion compares a block with its prediction.
func distortion(current plane, p *prediction, width, height int, haar bool) (sum int) {
	if !haar {
		for y := range height {
			for x, sample := range current.row(0, y, width) {
				sum += abs(int(sample) - int(p[16*y+x]))
			}
		}
		return sum
	}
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

// side is a block's best match in one direction. Its penalty is all of its cost but the distortion.
type side struct {
	picture                            int32
	vector                             image.Point
	index, penalty, distortion, border int
}

// predicted is the distortion when predicting from a forward side, a backward one, or both.
func (t target) predicted(sides [2]*side) int {
	if sides[0] == nil {
		sides = [2]*side{sides[1]}
	}
	p := t.predict(sides[0].picture, sides[0].vector)
	if sides[1] != nil {
		for i, other := range t.predict(sides[1].picture, sides[1].vector) {
			p[i] = byte(((64-t.weight)*int32(p[i]) + t.weight*int32(other) + 32) >> 6)
		}
	}
	return distortion(t.current, &p, t.width, t.height, t.haar != 0)
}
