package canvas

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/stages/infer"
)

const (
	// A class with more than maxNamed objects is a crowd. The legend names it once, and its labels give only tracks.
	maxNamed = 24
	// A class with up to maxRare objects in a crowd keeps its name, if there is room beside them.
	maxRare = 3
	// maxLegend is the number of classes that the legend can list.
	maxLegend = 6
)

// object is a detection, with its place on the canvas and its look.
type object struct {
	*infer.Detection
	area   image.Rectangle
	color  color.RGBA
	stroke int
}

// Result draws each detection in the colour of its track, or else of its class, and lists a classifier's classes at the
// top left. Where a label would hide an object, it is shortened or left out, and a legend counts that class.
func (c *Canvas) Result(result infer.Result) {
	objects := c.objectsOf(result.Detections)
	c.masks(objects)
	// The best are drawn last, on top.
	for _, o := range slices.Backward(objects) {
		c.outline(o, result.Carried)
	}
	for _, o := range slices.Backward(objects) {
		c.points(o)
	}
	for _, class := range result.Classes {
		c.note(scored(class))
	}
	c.name(objects)
}

// objectsOf returns the detections, and then those that a second model found in them. The latter have the colour of
// the first detection's track, and thinner lines.
func (c *Canvas) objectsOf(detections []infer.Detection) (objects []object) {
	for i := range detections {
		d := &detections[i]
		area := c.area(d.Box)
		objects = append(objects, object{d, area, colorOf(cmp.Or(d.Track, d.Index)), c.strokeFor(area)})
	}
	for _, d := range detections {
		if d.Then == nil {
			continue
		}
		for _, inner := range c.objectsOf(d.Then.Detections) {
			inner.stroke = max(inner.stroke-1, 1)
			// Two models number their classes alike, so the offset keeps a face from having its person's colour.
			inner.color = colorOf(cmp.Or(d.Track, d.Index+1+inner.Index))
			objects = append(objects, inner)
		}
	}
	return objects
}

func colorOf(number int) color.RGBA { return palette[uint(number)%uint(len(palette))] }

// outline draws a rotated box, or else the upright one.
func (c *Canvas) outline(o object, isDashed bool) {
	if len(o.Corners) == 0 {
		if isDashed {
			c.dashedBox(o.area, o.stroke, o.color)
		} else {
			c.box(o.area, o.stroke, o.color)
		}
		return
	}
	sides := make([]segment, len(o.Corners))
	for i, from := range o.Corners {
		to := o.Corners[(i+1)%len(o.Corners)]
		sides[i] = segment{c.at(from[0], from[1]), c.at(to[0], to[1])}
	}
	width := max(float64(o.stroke), 1.5)
	if isDashed {
		sides = dashed(sides, width)
	}
	c.lines(sides, width, o.color)
}

// name labels the objects, and lists in the legend the classes of those whose labels do not name them.
func (c *Canvas) name(objects []object) {
	counts := map[string]int{}
	for _, o := range objects {
		counts[o.Label]++
	}
	labels := make([]label, len(objects))
	for i, o := range objects {
		count := counts[o.Label]
		labels[i] = label{
			subject: o.area, anchor: c.topCorner(o), color: o.color, captions: captionsOf(o, count > maxNamed),
			isRare: count <= maxRare && len(objects) > maxNamed,
		}
	}
	unnamed := map[string]object{}
	for i, text := range c.labels(labels) {
		if o := objects[i]; !strings.Contains(text, nameOf(o.Class)) {
			unnamed[o.Label] = o
		}
	}
	classes := slices.SortedFunc(maps.Keys(unnamed), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
	})
	isTracked := slices.ContainsFunc(objects, func(o object) bool { return o.Track > 0 })
	for _, class := range classes[:min(len(classes), maxLegend)] {
		o := unnamed[class]
		if isTracked { // colours then stand for tracks
			o.color = white
		}
		c.legend(fmt.Sprintf("%s ×%d", nameOf(o.Class), counts[class]), o.color)
	}
}

// topCorner returns the pixel of a rotated box's highest corner, since the corners of its bounds are empty space. It
// returns an empty rectangle for an upright box.
func (c *Canvas) topCorner(o object) image.Rectangle {
	if len(o.Corners) == 0 {
		return image.Rectangle{}
	}
	top := slices.MinFunc(o.Corners, func(a, b [2]float64) int { return cmp.Compare(a[1], b[1]) })
	return c.area(infer.Box{top[0], top[1], top[0], top[1]}).Intersect(c.Rect)
}

// captionsOf words a label with scores, without them, and with only what tells the object from its neighbours.
func captionsOf(o object, isInCrowd bool) captions {
	var track, then, scoredThen string
	if o.Track > 0 {
		track = fmt.Sprint("#", o.Track)
	}
	if o.Then != nil && len(o.Then.Classes) > 0 {
		then, scoredThen = nameOf(o.Then.Classes[0]), scored(o.Then.Classes[0])
	}
	if isInCrowd {
		return captions{join(" ", track, scoredThen), join(" ", track, then), cmp.Or(track, then)}
	}
	name := nameOf(o.Class)
	return captions{
		join(" · ", join(" ", track, scored(o.Class)), scoredThen),
		join(" · ", join(" ", track, name), then),
		cmp.Or(track, then, name),
	}
}

// join puts a separator between two texts, unless one of them is empty.
func join(separator, first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + separator + second
}

func scored(class infer.Class) string { return fmt.Sprintf("%s %.2f", nameOf(class), class.Score) }

func nameOf(class infer.Class) string {
	name, _, _ := strings.Cut(class.Label, ",") // the rest of a label lists synonyms
	isUnnamed := name == strconv.Itoa(class.Index)
	if isUnnamed || strings.ContainsFunc(name, lacksGlyph) {
		return fmt.Sprint("class ", class.Index)
	}
	return name
}
