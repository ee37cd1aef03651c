package motion

import (
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Picture is a frame's picture, or one of its fields. Its luma is searched as coded, by its top 8 bits. A mosaic's is its green.
type Picture struct {
	Frame *interop.Frame
	// Field, if set, takes only that field's rows, so that the picture is half as high and vectors count field lines.
	Field interop.Field
}

func (p Picture) validate() error {
	if p.Frame == nil {
		return errors.New("a frame is nil")
	}
	if err := choice.Check("field", p.Field, interop.TopField, interop.BottomField); err != nil {
		return err
	}
	if p.Field != interop.Progressive && p.Frame.Shown().Dy() < 2 {
		return errors.New("a picture of one row has no fields")
	}
	return p.Frame.Validate()
}

// halved takes a rectangle of the frame's picture to this one.
func (p Picture) halved(r image.Rectangle) image.Rectangle {
	switch {
	case p.Field == interop.Progressive:
	case p.Frame.Orientation.Transpose:
		r.Min.X, r.Max.X = r.Min.X/2, max(r.Max.X/2, 1)
	default:
		r.Min.Y, r.Max.Y = r.Min.Y/2, max(r.Max.Y/2, 1)
	}
	return r
}

func (p Picture) size() image.Point { return p.halved(image.Rectangle{Max: p.Frame.Size()}).Max }

// extract tells a kernel how to make one plane from a surface. It matches kernels/extract.cl byte for byte.
type extract struct {
	source [3]compute.Source
	// A component's samples are step apart, from lead on.
	step, lead [3]int32
	// components is 1, or 3 to make luma from RGB, or 0 for the chroma of what has none.
	components, dropBits, shiftX, shiftY int32
	// The crop's height counts field lines where a field is taken as it is.
	left, top, width, height, transpose, flipX, flipY int32
	// field is the parity of the rows to read, or −1. With stretch, the others are filled in.
	field, stretch int32
	// The plane has a sample for each scale × scale pixels.
	picture, origin, pitch, rows, scale int32
	_                                   [3]int32
}

// extraction is an extract, with the surface's rows that each of its components lies in.
type extraction struct {
	extract
	regions []compute.Region
}

// extraction describes a picture's luma for plane 0, and its Cb and Cr for planes 1 and 2.
func (p Picture) extraction(plan *plan, index, plane int) extraction {
	frame, flag := p.Frame, map[bool]int32{true: 1}
	layout, shown, turn := planes.Layout(frame.Format), frame.Shown(), frame.Orientation
	e := extraction{extract: extract{
		dropBits: int32(layout.Shift + layout.Depth - 8),
		left:     int32(shown.Min.X), top: int32(shown.Min.Y), width: int32(shown.Dx()), height: int32(shown.Dy()),
		transpose: flag[turn.Transpose], flipX: flag[turn.FlipX], flipY: flag[turn.FlipY], field: -1,
		picture: int32(index), origin: plan.origin[0], pitch: plan.pitch[0], rows: plan.paddedRows(0), scale: 1,
	}}
	if p.Field != interop.Progressive {
		e.field, e.height = flag[p.Field == interop.BottomField], e.height/2
	} else if frame.FirstFieldOnly && frame.FirstField != interop.Progressive && e.height > 1 {
		e.field, e.stretch = flag[frame.FirstField == interop.BottomField], 1
	}

	components := layout.Components
	switch {
	case plane > 0:
		e.origin, e.pitch, e.rows, e.scale = plan.chroma[plane-1], plan.pitch[1], plan.paddedRows(1), 2
		if components = nil; !layout.RGB && len(layout.Components) == 3 {
			components = layout.Components[plane : plane+1]
		}
	case !layout.RGB:
		components = components[:1]
	}
	for i, c := range components {
		e.regions = append(e.regions, planes.Region(&frame.Surface, c.Plane))
		if layout.Mosaic {
			e.regions[i] = planes.Green(&frame.Surface)
		}
		e.step[i], e.lead[i], e.shiftX, e.shiftY = int32(c.Step), int32(c.Offset), int32(c.ShiftX), int32(c.ShiftY)
		e.components++
	}
	return e
}

// Vector is a displacement in quarter pixels.
type Vector struct{ X, Y int16 }

// Request is one picture to predict from others of the same size. Only the macroblocks that touch the current
// frame's region of interest are searched; the rest get zeros.
type Request struct {
	Current Picture
	// Forward references are usually earlier pictures, nearest first, and Backward ones later. All the requests of a
	// call have the same numbers of them.
	Forward, Backward []Picture
	// Predictors, if set, holds from 1 to 8 vectors for each macroblock, in raster order. Each is cut to whole pixels
	// and centres a search, and vectors are costed from the first. The default is one of zero.
	Predictors []Vector
}

// batch is a call's requests, with each picture listed once.
type batch struct {
	*plan
	// The first referenced pictures serve as references, and only those need half-pixel planes.
	pictures   []Picture
	referenced int
	pairs      []pair
	// given holds the caller's predictors or skip checks.
	given []int16
}

func newBatch(config Config, requests []Request, withChroma bool) (*batch, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if len(requests) == 0 || len(requests) > MaxRequests {
		return nil, fmt.Errorf("%d requests: want 1 to %d", len(requests), MaxRequests)
	}
	b, places := new(batch), map[Picture]int32{}
	place := func(picture Picture) int32 {
		if _, listed := places[picture]; !listed {
			places[picture], b.pictures = int32(len(b.pictures)), append(b.pictures, picture)
		}
		return places[picture]
	}
	for _, r := range requests {
		for _, picture := range slices.Concat(r.Forward, r.Backward) {
			place(picture)
		}
	}
	b.referenced = len(b.pictures)
	for i, r := range requests {
		all := slices.Concat([]Picture{r.Current}, r.Forward, r.Backward)
		if len(all) > 1+MaxReferences || len(r.Forward) != len(requests[0].Forward) || len(r.Backward) != len(requests[0].Backward) {
			return nil, fmt.Errorf("request %d: want as many references as the first has, and %d at most", i, MaxReferences)
		}
		var indices [1 + MaxReferences]int32
		for k, picture := range all {
			if err := picture.validate(); err != nil {
				return nil, fmt.Errorf("request %d: %w", i, err)
			}
			if size, first := picture.size(), requests[0].Current.size(); size != first {
				return nil, fmt.Errorf("request %d: a picture of %dx%d among those of %dx%d", i, size.X, size.Y, first.X, first.Y)
			}
			indices[k] = place(picture)
		}
		region, size := r.Current.halved(r.Current.Frame.Region()), r.Current.size()
		b.pairs = append(b.pairs, pair{
			current: indices[0], references: [MaxReferences]int32(indices[1:]),
			left: int32(min(region.Min.X, size.X-1) / 16), top: int32(min(region.Min.Y, size.Y-1) / 16),
			right: int32((min(max(region.Max.X, region.Min.X+1), size.X) + 15) / 16), bottom: int32((min(max(region.Max.Y, region.Min.Y+1), size.Y) + 15) / 16),
		})
	}
	b.plan = newPlan(config, requests[0].Current.size(), withChroma)
	b.forward = int32(len(requests[0].Forward))
	b.references = b.forward + int32(len(requests[0].Backward))
	return b, nil
}

func (b *batch) extractions() (all []extraction) {
	for index, picture := range b.pictures {
		all = append(all, picture.extraction(b.plan, index, 0))
		if b.chroma[0] != 0 {
			all = append(all, picture.extraction(b.plan, index, 1), picture.extraction(b.plan, index, 2))
		}
	}
	return all
}
