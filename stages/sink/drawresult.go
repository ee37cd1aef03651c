package sink

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// palette is light, so that black text reads on each.
var palette = []color.RGBA{
	{90, 230, 120, 255},
	{255, 200, 60, 255},
	{110, 200, 255, 255},
	{255, 140, 200, 255},
	{255, 150, 90, 255},
	{190, 170, 255, 255},
	{90, 235, 220, 255},
	{220, 240, 90, 255},
	{255, 130, 130, 255},
	{220, 220, 220, 255},
}

func caption(class infer.Class) string {
	name, _, _ := strings.Cut(class.Label, ",") // what follows is synonyms
	if strings.ContainsFunc(name, func(r rune) bool { glyph, _ := typeface().GlyphIndex(nil, r); return glyph == 0 }) {
		name = fmt.Sprint("class ", class.Index)
	}
	return fmt.Sprintf("%s %.2f", name, class.Score)
}

// Result draws boxes in their track's colour, or their class's, and lists a classifier's classes at the top left.
func (c *Canvas) Result(result infer.Result) {
	ink := func(d infer.Detection) color.RGBA { return palette[cmp.Or(d.Track, d.Index)%len(palette)] }
	for _, d := range result.Detections {
		c.box(d.Box.Rectangle(), ink(d))
		for _, point := range d.Landmarks {
			c.line(point[0], point[1], point[0], point[1], 4*c.pen(), ink(d))
		}
		if d.Then != nil && d.Then.Detections != nil {
			c.Result(*d.Then)
		}
	}
	// Labels go over every box.
	for _, d := range result.Detections {
		text := caption(d.Class)
		if d.Track > 0 {
			text = fmt.Sprintf("#%d %s", d.Track, text)
		}
		if d.Then != nil && len(d.Then.Classes) > 0 {
			text += " · " + caption(d.Then.Classes[0])
		}
		c.label(d.Box.Rectangle().Min, text, ink(d))
	}
	for _, class := range result.Classes {
		c.label(image.Point{}, caption(class), white)
	}
}
