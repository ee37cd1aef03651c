package main

import (
	"cmp"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
)

// columns describes a batch's rows. It has a list for each field, with an item for each row.
type columns map[string][]any

func (c columns) add(name string, value any) { c[name] = append(c[name], value) }

func (c columns) addStamp(stamp interop.Stamp) {
	c.add("inputs", stamp.Input)
	c.add("frames", stamp.Number)
	c.add("times", float64(stamp.Time)/1e9)
	c.add("dropped", stamp.Dropped)
	c.add("gaps", stamp.Gap)
}

func (j *job) batchOf(rows columns, tensors ...*interop.Tensor) (event, error) {
	e := event{Kind: "result", Value: rows}
	for _, inner := range tensors {
		t, err := share(inner, j.staysOnCUDA)
		if err != nil {
			e.release()
			return event{}, err
		}
		e.Tensors = append(e.Tensors, t)
	}
	return e, nil
}

func (j *job) tensors(batch *vidinfer.Batch) (event, error) {
	rows := columns{}
	for _, row := range batch.Rows {
		rows.addStamp(row.Stamp)
		rows.add("picture_boxes", corners(row.Geometry.Picture))
		rows.add("tensor_boxes", corners(row.Geometry.Tensor))
	}
	return j.batchOf(rows, batch.Tensor)
}

func (j *job) motion(batch *vidinfer.MotionBatch) (event, error) {
	rows := columns{}
	for _, pair := range batch.Pairs {
		rows.addStamp(pair.Current.Stamp)
		rows.add("activity", pair.Scene.Activity)
		rows.add("cuts", pair.Scene.Cut)
	}
	return j.batchOf(rows, batch.Result.Forward, batch.Result.Costs)
}

func describe(d *vidinfer.Description) (event, error) { return descriptionOf(d), nil }

// descriptionOf gives the fields of Python's Info.
func descriptionOf(d *vidinfer.Description) event {
	rotation, mirrored := d.Rotation()
	return event{Kind: "result", Value: map[string]any{
		"width": d.Size.X, "height": d.Size.Y, "pixel_aspect": d.PixelAspect, "codec": d.Codec, "frame_rate": d.FrameRate,
		"duration": d.Duration.Seconds(), "frame_count": d.Frames, "live": d.Live, "exact": d.Exact,
		"container": d.Container, "profile": d.Profile, "pixel_format": cmp.Or(d.PixelFormat, string(d.Format)),
		"bit_rate": d.BitRate, "rotation": rotation, "mirrored": mirrored,
		"color_matrix": d.Color.Matrix, "color_range": d.Color.Range,
		"color_transfer": d.Color.Transfer, "color_primaries": d.Color.Primaries,
		"route": asKeywords(strings.Join(append([]string{d.Route.String()}, d.Route.Reasons...), "; ")),
	}}
}
