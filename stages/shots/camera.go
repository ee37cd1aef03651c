package shots

import (
	"image"
	"math"
	"math/cmplx"

	"github.com/vidinfer/vidinfer/stages/motion"
)

// move is the motion of a whole picture. Points are complex numbers about the picture's centre, in widths of the
// picture, and a point z goes to scale×z + shift.
type move struct{ scale, shift complex128 }

var still = move{scale: 1}

// moveOf returns the motion of a region of a picture that has the given size.
func moveOf(scene *motion.Scene, size image.Point, region image.Rectangle) move {
	if scene == nil || scene.Cut || scene.Zoom <= 0 || region.Empty() {
		return still
	}
	scale := cmplx.Rect(scene.Zoom, scene.Rotation*math.Pi/180)
	twiceCentre := region.Min.Add(region.Max).Sub(size)
	centre := complex(float64(twiceCentre.X), float64(twiceCentre.Y)) / 2
	shift := complex(scene.Shift[0], scene.Shift[1]) + (scale-1)*centre
	return move{scale, shift / complex(float64(region.Dx()), 0)}
}

func (m move) then(next move) move {
	return move{next.scale * m.scale, next.scale*m.shift + next.shift}
}

func (m move) inverse() move { return move{1 / m.scale, -m.shift / m.scale} }

// times continues a steady move for that many times as long.
func (m move) times(factor float64) move {
	return move{cmplx.Pow(m.scale, complex(factor, 0)), m.shift * complex(factor, 0)}
}

// travel is the root mean square of the distance that a picture's points move. aspect is its height over its width.
func (m move) travel(aspect float64) float64 {
	radius := math.Sqrt((1 + aspect*aspect) / 12)
	return math.Hypot(cmplx.Abs(m.shift), radius*cmplx.Abs(m.scale-1))
}

// isSlight reports whether a move is too small to show in a thumbnail.
func (m move) isSlight() bool { return m.travel(1) < 0.1/width }

// warp returns a frame's luma after a move. It may use the scratch plane, or return the frame's own.
func warp(f *frame, m move, scratch *plane) *plane {
	if m.isSlight() {
		return &f.luma
	}
	const centreX, centreY = (width - 1) / 2.0, (height - 1) / 2.0
	perColumn, perRow := 1.0/width, f.aspect/height
	back := m.inverse()
	step := back.scale * complex(perColumn, 0)
	stepX, stepY := float32(real(step)/perColumn), float32(imag(step)/perRow)
	left, right := float32(f.area.Min.X), float32(f.area.Max.X-1)
	top, bottom := float32(f.area.Min.Y), float32(f.area.Max.Y-1)
	for row := range height {
		from := back.scale*complex(-centreX*perColumn, (float64(row)-centreY)*perRow) + back.shift
		x, y := float32(real(from)/perColumn+centreX), float32(imag(from)/perRow+centreY)
		for column := range width {
			scratch[row][column] = outside
			if x >= left && x < right && y >= top && y < bottom {
				scratch[row][column] = f.luma.between(x, y)
			}
			x += stepX
			y += stepY
		}
	}
	return scratch
}

// between samples a plane bilinearly.
func (p *plane) between(x, y float32) float32 {
	column, row := int(x), int(y)
	across, down := x-float32(column), y-float32(row)
	upper := p[row][column] + across*(p[row][column+1]-p[row][column])
	lower := p[row+1][column] + across*(p[row+1][column+1]-p[row+1][column])
	return upper + down*(lower-upper)
}

// distanceAfter is the distance from one frame to another, after the first has been moved. It is 1 if the move leaves
// the frames too little overlap to compare.
func distanceAfter(from *frame, m move, to *frame) float64 {
	const maxTravel = 0.5
	if travel := m.travel(from.aspect); travel > maxTravel || math.IsNaN(travel) {
		return 1
	}
	var scratch plane
	return distance(warp(from, m, &scratch), &to.luma, from.area.Union(to.area))
}

// align returns the guess that best moves one frame onto another, and the distance that is left.
func align(from, to *frame, guesses ...move) (best move, least float64) {
	best, least = still, math.Inf(1)
	for i, guess := range guesses {
		if i > 0 && best.inverse().then(guess).isSlight() {
			continue
		}
		if d := distanceAfter(from, guess, to); d < least {
			best, least = guess, d
		}
	}
	return best, least
}

// refine improves the shift of an alignment by a descent, whose steps go down from two thumbnail pixels to a half.
func refine(from, to *frame, best move, least float64) (move, float64) {
	const maxMoves = 3
	for _, step := range []complex128{2.0 / width, 1.0 / width, 0.5 / width} {
		for range maxMoves {
			centre := best
			for _, direction := range []complex128{1, -1, 1i, -1i} {
				guess := move{centre.scale, centre.shift + step*direction}
				if d := distanceAfter(from, guess, to); d < least {
					best, least = guess, d
				}
			}
			if best == centre {
				break
			}
		}
	}
	return best, least
}
