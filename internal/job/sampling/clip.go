// Package sampling chooses random clips, makes clips of decoded frames, and converts many clips in one launch.
package sampling

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"reflect"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// ErrNoFrame is returned for a clip without frames.
var ErrNoFrame = fmt.Errorf("%w: it holds no frame", source.ErrSelection)

// HasOwnOrder reports whether a selection gives a clip its own order of frames.
func HasOwnOrder(s source.Selection) bool { return s.Frames != nil || s.Times != nil }

// Limited puts a clip's length into its selection, so that nothing past the clip's last frame is planned. With a
// rate, the length also fixes the time that the clip spans, so the frames of a slower video are repeated.
func Limited(selection source.Selection, length int) source.Selection {
	if !HasOwnOrder(selection) && length > 0 && selection.Part == (source.Part{}) {
		selection.Limit = min(cmp.Or(selection.Limit, length), length)
		selection.Repeat = selection.Repeat || selection.FPS > 0
	}
	return selection
}

// Arrange returns a clip's rows. selected holds the frames that the selection has given, in ascending order. If length
// is not 0, the rows are cut to it, or the last row is repeated.
func Arrange[T any](selected []T, numberOf func(T) int, selection source.Selection, length int) (rows []T, _ error) {
	for _, number := range selection.Frames {
		at, found := slices.BinarySearchFunc(selected, number, func(f T, n int) int { return numberOf(f) - n })
		if !found && selection.Repeat && len(selected) > 0 {
			at, found = max(at-1, 0), true
		}
		if !found {
			return nil, fmt.Errorf("%w: frame %d is outside it, or does not decode", source.ErrSelection, number)
		}
		rows = append(rows, selected[at])
	}
	if len(selected) < len(selection.Times) {
		return nil, fmt.Errorf("%w: the frame at one of its times does not decode", source.ErrSelection)
	}
	ascending := slices.Sorted(slices.Values(selection.Times))
	for _, at := range selection.Times {
		place, _ := slices.BinarySearch(ascending, at)
		rows = append(rows, selected[place])
	}
	if !HasOwnOrder(selection) {
		rows = slices.Clone(selected)
	}
	if len(rows) == 0 {
		return nil, ErrNoFrame
	}
	for len(rows) < length {
		rows = append(rows, rows[len(rows)-1])
	}
	return rows[:cmp.Or(length, len(rows))], nil
}

// View returns a view of the frame's region, which is mirrored from left to right if flip is set.
func View(frame *interop.Frame, flip bool) *interop.Frame {
	if !flip {
		return frame.View(frame.Region())
	}
	view := frame.View(Mirror(frame.Region(), frame))
	view.Orientation.FlipX = !view.Orientation.FlipX
	return view
}

// Mirror returns where a rectangle lies once the frame's picture is mirrored from left to right.
func Mirror(r image.Rectangle, frame *interop.Frame) image.Rectangle {
	width := frame.Size().X
	r.Min.X, r.Max.X = width-r.Max.X, width-r.Min.X
	return r
}

// GroupByVideo returns, for each distinct video among the inputs, the indexes at which it occurs.
func GroupByVideo(inputs []source.Input) (groups [][]int) {
	type identity struct {
		path, name string
		reader     io.Reader
		readerAt   io.ReaderAt
		size       int64
	}
	groupOf := map[identity]int{}
	for index, in := range inputs {
		id := identity{in.Path, in.Name, in.Reader, in.ReaderAt, in.Size}
		if in.OwnFrames != nil || !reflect.ValueOf(id).Comparable() {
			groups = append(groups, []int{index})
			continue
		}
		group, isKnown := groupOf[id]
		if !isKnown {
			group = len(groups)
			groupOf[id] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], index)
	}
	return groups
}
