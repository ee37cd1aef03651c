package canvas

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
)

const (
	// maxHidden is the share of an object's box that labels may cover.
	maxHidden = 0.05
	// The top fifth of a box holds a person's head, so covering it counts for more.
	headPart, headWeight = 5, 4
	// maxSubjects bounds the work of trying one place. A place that touches more boxes than this is too crowded.
	maxSubjects = 32
)

// layout records where the objects and the labels are, and finds room for more labels.
type layout struct {
	labels, subjects boxgrid.Grid
	// areas and hidden have an entry for each subject. hidden is the share of the area that labels cover.
	areas  []image.Rectangle
	hidden []float64
	// notesHeight is the height of the notes at the top left.
	notesHeight int
}

func gridBox(r image.Rectangle) boxgrid.Box {
	return boxgrid.Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
}

// protect keeps later labels from hiding an object.
func (l *layout) protect(area image.Rectangle) {
	l.subjects.Add(gridBox(area))
	l.areas = append(l.areas, area)
	l.hidden = append(l.hidden, 0)
}

// occupy keeps later labels out of a place.
func (l *layout) occupy(place image.Rectangle) { l.labels.Add(gridBox(place)) }

// reserve takes a place for a label, unless the place touches another label or would hide too much of an object.
func (l *layout) reserve(place image.Rectangle) bool {
	// The gap keeps two labels of one colour from reading as one.
	for range l.labels.Overlapping(gridBox(place.Inset(-1))) {
		return false
	}
	touched := make([]int, 0, maxSubjects)
	for i := range l.subjects.Overlapping(gridBox(place)) {
		if len(touched) == maxSubjects || l.hidden[i]+shareHidden(l.areas[i], place) > maxHidden {
			return false
		}
		touched = append(touched, i)
	}
	for _, i := range touched {
		l.hidden[i] += shareHidden(l.areas[i], place)
	}
	l.occupy(place)
	return true
}

func shareHidden(area, place image.Rectangle) float64 {
	// The head is in the middle half of the box's width, and the corners beside it are mostly background.
	head := image.Rect(area.Min.X+area.Dx()/4, area.Min.Y, area.Max.X-area.Dx()/4, area.Min.Y+area.Dy()/headPart)
	covered := pixelsIn(area.Intersect(place)) + (headWeight-1)*pixelsIn(head.Intersect(place))
	return float64(covered) / float64(pixelsIn(area))
}
