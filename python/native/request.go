package main

import (
	"errors"
	"fmt"
	"image"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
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
	// Lent holds bytes and file objects. Each has its place among the paths, as an empty one.
	Lent []lent `json:"lent"`
	// Length and Flip are a clip's, and Clips are the requests of many.
	Length int       `json:"length"`
	Flip   bool      `json:"flip"`
	Clips  []request `json:"clips"`
	Exact  bool      `json:"exact"`
	// These are for the calls on an open video. Times are in nanoseconds.
	Video     int64           `json:"video"`
	Numbers   []int           `json:"numbers"`
	Times     []time.Duration `json:"times"`
	Tolerance time.Duration   `json:"tolerance"`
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
	clips  []*job
	// staysOnCUDA is set where the device was named so. Any other gives host tensors.
	staysOnCUDA bool
}

func (r request) parse(lender *lender) (j *job, err error) {
	j = &job{request: r}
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
	if err := j.expandPaths(lender); err != nil {
		return nil, err
	}
	for _, in := range j.request.Inputs {
		j.inputs = append(j.inputs, in.resolve(j.Config.Source.Selection))
	}
	if j.Call == "clip" && len(j.inputs) != 1 {
		return nil, errors.New("a clip is read from one file")
	}
	if j.Call == "open" && len(j.inputs) != 1 {
		return nil, errors.New("a video is opened from one file")
	}
	for place, clip := range j.Clips {
		parsed, err := clip.parse(lender)
		if err != nil {
			return nil, fmt.Errorf("clip %d: %w", place, err)
		}
		j.clips = append(j.clips, parsed)
	}
	if strings.Contains(j.Config.Device, ",") {
		return nil, errors.New("a loop has one device: run one for each")
	}
	j.staysOnCUDA = strings.HasPrefix(j.Config.Device, "cuda")
	return j, nil
}

func (j *job) expandPaths(lender *lender) error {
	if err := j.Complete(); err != nil {
		return err
	}
	loans := j.Lent
	for _, path := range j.Paths {
		if len(path) > 0 {
			j.inputs = append(j.inputs, j.Expand(string(path))...)
			continue
		}
		j.inputs, loans = append(j.inputs, lender.inputOf(loans[0])), loans[1:]
	}
	return j.CheckFrameRate(j.inputs)
}
