package main

import (
	"image"
	"time"

	"github.com/vidinfer/vidinfer/source"
)

// input is a form of source.Input that can be sent to another process. Its times and region are the input's own, or
// else those of the flags.
type input struct {
	Path  []byte        `json:"path"`
	Name  []byte        `json:"name"`
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	ROI   [4]int        `json:"roi"`
	Part  source.Part   `json:"part,omitzero"`
	// Error says why the input cannot be read.
	Error string `json:"error,omitempty"`
}

func describeInput(in source.Input, config source.Config) input {
	config, err := config.For(in)
	described := input{
		Path: []byte(in.Path), Name: []byte(in.Source()), Start: config.Start, End: config.End, ROI: corners(config.ROI),
	}
	if err != nil {
		described.Error = asKeywords(err.Error())
	}
	return described
}

func corners(r image.Rectangle) [4]int { return [4]int{r.Min.X, r.Min.Y, r.Max.X, r.Max.Y} }

func (in input) resolve(selection source.Selection) source.Input {
	selection.Start, selection.End, selection.Part = in.Start, in.End, in.Part
	roi := image.Rect(in.ROI[0], in.ROI[1], in.ROI[2], in.ROI[3])
	return source.Input{Path: string(in.Path), Name: string(in.Name), Selection: &selection, ROI: roi}
}

func (j *job) expandPaths() {
	loans := j.Lent
	for _, path := range j.Paths {
		if len(path) > 0 {
			j.inputs = append(j.inputs, j.Expand(string(path))...)
			continue
		}
		j.inputs = append(j.inputs, j.lender.inputOf(loans[0]))
		loans = loans[1:]
	}
}

// describeInputs lists the job's own inputs, and then the input of each of its clips.
func (j *job) describeInputs() []input {
	described := make([]input, 0, len(j.inputs)+len(j.clips))
	for _, in := range j.inputs {
		described = append(described, describeInput(in, j.Config.Source))
	}
	for _, clip := range j.clips {
		described = append(described, describeInput(clip.inputs[0], clip.Config.Source))
	}
	return described
}
