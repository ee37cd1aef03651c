package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
)

func addTensorFlags(j *job, flags *pflag.FlagSet) (check func() error) {
	processor := options.AddProcessor(flags)
	return func() (err error) {
		if err := processor.Check(); err != nil {
			return err
		}
		// A call that is stopped does not wait for its flags, and a download of a few small configs may as well finish.
		j.processor, err = processor.Load(context.Background())
		j.spec = j.processor.Spec
		return err
	}
}

func (c *call) tensors(j *job) error {
	return forward(c, vidinfer.Process(c.ctx, j.inputs, j.processor, j.Config), j.tensors)
}

// takesClips tells whether the call "tensors" would give one batch for each input.
func (c *call) takesClips(j *job) error {
	c.emit(event{Kind: "result", Value: j.processor.TakesClips()})
	return nil
}

func (j *job) tensors(batch *vidinfer.Batch) (event, error) {
	rows := columns{}
	for _, row := range batch.Rows {
		rows.addStamp(row.Stamp)
		rows.add("picture_boxes", corners(row.Geometry.Picture))
		rows.add("tensor_boxes", corners(row.Geometry.Tensor))
	}
	if grid := batch.Grid; grid != nil {
		rows["grid"] = []any{grid.Size[0], grid.Size[1], grid.Size[2]}
		rows.add("seconds_per_grid", grid.Step.Seconds())
		for _, at := range grid.Times {
			rows.add("grid_times", at.Seconds())
		}
	}
	return j.batchOf(rows, batch.Tensor)
}
