package main

import (
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/stages/motion"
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
		rows.addScene(pair.Scene)
	}
	return j.batchOf(rows, batch.Result.Forward, batch.Result.Costs)
}

func (c columns) addScene(scene motion.Scene) {
	c.add("activity", scene.Activity)
	c.add("cuts", scene.Cut)
	c.add("cut_scores", scene.CutScore)
	// The camera's motion means nothing across a cut.
	var shift, rotation, zoom any
	if !scene.Cut {
		shift, rotation, zoom = scene.Shift, scene.Rotation, scene.Zoom
	}
	c.add("shifts", shift)
	c.add("rotations", rotation)
	c.add("zooms", zoom)
	regions := make([][2]any, len(scene.Regions))
	for i, region := range scene.Regions {
		regions[i] = [2]any{corners(region.Box), region.Velocity}
	}
	c.add("regions", regions)
}
