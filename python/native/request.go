package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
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
	// Infer holds what the call "infer" takes beside its flags.
	Infer inferRequest `json:"infer"`
	// Dataset holds the arguments of the calls in dataset.go.
	Dataset json.RawMessage `json:"dataset"`
	// The remaining fields are for the calls on an open video. Times are in nanoseconds.
	Video     int64           `json:"video"`
	Numbers   []int           `json:"numbers"`
	Times     []time.Duration `json:"times"`
	Tolerance time.Duration   `json:"tolerance"`
}

// job is a request that has been checked.
type job struct {
	request
	*options.Reading
	operation operation
	lender    *lender
	inputs    []source.Input
	processor vidinfer.Processor
	spec      convert.Spec
	search    *motion.Config
	inference *inference
	clips     []*job
	listing   *listing
	// staysOnCUDA is set if the caller named a CUDA device. With any other choice, tensors are given on the host.
	staysOnCUDA bool
}

func (r request) parse(lender *lender) (*job, error) {
	j := &job{request: r, operation: operations[r.Call], lender: lender}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	if err := j.parseFlags(flags); err != nil {
		return nil, options.ErrorAsKeywords(flags, err)
	}
	j.expandPaths()
	if err := j.CheckFrameRate(j.inputs); err != nil {
		return nil, options.ErrorAsKeywords(flags, err)
	}
	for _, in := range j.request.Inputs {
		j.inputs = append(j.inputs, in.resolve(j.Config.Source.Selection))
	}
	if j.operation.unlessOneInput != "" && len(j.inputs) != 1 {
		return nil, errors.New(j.operation.unlessOneInput)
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
	j.Reading = options.AddReading(flags, j.operation.fields)
	check := j.operation.addFlags(j, flags)
	if err := flags.Parse(j.Flags); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	return j.Complete()
}
