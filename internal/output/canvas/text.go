package canvas

import (
	"image"
	"image/color"
	"sync"

	"golang.org/x/image/draw"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, _ := opentype.Parse(gomedium.TTF) // the font is built in, and valid
	return parsed
})

func lacksGlyph(r rune) bool {
	if r >= ' ' && r <= '~' { // the font has all of ASCII, and a look-up is slow
		return false
	}
	index, _ := typeface().GlyphIndex(nil, r)
	return index == 0
}

// glyph is a character's picture, whose origin is at the left end of the baseline.
type glyph struct {
	shape   *image.Alpha
	advance int
}

type glyphKey struct {
	character rune
	size      int
}

// glyphs maps a glyphKey to a *glyph. Rasterising a character costs far more than copying it.
var glyphs sync.Map

func glyphOf(character rune, size int) *glyph {
	key := glyphKey{character, size}
	if known, found := glyphs.Load(key); found {
		return known.(*glyph)
	}
	face, _ := opentype.NewFace(typeface(), &opentype.FaceOptions{Size: float64(size), DPI: 72}) // it never fails
	bounds, shape, origin, advance, _ := face.Glyph(fixed.Point26_6{}, character)
	g := &glyph{shape: image.NewAlpha(bounds), advance: advance.Round()}
	if shape != nil {
		draw.Draw(g.shape, bounds, shape, origin, draw.Src)
	}
	glyphs.Store(key, g)
	return g
}

// tag is a line of text on a coloured background. size is the font's, in pixels.
type tag struct {
	text string
	size int
}

func (t tag) margin() int { return max(t.size/5, 2) }

func (t tag) extent() image.Point {
	width := 2 * t.margin()
	for _, character := range t.text {
		width += glyphOf(character, t.size).advance
	}
	return image.Pt(width, t.size+t.margin())
}

func (c *Canvas) drawTag(t tag, area image.Rectangle, background color.RGBA) {
	c.fill(area, background)
	// About a fifth of the font's size lies below the baseline.
	dot := area.Min.Add(image.Pt(t.margin(), t.margin()/2+t.size-t.size/5))
	for _, character := range t.text {
		g := glyphOf(character, t.size)
		where := g.shape.Rect.Add(dot).Intersect(area)
		draw.DrawMask(c.RGBA, where, image.Black, image.Point{}, g.shape, where.Min.Sub(dot), draw.Over)
		dot.X += g.advance
	}
}

// Text is between these sizes, which both grow with the canvas.
func (c *Canvas) minTextSize() int { return max(c.shorterSide()/100, 11) }
func (c *Canvas) maxTextSize() int { return max(c.shorterSide()/45, 12) }
