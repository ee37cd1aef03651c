package main

import (
	"github.com/vidinfer/vidinfer"
)

// clip returns the job's input as a clip. The clip carries the job's selection and region, since the sampler is shared
// with other jobs.
func (j *job) clip() (vidinfer.Clip, error) {
	in := j.inputs[0]
	config, err := j.Config.Source.For(in)
	if err != nil {
		return vidinfer.Clip{}, &vidinfer.InputError{Source: in.Source(), Err: err}
	}
	in.Selection, in.ROI = &config.Selection, config.ROI
	return vidinfer.Clip{Input: in, Length: j.Length, Flip: j.Flip, Choose: j.processor.Choose}, nil
}

// samplerAndClip prepares a call that has a single input.
func (j *job) samplerAndClip() (*vidinfer.Sampler, vidinfer.Clip, error) {
	sampler, err := samplerFor(j.Config)
	if err != nil {
		return nil, vidinfer.Clip{}, err
	}
	clip, err := j.clip()
	return sampler, clip, err
}

func (c *call) clip(j *job) error {
	sampler, clip, err := j.samplerAndClip()
	if err != nil {
		return err
	}
	batch, report, err := sampler.Read(c.ctx, clip, j.spec)
	if err != nil {
		return err
	}
	c.report(report)
	return c.emitBatch(j, batch)
}

// clips emits a result or a failure for each clip, in order.
func (c *call) clips(j *job) error {
	sampler, err := samplerFor(j.Config)
	if err != nil {
		return err
	}
	clips := make([]vidinfer.Clip, len(j.clips))
	for i, each := range j.clips {
		each.processor = j.processor
		if clips[i], err = each.clip(); err != nil {
			clips[i].Input = each.inputs[0] // reading the clip gives the same error, at the clip's place in the order
		}
	}
	for i, result := range sampler.ReadClips(c.ctx, clips, j.spec) {
		err := result.Err
		if err == nil {
			c.warn(result.Report)
			for row := range result.Batch.Rows {
				result.Batch.Rows[row].Input = i
			}
			err = c.emitBatch(j, result.Batch)
		}
		if err != nil {
			c.emit(failureOf(err))
		}
	}
	return nil
}

// emitBatch takes ownership of the batch.
func (c *call) emitBatch(j *job, batch *vidinfer.Batch) error {
	defer batch.Tensor.Release()
	e, err := j.tensors(batch)
	if err == nil {
		c.emit(e)
	}
	return err
}
