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
	// Flags are the keyword arguments, written as the command's flags.
	Flags []string `json:"flags"`
	// Paths are expanded as the command's arguments are. Inputs were expanded by an earlier call.
	Paths  [][]byte `json:"paths"`
	Inputs []input  `json:"inputs"`
	// Lent holds bytes and file objects. An empty entry in Paths marks the place of each.
	Lent []lent `json:"lent"`
	// Length and Flip describe the clip of the call "clip". The call "clips" has a request for each clip in Clips.
	Length int       `json:"length"`
	Flip   bool      `json:"flip"`
	Clips  []request `json:"clips"`
	Exact  bool      `json:"exact"`
	// The remaining fields are for the calls on an open video. Times are in nanoseconds.
	Video     int64           `json:"video"`
	Numbers   []int           `json:"numbers"`
	Times     []time.Duration `json:"times"`
	Tolerance time.Duration   `json:"tolerance"`
}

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

// job is a request that has been checked.
type job struct {
	request
	*options.Reading
	inputs []source.Input
	spec   convert.Spec
	search *motion.Config
	clips  []*job
	// staysOnCUDA is set if the caller named a CUDA device. With any other choice, tensors are given on the host.
	staysOnCUDA bool
}

func (r request) parse(lender *lender) (*job, error) {
	j := &job{request: r}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	if err := j.parseFlags(flags); err != nil {
		return nil, options.ErrorAsKeywords(flags, err)
	}
	j.expandPaths(lender)
	if err := j.CheckFrameRate(j.inputs); err != nil {
		return nil, options.ErrorAsKeywords(flags, err)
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

func (j *job) parseFlags(flags *pflag.FlagSet) error {
	flags.SetOutput(io.Discard)
	j.Reading = options.AddReading(flags, "")
	var tensor *options.Tensor
	if j.Call == "motion" {
		j.search = options.AddSearch(flags)
	} else {
		tensor = options.AddTensor(flags)
	}
	err := flags.Parse(j.Flags)
	if err != nil {
		return err
	}
	if tensor != nil {
		j.spec, err = tensor.Checked()
	} else {
		err = j.search.Validate()
	}
	if err != nil {
		return err
	}
	return j.Complete()
}

func (j *job) expandPaths(lender *lender) {
	loans := j.Lent
	for _, path := range j.Paths {
		if len(path) > 0 {
			j.inputs = append(j.inputs, j.Expand(string(path))...)
			continue
		}
		j.inputs = append(j.inputs, lender.inputOf(loans[0]))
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
