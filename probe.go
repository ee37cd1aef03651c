package vidinfer

import (
	"cmp"
	"context"
	"image"
	"iter"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Description is what an input holds, from its headers and its first selected picture.
type Description struct {
	Source string
	source.Info
	// Size is the picture's, as shown, and PixelAspect is the width of one of its pixels over the height.
	Size        image.Point
	PixelAspect float64
	Format      interop.Format
	// Color has its unknowns guessed, as conversion would.
	Color       interop.Color
	Orientation interop.Orientation
	FirstField  interop.Field
	Timecode    string
	Route       source.Route
}

// Probe describes each input in turn. It decodes a picture of each, so the route is the one that frames really take.
// A live input is tried once. Errors are as in [Tensors].
func Probe(ctx context.Context, inputs []source.Input, config Config) iter.Seq2[*Description, error] {
	return func(yield func(*Description, error) bool) {
		config.Source.NoRetry = true
		config.Device, _, _ = strings.Cut(config.Device, ",")
		j, err := newJob(inputs, config, nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer j.close()
		j.needs = needs{}
		for index, in := range inputs {
			d := &Description{Source: in.Source()}
			j.OnOpen = func(_ int, info source.Info) { d.Info = info }
			r := j.open(ctx, index, in)
			r.read(1, func(i item) error {
				defer i.Release()
				d.setPicture(i.frame)
				r.report.Frames++
				return nil
			})
			report := r.end(ctx)
			if ctx.Err() != nil {
				yield(nil, context.Cause(ctx))
				return
			}
			if d.Route = report.Route; report.Status != Failed && !yield(d, nil) {
				return
			}
			if !finish(j, []Report{report}, yield) {
				return
			}
		}
	}
}

func (d *Description) setPicture(frame *interop.Frame) {
	d.Size, d.Format, d.Color = frame.Size(), frame.Format, frame.GuessColor()
	d.Orientation, d.FirstField, d.Timecode = frame.Orientation, frame.FirstField, frame.Timecode
	if d.PixelAspect = cmp.Or(frame.PixelAspect, 1); frame.Orientation.Transpose {
		d.PixelAspect = 1 / d.PixelAspect
	}
}

// Rotation gives the orientation as a clockwise turn in degrees, and then a mirroring from left to right.
func (d *Description) Rotation() (degrees int, mirrored bool) {
	turn := d.Orientation
	if turn.Transpose {
		degrees = 90
	}
	if turn.FlipY {
		degrees += 180
	}
	return degrees, turn.Transpose != (turn.FlipX != turn.FlipY)
}
