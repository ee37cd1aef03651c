package canvas

import (
	"image"
	"image/color"
	"math"
)

// dashedBox is [Canvas.box] with gaps in its sides. The corners stay whole.
func (c *Canvas) dashedBox(area image.Rectangle, width int, ink color.RGBA) {
	if !area.Overlaps(c.Rect) {
		return
	}
	casing := casingFor(width)
	outer := area.Inset(-width - casing).Intersect(c.Rect).Inset(casing)
	var dashes []image.Rectangle
	for _, d := range dashesAlong(float64(outer.Dx()), float64(width)) {
		left, right := outer.Min.X+int(math.Round(d[0])), outer.Min.X+int(math.Round(d[1]))
		dashes = append(dashes,
			image.Rect(left, outer.Min.Y, right, outer.Min.Y+width), image.Rect(left, outer.Max.Y-width, right, outer.Max.Y))
	}
	for _, d := range dashesAlong(float64(outer.Dy()), float64(width)) {
		top, bottom := outer.Min.Y+int(math.Round(d[0])), outer.Min.Y+int(math.Round(d[1]))
		dashes = append(dashes,
			image.Rect(outer.Min.X, top, outer.Min.X+width, bottom), image.Rect(outer.Max.X-width, top, outer.Max.X, bottom))
	}
	for _, dash := range dashes {
		c.fill(dash.Inset(-casing), black)
	}
	for _, dash := range dashes {
		c.fill(dash, ink)
	}
}

// dashed cuts segments into the dashes of a line of some width.
func dashed(segments []segment, width float64) (dashes []segment) {
	for _, s := range segments {
		dx, dy := s.to.x-s.from.x, s.to.y-s.from.y
		length := math.Hypot(dx, dy)
		at := func(distance float64) point {
			return point{s.from.x + dx*distance/length, s.from.y + dy*distance/length}
		}
		for _, d := range dashesAlong(length, width) {
			dashes = append(dashes, segment{at(d[0]), at(d[1])})
		}
	}
	return dashes
}

// dashesAlong returns where each dash of a line starts and ends. The line begins and ends with a dash, and has at least
// one gap.
func dashesAlong(length, width float64) (dashes [][2]float64) {
	// maxGaps bounds the work for a line that goes far beyond the canvas.
	const maxGaps = 1000
	if length <= 0 || math.IsNaN(length) {
		return nil
	}
	gaps := min(max(math.Round(length/(6*width+8)), 1), maxGaps)
	dash := length / (2*gaps + 1)
	for i := range int(gaps) + 1 {
		dashes = append(dashes, [2]float64{float64(2*i) * dash, float64(2*i+1) * dash})
	}
	return dashes
}
