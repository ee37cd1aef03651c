package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

// operation is one kind of request.
type operation struct {
	// addFlags adds the flags that the call takes beside those of reading. It returns their check, which runs once they
	// have been parsed.
	addFlags func(j *job, flags *pflag.FlagSet) (check func() error)
	// unlessOneInput, if set, is the error for a request that has more or fewer inputs than one.
	unlessOneInput string
	// fields is the call's default for interlaced video.
	fields source.Fields
	// prepare runs before the first event, so Python raises its error from the call itself and not from the loop.
	prepare func(c *call, j *job) error
	run     func(c *call, j *job) error
}

// operations has each call by the name that Python gives it. The calls on an open video are in useVideo.
var operations = map[string]operation{
	"inputs":       {addFlags: addTensorFlags, prepare: doNothing, run: doNothing},
	"probe":        {addFlags: addTensorFlags, prepare: prepareProbe, run: (*call).probe},
	"tensors":      {addFlags: addTensorFlags, prepare: openDevice, run: (*call).tensors},
	"motion":       {addFlags: addMotionFlags, prepare: openDevice, run: (*call).motion},
	"clips":        {addFlags: addTensorFlags, prepare: openDevice, run: (*call).clips},
	"takes clips":  {addFlags: addTensorFlags, prepare: doNothing, run: (*call).takesClips},
	"dataset":      {addFlags: addDatasetFlags, prepare: doNothing, run: (*call).dataset},
	"random clips": {addFlags: addTensorFlags, prepare: openDevice, run: (*call).randomClips},
	"infer":        {addFlags: addInferFlags, prepare: openModels, run: (*call).infer, fields: source.Weave},
	"shots":        {addFlags: addNoFlags, prepare: openDevice, run: (*call).shots, fields: source.FirstField},
	"clip": {
		addFlags: addTensorFlags, prepare: openDevice, run: (*call).clip, unlessOneInput: "a clip is read from one file",
	},
	"open": {
		addFlags: addTensorFlags, prepare: openDevice, unlessOneInput: "a video is opened from one file",
		run: func(c *call, j *job) error { return c.openVideo(j, j.lender) },
	},
}

func addNoFlags(*job, *pflag.FlagSet) (check func() error) { return func() error { return nil } }

func doNothing(*call, *job) error { return nil }

func openDevice(_ *call, j *job) (err error) {
	j.Config.OwnDevice, err = deviceNamed(j.Config.Device)
	return err
}

// serve runs a request. Its first event lists the inputs, which is all that the call "inputs" does.
func (c *call) serve(asked request) error {
	if asked.Video != 0 {
		return c.useVideo(asked)
	}
	j, err := c.parse(asked, newLender(c))
	if err != nil {
		return err
	}
	if err := j.operation.prepare(c, j); err != nil {
		return err
	}
	c.emit(event{Kind: "inputs", Value: j.describeInputs()})
	j.Config.OnDone = c.report
	return j.operation.run(c, j)
}

// parse returns as soon as the call is stopped, although the reading of a list or a folder cannot be interrupted.
func (c *call) parse(asked request, lender *lender) (*job, error) {
	var (
		j      *job
		err    error
		parsed = make(chan struct{})
	)
	go func() {
		defer close(parsed)
		j, err = asked.parse(lender)
	}()
	select {
	case <-parsed:
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
	if err != nil {
		return nil, usageError{err}
	}
	return j, nil
}

// forward emits each result. The failure of one input is an event too, and the other inputs go on.
func forward[T any](c *call, results iter.Seq2[*T, error], convert func(*T) (event, error)) error {
	for result, err := range results {
		var e event
		if err != nil {
			e = failureOf(err)
		} else if e, err = convert(result); err != nil {
			return err
		}
		if !c.emit(e) {
			break
		}
	}
	return nil
}

// report emits a finished input's warnings, which are the same as the command's, and then its route.
func (c *call) report(r vidinfer.Report) {
	if r.Status == vidinfer.Failed {
		return
	}
	c.warn(r)
	c.emit(event{Kind: "route", Message: r.Route.String()})
}

func (c *call) warn(r vidinfer.Report) {
	warnings := r.Warnings
	if r.Status == vidinfer.Damaged {
		warnings = append(warnings, r.Err.Error())
	}
	if reasons := r.Route.Reasons; r.Route.Fallback {
		warnings = append(warnings, fmt.Sprintf("decoded in software (%s)", reasons[len(reasons)-1]))
	}
	for _, warning := range warnings {
		c.emit(event{Kind: "warning", Message: r.Source + ": " + warning})
	}
}
