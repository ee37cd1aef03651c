package motion

import (
	"errors"
	"image"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Picture is a whole frame, or one field of a frame. The search reads the top 8 bits of the luma, as it was coded.
// In a Bayer mosaic, the green samples stand in for luma.
type Picture struct {
	Frame *interop.Frame
	// Field, if set, takes only that field's rows. The picture is then half as high, and vectors count field lines.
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

// fromFrame maps a rectangle of the upright frame into the picture. A field has half of the frame's rows, or half of
// its columns if the frame is transposed.
func (p Picture) fromFrame(r image.Rectangle) image.Rectangle {
	if p.Field == interop.Progressive {
		return r
	}
	if p.Frame.Orientation.Transpose {
		r.Min.X, r.Max.X = r.Min.X/2, max(r.Max.X/2, 1)
	} else {
		r.Min.Y, r.Max.Y = r.Min.Y/2, max(r.Max.Y/2, 1)
	}
	return r
}

func (p Picture) size() image.Point { return p.fromFrame(image.Rectangle{Max: p.Frame.Size()}).Max }

// macroblocksOfInterest returns the macroblocks that touch the frame's region of interest. There is always at least
// one, although taking a field can shrink the region to nothing.
func (p Picture) macroblocksOfInterest() image.Rectangle {
	region, size := p.fromFrame(p.Frame.Region()), p.size()
	left, top := min(region.Min.X, size.X-1), min(region.Min.Y, size.Y-1)
	right := min(max(region.Max.X, region.Min.X+1), size.X)
	bottom := min(max(region.Max.Y, region.Min.Y+1), size.Y)
	return image.Rect(left/16, top/16, compute.CeilDiv(right, 16), compute.CeilDiv(bottom, 16))
}

// extract tells a kernel how to make one prepared plane from a surface. It matches Extract in kernels/extract.cl byte
// for byte.
type extract struct {
	source [3]compute.Source
	// In each row, a component's first sample has the index lead, and the following samples are step apart.
	step, lead [3]int32
	// components is 1 for a plane that is copied, 3 for luma that is computed from RGB, and 0 for the chroma of a format
	// that has none.
	components int32
	// dropBits is the right shift that leaves a sample's top 8 bits. shiftX and shiftY are the log2 of its subsampling.
	dropBits, shiftX, shiftY int32
	// These are the frame's crop and orientation. height counts field lines if a field is read without stretch.
	left, top, width, height, transpose, flipX, flipY int32
	// field is the parity of the rows to read, or −1 for all rows. stretch interpolates the other field's rows.
	field, stretch int32
	// The destination is the plane at origin in the prepared picture of this index. rows includes the padding.
	picture, origin, pitch, rows int32
	// The plane has a sample for each scale × scale pixels.
	scale int32
	_     [3]int32
}

// extraction is an extract, together with the memory that holds each of its components.
type extraction struct {
	extract
	regions []compute.Region
}

// extraction describes how to prepare a picture's luma (plane 0), Cb (plane 1) or Cr (plane 2). index is the picture's
// place in the batch.
func (p Picture) extraction(plan *plan, index, plane int) extraction {
	frame := p.Frame
	layout, shown := planes.Layout(frame.Format), frame.Shown()
	e := extraction{extract: extract{
		dropBits:  int32(layout.Shift + layout.Depth - 8),
		left:      int32(shown.Min.X),
		top:       int32(shown.Min.Y),
		width:     int32(shown.Dx()),
		height:    int32(shown.Dy()),
		transpose: flag(frame.Orientation.Transpose),
		flipX:     flag(frame.Orientation.FlipX),
		flipY:     flag(frame.Orientation.FlipY),
		field:     -1,
		picture:   int32(index),
	}}
	switch {
	case p.Field != interop.Progressive:
		e.field = flag(p.Field == interop.BottomField)
		e.height /= 2
	case frame.FirstFieldOnly && frame.FirstField != interop.Progressive && e.height > 1:
		e.field = flag(frame.FirstField == interop.BottomField)
		e.stretch = 1
	}

	components := layout.Components
	if plane == 0 {
		e.origin, e.pitch, e.rows = plan.origin[0], plan.pitch[0], plan.paddedRows(0)
		e.scale = 1
		if !layout.RGB {
			components = components[:1]
		}
	} else {
		// Chroma is prepared as 4:2:0, so its planes have the size of the pyramid's level 1.
		e.origin, e.pitch, e.rows = plan.chroma[plane-1], plan.pitch[1], plan.paddedRows(1)
		e.scale = 2
		components = nil
		if !layout.RGB && len(layout.Components) == 3 {
			components = layout.Components[plane : plane+1]
		}
	}
	e.components = int32(len(components))
	for i, c := range components {
		region := planes.Region(&frame.Surface, c.Plane)
		if layout.Mosaic {
			region = planes.Green(&frame.Surface)
		}
		e.regions = append(e.regions, region)
		e.step[i], e.lead[i] = int32(c.Step), int32(c.Offset)
		e.shiftX, e.shiftY = int32(c.ShiftX), int32(c.ShiftY)
	}
	return e
}

// flag converts a bool to the int that a kernel takes.
func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
