package canvas

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Lines and zones are lighter than any track, so that neither is taken for the other.
var (
	lineColor         = color.RGBA{130, 235, 255, 255}
	emptyZoneColor    = white
	occupiedZoneColor = color.RGBA{255, 225, 60, 255}
)

// ResultWithCounts is [Canvas.Result] over an input's lines and zones, each with its name and counts. A line's arrow
// points forward, and a zone changes colour while a track is inside.
func (c *Canvas) ResultWithCounts(result infer.Result, counts events.Counts) {
	var names []shapeName
	for _, zone := range counts.Zones {
		ink := emptyZoneColor
		if zone.Inside > 0 {
			ink = occupiedZoneColor
		}
		text := fmt.Sprintf("%s: %d inside, %d entered", drawable(zone.Name), zone.Inside, zone.Entered)
		names = append(names, shapeName{text, c.zone(zone.Zone, ink), ink})
	}
	for _, line := range counts.Lines {
		text := fmt.Sprintf("%s: %d forward, %d backward", drawable(line.Name), line.Forward, line.Backward)
		names = append(names, shapeName{text, c.countingLine(line.Line), lineColor})
	}
	// The names take their places before the objects' labels do, and are drawn over the boxes.
	places := c.placeNames(names)
	c.Result(result)
	for i, place := range places {
		c.drawTag(tag{names[i].text, c.maxTextSize()}, place, names[i].background)
	}
}

// Event draws an event's snapshot: the object, and the line or the zone that it has met.
func (c *Canvas) Event(event events.Event, shapes events.Counts) {
	for _, zone := range shapes.Zones {
		if zone.Name == event.Zone {
			c.zone(zone.Zone, occupiedZoneColor)
		}
	}
	for _, line := range shapes.Lines {
		if line.Name == event.Line {
			c.countingLine(line.Line)
		}
	}
	if event.Track == 0 {
		return
	}
	area := c.area(event.Box)
	c.box(area, c.strokeFor(area), colorOf(event.Track))
}

// Clone returns a canvas with a copy of the picture.
func (c *Canvas) Clone() *Canvas {
	picture := *c.RGBA
	picture.Pix = slices.Clone(c.Pix)
	return &Canvas{RGBA: &picture, geometry: c.geometry}
}

func (c *Canvas) shapeStroke() float64 { return max(float64(c.shorterSide())/300, 2) }

// zone draws a zone's outline, and returns its highest corner.
func (c *Canvas) zone(zone events.Zone, ink color.RGBA) (top point) {
	edges := make([]segment, len(zone.Corners))
	for i, from := range zone.Corners {
		to := zone.Corners[(i+1)%len(zone.Corners)]
		edges[i] = segment{c.at(from[0], from[1]), c.at(to[0], to[1])}
		if corner := edges[i].from; i == 0 || corner.y < top.y || corner.y == top.y && corner.x < top.x {
			top = corner
		}
	}
	c.lines(edges, c.shapeStroke(), ink)
	return top
}

// countingLine draws a line with an arrow at its middle, and returns its second end.
func (c *Canvas) countingLine(line events.Line) point {
	from, to := c.at(line.From[0], line.From[1]), c.at(line.To[0], line.To[1])
	scale := float64(c.maxTextSize()) / max(math.Hypot(to.x-from.x, to.y-from.y), 1e-9)
	alongX, alongY := (to.x-from.x)*scale, (to.y-from.y)*scale
	offMiddle := func(forward, along float64) point {
		return point{(from.x+to.x)/2 + forward*alongY + along*alongX, (from.y+to.y)/2 - forward*alongX + along*alongY}
	}
	tip := offMiddle(2, 0)
	strokes := []segment{{from, to}, {offMiddle(0, 0), tip}, {offMiddle(1.3, 0.5), tip}, {offMiddle(1.3, -0.5), tip}}
	c.lines(strokes, c.shapeStroke(), lineColor)
	return to
}

// shapeName is the text at a line or a zone.
type shapeName struct {
	text       string
	anchor     point
	background color.RGBA
}

// placeNames puts each name beside its anchor, or as little above or below it as keeps the names apart. A name for
// which there is no room gets an empty place.
func (c *Canvas) placeNames(names []shapeName) []image.Rectangle {
	places := make([]image.Rectangle, len(names))
	clearance := int(2 * c.shapeStroke())
	for i, name := range names {
		extent := tag{name.text, c.maxTextSize()}.extent()
		left := max(min(int(name.anchor.x)+clearance, c.Rect.Max.X-extent.X), 0)
		top := max(min(int(name.anchor.y)+clearance, c.Rect.Max.Y-extent.Y), 0)
		for _, rows := range [...]int{0, 1, -1, 2, -2, 3, -3} {
			place := image.Rectangle{Max: extent}.Add(image.Pt(left, top+rows*extent.Y))
			if place.Min.Y >= 0 && place.Max.Y <= c.Rect.Max.Y && !slices.ContainsFunc(places, place.Overlaps) {
				places[i] = place
				c.layout.occupy(place)
				break
			}
		}
	}
	return places
}

// drawable replaces the characters that the font lacks.
func drawable(name string) string {
	return strings.Map(func(r rune) rune {
		if lacksGlyph(r) {
			return '?'
		}
		return r
	}, name)
}
