package preprocess

import (
	"image"
	"math"
)

// A resizer gives the size that a picture is resized to. The resizers do their arithmetic in the libraries' order,
// since a rounding error decides the result where a side comes out whole.
type resizer func(picture image.Point) image.Point

// of returns the resized size, which is never empty.
func (r resizer) of(picture image.Point) image.Point {
	size := r(picture)
	return image.Pt(max(size.X, 1), max(size.Y, 1))
}

// Size implements [convert.Sizer].
func (r resizer) Size(picture image.Point, _ int) image.Point { return r.of(picture) }

func unchanged(picture image.Point) image.Point { return picture }

func stretchTo(size image.Point) resizer { return func(image.Point) image.Point { return size } }

// cover scales a picture until it just covers a box, and truncates the side that overhangs.
func cover(box image.Point) resizer {
	return func(picture image.Point) image.Point {
		if box.X*picture.Y >= box.Y*picture.X {
			return image.Pt(box.X, box.X*picture.Y/picture.X)
		}
		return image.Pt(box.Y*picture.X/picture.Y, box.Y)
	}
}

// within scales a picture until it just fits in a box, and rounds both sides with the given function.
func within(box image.Point, round func(float64) float64) resizer {
	return func(picture image.Point) image.Point {
		width, height := float64(picture.X), float64(picture.Y)
		scale := min(float64(box.X)/width, float64(box.Y)/height)
		return image.Pt(int(round(width*scale)), int(round(height*scale)))
	}
}

// edges is DETR's rule. The shorter side becomes shortest, unless the longer side would then exceed longest.
type edges struct{ shortest, longest int }

func (e edges) resize(picture image.Point) image.Point {
	size := e.scale(picture)
	if min(size.X, size.Y) == min(picture.X, picture.Y) {
		return picture
	}
	return size
}

// resizeForYOLOS rounds both sides down to whole patches.
func (e edges) resizeForYOLOS(picture image.Point) image.Point {
	const patch = 16
	size := e.resize(picture)
	if picture.X < picture.Y {
		size = e.scale(picture)
	}
	return roundDown(patch)(size)
}

func (e edges) scale(picture image.Point) image.Point {
	shorter, longer := float64(min(picture.X, picture.Y)), float64(max(picture.X, picture.Y))
	exact := float64(e.shortest)
	if e.longest > 0 && longer/shorter*exact > float64(e.longest) {
		exact = float64(e.longest) * shorter / longer
	}
	short, long := int(math.RoundToEven(exact)), int(exact*longer/shorter)
	if picture.X < picture.Y {
		return image.Pt(short, long)
	}
	return image.Pt(long, short)
}

// roundDown shrinks each side to a multiple.
func roundDown(multiple int) resizer {
	return func(picture image.Point) image.Point {
		return image.Pt(max(picture.X/multiple, 1), max(picture.Y/multiple, 1)).Mul(multiple)
	}
}

// nearestMultiples is DPT's rule. To keep a picture's shape, it takes whichever side's scale is nearer to 1. It then
// rounds each side to a multiple.
func nearestMultiples(target image.Point, multiple int, keepsShape bool) resizer {
	round := func(side float64) int { return max(int(math.RoundToEven(side/float64(multiple))), 1) * multiple }
	return func(picture image.Point) image.Point {
		width, height := float64(picture.X), float64(picture.Y)
		scaleX, scaleY := float64(target.X)/width, float64(target.Y)/height
		switch {
		case !keepsShape:
		case math.Abs(1-scaleX) < math.Abs(1-scaleY):
			scaleY = scaleX
		default:
			scaleX = scaleY
		}
		return image.Pt(round(scaleX*width), round(scaleY*height))
	}
}
