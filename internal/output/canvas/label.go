package canvas

import (
	"image"
	"image/color"
)

// maxLabelled is the share of the canvas that one result's labels may cover.
const maxLabelled = 0.05

// captions are the wordings of a label, from the fullest to the shortest. A wording that is empty is left out.
type captions [3]string

// label names an object.
type label struct {
	// subject is the object's box.
	subject image.Rectangle
	// anchor is what the label stands beside, if that is not the subject.
	anchor   image.Rectangle
	color    color.RGBA
	captions captions
	// isRare lets a label be full even where its neighbours are short.
	isRare bool
}

// note writes a line about the whole picture at the top left, below any earlier notes.
func (c *Canvas) note(text string) {
	t := tag{text, c.maxTextSize()}
	place := image.Rectangle{Max: t.extent()}.Add(image.Pt(0, c.layout.notesHeight))
	c.layout.notesHeight = place.Max.Y
	c.layout.occupy(place)
	c.drawTag(t, place, white)
}

// labels draws each label in the fullest wording for which there is room, and gives earlier labels the first choice.
// It returns the wording that each label got, which is "" if there was no room for it.
func (c *Canvas) labels(labels []label) (written []string) {
	for _, l := range labels {
		c.layout.protect(l.subject)
	}
	room := int(maxLabelled * float64(pixelsIn(c.Rect)))
	if len(labels) == 1 { // on a tiny canvas, even one label exceeds the share
		room = pixelsIn(c.Rect)
	}
	fullest := c.fullestWording(labels, room)
	written = make([]string, len(labels))
	for i, l := range labels {
		for _, t := range c.tagsFor(l, fullest) {
			extent := t.extent()
			if extent.X*extent.Y > room {
				continue
			}
			if place, found := c.findPlace(l, extent); found {
				c.drawTag(t, place, l.color)
				room -= pixelsIn(place)
				written[i] = t.text
				break
			}
		}
	}
	return written
}

// fullestWording returns the first wording in which all the labels together fit in so many pixels, or else the last.
// A crowd thus gets many short labels, and not a few full ones.
func (c *Canvas) fullestWording(labels []label, room int) int {
	last := len(captions{}) - 1
	for wording := range last {
		left := room
		for i := 0; i < len(labels) && left >= 0; i++ {
			extent := tag{labels[i].captions[wording], c.textSizeFor(labels[i].subject)}.extent()
			left -= extent.X * extent.Y
		}
		if left >= 0 {
			return wording
		}
	}
	return last
}

// tagsFor returns a label's forms from the given wording on, in the order in which they are tried.
func (c *Canvas) tagsFor(l label, fullest int) (tags []tag) {
	add := func(t tag) {
		if t.text != "" && (tags == nil || t != tags[len(tags)-1]) {
			tags = append(tags, t)
		}
	}
	if l.isRare {
		fullest = 0
	}
	for _, text := range l.captions[fullest:] {
		add(tag{text, c.textSizeFor(l.subject)})
	}
	if tags != nil {
		add(tag{tags[len(tags)-1].text, c.minTextSize()})
	}
	return tags
}

// textSizeFor gives a small object small text. There are only three sizes, so that text does not quiver with its box.
func (c *Canvas) textSizeFor(subject image.Rectangle) int {
	const sidePerSize = 9
	for _, size := range []int{c.maxTextSize(), (c.maxTextSize() + c.minTextSize()) / 2} {
		if sideOf(subject) >= float64(sidePerSize*size) {
			return size
		}
	}
	return c.minTextSize()
}

// findPlace reserves the first free place that touches a label's object: above it, inside its top, beside it or below.
func (c *Canvas) findPlace(l label, extent image.Point) (place image.Rectangle, found bool) {
	around := l.anchor
	if around.Empty() {
		around = l.subject.Inset(-c.strokeFor(l.subject))
	}
	around = around.Intersect(c.Rect)
	if around.Empty() {
		return place, false
	}
	// A place slides sideways to stay on the canvas.
	left := min(around.Min.X, c.Rect.Max.X-extent.X)
	right := max(around.Max.X-extent.X, c.Rect.Min.X)
	above, top, below := around.Min.Y-extent.Y, around.Min.Y, around.Max.Y
	for _, corner := range [...]image.Point{
		{left, above},
		{right, above},
		{left, top},
		{around.Max.X, top},
		{around.Min.X - extent.X, top},
		{left, below},
		{right, below},
		{left, below - extent.Y},
	} {
		place = image.Rectangle{Max: extent}.Add(corner)
		if place.In(c.Rect) && c.layout.reserve(place) {
			return place, true
		}
	}
	return place, false
}

// legend writes a line in the first free place along the canvas's top or bottom edge, if there is any.
func (c *Canvas) legend(text string, background color.RGBA) {
	for _, size := range []int{c.maxTextSize(), c.minTextSize()} {
		t := tag{text, size}
		extent := t.extent()
		for _, y := range []int{c.Rect.Min.Y, c.Rect.Max.Y - extent.Y} {
			for x := c.Rect.Min.X; x+extent.X <= c.Rect.Max.X; x += t.margin() {
				place := image.Rectangle{Max: extent}.Add(image.Pt(x, y))
				if c.layout.reserve(place) {
					c.drawTag(t, place, background)
					return
				}
			}
		}
	}
}
