package main

import (
	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/shots"
)

func (c *call) shots(j *job) error {
	return forward(c, vidinfer.Shots(c.ctx, j.inputs, vidinfer.ShotOptions{}, j.Config), describeShot)
}

// describeShot gives the command's line, and the input's index, since JSON cannot hold every file's name.
func describeShot(shot *shots.Shot) (event, error) {
	return event{Kind: "result", Value: map[string]any{"input": shot.First.Input, "line": *shot}}, nil
}
