package canvas

import (
	"image"
	"image/color"
	"math"
)

// A stroke is a coloured line on a slightly wider black one, its casing. All that follows is in the canvas's pixels.

// segment is a straight line. It is a dot if its ends are the same.
type segment struct{ from, to point }

// strokeFor returns the width of the lines around an object. A small object gets thin lines, which do not bury it.
func (c *Canvas) strokeFor(area image.Rectangle) int {
	const objectPerPixel, canvasPerPixel = 32, 240
	widest := max(c.shorterSide()/canvasPerPixel, 2)
	return min(max(int(math.Round(sideOf(area)/objectPerPixel)), 1), widest)
}

func casingFor(width int) int { return max(width/3, 1) }

// box draws around an area, and leaves the area itself clear. At the canvas's edge, the line moves inwards to stay in
// view.
func (c *Canvas) box(area image.Rectangle, width int, ink color.RGBA) {
	if !area.Overlaps(c.Rect) {
		return
	}
	casing := casingFor(width)
	outer := area.Inset(-width - casing).Intersect(c.Rect)
	c.border(outer, casing, black)
	c.border(outer.Inset(casing), width, ink)
}

// border fills a band just inside a rectangle's edge.
func (c *Canvas) border(outer image.Rectangle, width int, ink color.RGBA) {
	inner := outer.Inset(width)
	if inner.Empty() {
		c.fill(outer, ink)
		return
	}
	c.fill(image.Rect(outer.Min.X, outer.Min.Y, outer.Max.X, inner.Min.Y), ink)
	c.fill(image.Rect(outer.Min.X, inner.Max.Y, outer.Max.X, outer.Max.Y), ink)
	c.fill(image.Rect(outer.Min.X, inner.Min.Y, inner.Min.X, inner.Max.Y), ink)
	c.fill(image.Rect(inner.Max.X, inner.Min.Y, outer.Max.X, inner.Max.Y), ink)
}

func (c *Canvas) fill(r image.Rectangle, ink color.RGBA) {
	r = r.Intersect(c.Rect)
	pixel := [4]byte{ink.R, ink.G, ink.B, ink.A}
	for y := r.Min.Y; y < r.Max.Y; y++ {
		row := c.Pix[c.PixOffset(r.Min.X, y):][:4*r.Dx()]
		for i := 0; i < len(row); i += 4 {
			*(*[4]byte)(row[i:]) = pixel
		}
	}
}

// lines draws all the casings first, so that segments which meet look like one line.
func (c *Canvas) lines(segments []segment, width float64, ink color.RGBA) {
	// A whole pixel of black on each side would drown the colour of the thinnest lines.
	casing := max(width/4, 0.5)
	for _, s := range segments {
		c.line(s, width+2*casing, black)
	}
	for _, s := range segments {
		c.line(s, width, ink)
	}
}

// line draws a smooth line with round ends. It visits only the pixels near the line.
func (c *Canvas) line(s segment, width float64, ink color.RGBA) {
	reach := width/2 + 0.5
	dx, dy := s.to.x-s.from.x, s.to.y-s.from.y
	lengthSquared := max(dx*dx+dy*dy, 1e-9)
	top := max(int(math.Floor(min(s.from.y, s.to.y)-reach)), c.Rect.Min.Y)
	bottom := min(int(math.Ceil(max(s.from.y, s.to.y)+reach)), c.Rect.Max.Y)
	for y := top; y < bottom; y++ {
		down := float64(y) + 0.5 - s.from.y
		// first and last bound the part of the segment that is within reach of this row.
		first, last := s.from.x, s.to.x
		if dy != 0 {
			first = s.from.x + dx*clampToUnit((down-reach)/dy)
			last = s.from.x + dx*clampToUnit((down+reach)/dy)
		}
		left := max(int(math.Floor(min(first, last)-reach)), c.Rect.Min.X)
		right := min(int(math.Ceil(max(first, last)+reach)), c.Rect.Max.X)
		for x := left; x < right; x++ {
			across := float64(x) + 0.5 - s.from.x
			along := clampToUnit((across*dx + down*dy) / lengthSquared)
			offX, offY := across-along*dx, down-along*dy
			if cover := reach - math.Sqrt(offX*offX+offY*offY); cover > 0 {
				c.blend(x, y, ink, uint8(255*clampToUnit(cover)))
			}
		}
	}
}

func clampToUnit(v float64) float64 {
	switch {
	case v < 0:
		return 0
	case v > 1:
		return 1
	}
	return v
}

// blend lays a colour over a pixel, which must be inside the canvas.
func (c *Canvas) blend(x, y int, ink color.RGBA, opacity uint8) {
	pixel := c.Pix[c.PixOffset(x, y):][:3]
	over, under := uint32(opacity), 255-uint32(opacity)
	pixel[0] = uint8((uint32(ink.R)*over + uint32(pixel[0])*under) / 255)
	pixel[1] = uint8((uint32(ink.G)*over + uint32(pixel[1])*under) / 255)
	pixel[2] = uint8((uint32(ink.B)*over + uint32(pixel[2])*under) / 255)
}
