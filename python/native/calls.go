package main

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// serve first tells of the inputs, which is all that the call "inputs" does.
func (c *call) serve(asked request) error {
	if asked.Video != 0 {
		return c.useVideo(asked)
	}
	lender := newLender(c)
	var (
		j      *job
		err    error
		parsed = make(chan struct{})
	)
	go func() { // reading a list or a folder cannot be interrupted
		defer close(parsed)
		j, err = asked.parse(lender)
	}()
	select {
	case <-parsed:
	case <-c.ctx.Done():
		return nil
	}
	if err != nil {
		return wrongCall{err}
	}
	described := make([]input, len(j.inputs))
	for i, in := range j.inputs {
		described[i] = describeInput(in, j.Config.Source)
	}
	for _, clip := range j.clips {
		described = append(described, describeInput(clip.inputs[0], clip.Config.Source))
	}
	if j.Call == "probe" {
		j.Config.Device, j.Config.Source.Decoder, j.Config.Source.Threads = string(interop.Go), source.Software, 1
		j.Config.Source.Exact = j.Exact
	}
	if j.Call != "inputs" {
		if j.Config.OwnDevice, err = deviceNamed(j.Config.Device); err != nil {
			return err
		}
	}
	c.emit(event{Kind: "inputs", Value: described})
	j.Config.OnDone = c.tell
	switch j.Call {
	case "tensors":
		return forward(c, vidinfer.Tensors(c.ctx, j.inputs, j.spec, j.Config), j.tensors)
	case "motion":
		return forward(c, vidinfer.Motion(c.ctx, j.inputs, *j.search, j.Config), j.motion)
	case "probe":
		j.Config.OnDone = nil
		return forward(c, vidinfer.Probe(c.ctx, j.inputs, j.Config), describe)
	case "clip":
		return c.clip(j)
	case "clips":
		return c.clips(j)
	case "open":
		return c.openVideo(j, lender)
	}
	return nil
}

// forward emits each result. The failure of one input ends nothing.
func forward[T any](c *call, results iter.Seq2[*T, error], convert func(*T) (event, error)) error {
	for result, err := range results {
		var e event
		if err != nil {
			e = failureOf(err)
		} else if e, err = convert(result); err != nil {
			return err
		}
		if !c.emit(e) {
			break
		}
	}
	return nil
}

// tell gives an input's route, and what the command would warn of.
func (c *call) tell(r vidinfer.Report) {
	if r.Status == vidinfer.Failed {
		return
	}
	c.warn(r)
	c.emit(event{Kind: "route", Message: r.Route.String()})
}

func (c *call) warn(r vidinfer.Report) {
	warnings := r.Warnings
	if r.Status == vidinfer.Damaged {
		warnings = append(warnings, r.Err.Error())
	}
	if reasons := r.Route.Reasons; r.Route.Fallback {
		warnings = append(warnings, fmt.Sprintf("decoded in software (%s)", reasons[len(reasons)-1]))
	}
	for _, warning := range warnings {
		c.emit(event{Kind: "warning", Message: r.Source + ": " + warning})
	}
}

// columns holds a batch's rows, a list for each field.
type columns map[string][]any

func (c columns) add(stamp interop.Stamp, own map[string]any) {
	own["inputs"], own["frames"], own["times"], own["dropped"], own["gaps"] = stamp.Input, stamp.Number, float64(stamp.Time)/1e9, stamp.Dropped, stamp.Gap
	for name, value := range own {
		c[name] = append(c[name], value)
	}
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
		rows.add(row.Stamp, map[string]any{"picture_boxes": corners(row.Geometry.Picture), "tensor_boxes": corners(row.Geometry.Tensor)})
	}
	return j.batchOf(rows, batch.Tensor)
}

func (j *job) motion(batch *vidinfer.MotionBatch) (event, error) {
	rows := columns{}
	for _, pair := range batch.Pairs {
		rows.add(pair.Current.Stamp, map[string]any{"activity": pair.Scene.Activity, "cuts": pair.Scene.Cut})
	}
	return j.batchOf(rows, batch.Result.Forward, batch.Result.Costs)
}

func describe(d *vidinfer.Description) (event, error) { return descriptionOf(d), nil }

func descriptionOf(d *vidinfer.Description) event {
	rotation, mirrored := d.Rotation()
	return event{Kind: "result", Value: map[string]any{
		"width": d.Size.X, "height": d.Size.Y, "pixel_aspect": d.PixelAspect, "codec": d.Codec, "frame_rate": d.FrameRate,
		"duration": d.Duration.Seconds(), "frame_count": d.Frames, "live": d.Live, "exact": d.Exact,
		"container": d.Container, "profile": d.Profile, "pixel_format": cmp.Or(d.PixelFormat, string(d.Format)),
		"bit_rate": d.BitRate, "rotation": rotation, "mirrored": mirrored,
		"color_matrix": d.Color.Matrix, "color_range": d.Color.Range, "color_transfer": d.Color.Transfer, "color_primaries": d.Color.Primaries,
		"route": strings.Join(append([]string{d.Route.String()}, d.Route.Reasons...), "; "),
	}}
}
