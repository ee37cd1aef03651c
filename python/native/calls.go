package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// serve runs a request. Its first event lists the inputs, which is all that the call "inputs" does.
func (c *call) serve(asked request) error {
	if asked.Video != 0 {
		return c.useVideo(asked)
	}
	lender := newLender(c)
	j, err := c.parse(asked, lender)
	if err != nil {
		return err
	}
	described := j.describeInputs()
	if j.Call == "probe" {
		// A probe opens no GPU, and decodes only the first picture.
		j.Config.Device = string(interop.Go)
		j.Config.Source.Decoder = source.Software
		j.Config.Source.Threads = 1
		j.Config.Source.Exact = j.Exact
	}
	if j.Call != "inputs" {
		if j.Config.OwnDevice, err = deviceNamed(j.Config.Device); err != nil {
			return err
		}
	}
	c.emit(event{Kind: "inputs", Value: described})
	j.Config.OnDone = c.report
	switch j.Call {
	case "tensors":
		return forward(c, vidinfer.Tensors(c.ctx, j.inputs, j.spec, j.Config), j.tensors)
	case "motion":
		return forward(c, vidinfer.Motion(c.ctx, j.inputs, *j.search, j.Config), j.motion)
	case "probe":
		j.Config.OnDone = nil
		return forward(c, vidinfer.Probe(c.ctx, j.inputs, j.Config), describe)
	case "clip":
		return c.clip(j)
	case "clips":
		return c.clips(j)
	case "open":
		return c.openVideo(j, lender)
	}
	return nil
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
