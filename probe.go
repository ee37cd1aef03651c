package vidinfer

import (
	"cmp"
	"context"
	"image"
	"iter"
	"strings"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Description is what an input holds, from its headers and its first selected picture.
type Description struct {
	Source string
	source.Info
	// Size is the picture's size as shown. PixelAspect is a pixel's width over its height.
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

// Probe describes each input in turn. It decodes a picture of each, so the route is the route that frames really take.
// A live input is tried once. Errors are as in [Run].
func Probe(ctx context.Context, inputs []source.Input, config Config) iter.Seq2[*Description, error] {
	return func(yield func(*Description, error) bool) {
		config.Source.NoRetry = true
		firstDevice, _, _ := strings.Cut(config.Device, ",")
		core, err := config.openCore(inputs, firstDevice)
		if err != nil {
			yield(nil, err)
			return
		}
		defer core.Close()
		for index, in := range inputs {
			description, report := probe(ctx, core, index, in)
			if ctx.Err() != nil {
				yield(nil, context.Cause(ctx))
				return
			}
			if report.Status != Failed && !yield(description, nil) {
				return
			}
			if config.OnDone != nil {
				config.OnDone(report)
			}
			if report.Status == Failed && !yield(nil, &InputError{report.Source, report.Err}) {
				return
			}
		}
	}
}

func probe(ctx context.Context, core *job.Job, index int, in source.Input) (*Description, Report) {
	d := &Description{Source: in.Source()}
	core.OnOpen = func(_ int, info source.Info) { d.Info = info }
	reading := core.OpenInput(ctx, index, in)
	reading.Read(func(frame *interop.Frame) error {
		defer frame.Release()
		d.setPicture(frame)
		reading.Admitted(frame.Stamp)
		return schedule.ErrEnough
	})
	reading.End()
	report := reportOf(reading.Outcome())
	d.Route = report.Route
	return d, report
}

func (d *Description) setPicture(frame *interop.Frame) {
	d.Size, d.Format, d.Color = frame.Size(), frame.Format, frame.GuessColor()
	d.Orientation, d.FirstField, d.Timecode = frame.Orientation, frame.FirstField, frame.Timecode
	d.PixelAspect = cmp.Or(frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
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
