package main

import (
	"encoding/json"
	"errors"
	"image"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/options"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// request is what Python asks for.
type request struct {
	Call string `json:"call"`
	// Flags are the command's.
	Flags []string `json:"flags"`
	// Paths are expanded as the command's arguments are, and Inputs have been already.
	Paths  [][]byte `json:"paths"`
	Inputs []input  `json:"inputs"`
	// Length and Flip are a clip's.
	Length int  `json:"length"`
	Flip   bool `json:"flip"`
}

// input can be sent to another process. Its times and region are its own or the flags', whichever hold.
type input struct {
	Path  []byte        `json:"path"`
	Name  []byte        `json:"name"`
	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	ROI   [4]int        `json:"roi"`
	Part  source.Part   `json:"part,omitzero"`
	// Error says why it cannot be read.
	Error string `json:"error,omitempty"`
}

func describeInput(in source.Input, config source.Config) input {
	config, err := config.For(in)
	described := input{Path: []byte(in.Path), Name: []byte(in.Source()), Start: config.Start, End: config.End, ROI: corners(config.ROI)}
	if err != nil {
		described.Error = err.Error()
	}
	return described
}

func corners(r image.Rectangle) [4]int { return [4]int{r.Min.X, r.Min.Y, r.Max.X, r.Max.Y} }

func (in input) resolve(selection source.Selection) source.Input {
	selection.Start, selection.End, selection.Part = in.Start, in.End, in.Part
	return source.Input{Path: string(in.Path), Name: string(in.Name), Selection: &selection, ROI: image.Rect(in.ROI[0], in.ROI[1], in.ROI[2], in.ROI[3])}
}

// job is a request that has been checked.
type job struct {
	request
	*options.Reading
	inputs []source.Input
	spec   convert.Spec
	search *motion.Config
	// staysOnCUDA is set where the device was named so. Any other gives host tensors.
	staysOnCUDA bool
}

func parseRequest(text []byte) (j *job, err error) {
	j = new(job)
	if err := json.Unmarshal(text, &j.request); err != nil {
		return nil, err
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	j.Reading = options.AddReading(flags, "")
	check := func() error { return j.search.Validate() }
	if j.Call == "motion" {
		j.search = options.AddSearch(flags)
	} else {
		tensor := options.AddTensor(flags)
		check = func() (err error) {
			j.spec, err = tensor.Checked()
			return err
		}
	}
	if err := flags.Parse(j.Flags); err != nil {
		return nil, err
	}
	if err := check(); err != nil {
		return nil, err
	}
	paths := make([]string, len(j.Paths))
	for i, path := range j.Paths {
		paths[i] = string(path)
	}
	if j.inputs, err = j.Reading.Inputs(paths); err != nil {
		return nil, err
	}
	for _, in := range j.request.Inputs {
		j.inputs = append(j.inputs, in.resolve(j.Config.Source.Selection))
	}
	if j.Call == "clip" && len(j.inputs) != 1 {
		return nil, errors.New("a clip is read from one file")
	}
	if strings.Contains(j.Config.Device, ",") {
		return nil, errors.New("a loop has one device: run one for each")
	}
	j.staysOnCUDA = strings.HasPrefix(j.Config.Device, "cuda")
	return j, nil
}
