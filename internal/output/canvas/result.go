package canvas

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// palette has only light colours, so that black text is readable on all of them.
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

// Result draws each box in the colour of its track, or else of its class, and lists a classifier's classes at the top
// left.
func (c *Canvas) Result(result infer.Result) {
	for _, d := range result.Detections {
		c.box(d.Box.Rectangle(), colorOf(d))
		for _, point := range d.Landmarks {
			c.dot(point[0], point[1], 4*c.pen(), colorOf(d))
		}
		if d.Then != nil && d.Then.Detections != nil {
			c.Result(*d.Then)
		}
	}
	// Labels are drawn last, so that no box covers them.
	for _, d := range result.Detections {
		c.label(d.Box.Rectangle().Min, detectionCaption(d), colorOf(d))
	}
	for _, class := range result.Classes {
		c.label(image.Point{}, classCaption(class), white)
	}
}

func colorOf(d infer.Detection) color.RGBA { return palette[cmp.Or(d.Track, d.Index)%len(palette)] }

func detectionCaption(d infer.Detection) string {
	text := classCaption(d.Class)
	if d.Track > 0 {
		text = fmt.Sprintf("#%d %s", d.Track, text)
	}
	if d.Then != nil && len(d.Then.Classes) > 0 {
		text += " · " + classCaption(d.Then.Classes[0])
	}
	return text
}

func classCaption(class infer.Class) string {
	name, _, _ := strings.Cut(class.Label, ",") // the rest of a label lists synonyms
	if strings.ContainsFunc(name, lacksGlyph) {
		name = fmt.Sprint("class ", class.Index)
	}
	return fmt.Sprintf("%s %.2f", name, class.Score)
}

func lacksGlyph(r rune) bool {
	glyph, _ := typeface().GlyphIndex(nil, r)
	return glyph == 0
}
