package main

import (
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
)

func addMotionFlags(j *job, flags *pflag.FlagSet) (check func() error) {
	j.search = options.AddSearch(flags)
	return func() error { return j.search.Validate() }
}

func (c *call) motion(j *job) error {
	return forward(c, vidinfer.Motion(c.ctx, j.inputs, *j.search, j.Config), j.motion)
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
