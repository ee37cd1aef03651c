package vidinfer

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

const (
	// The default batch is autoBatch frames, or fewer where those would pass the device's bytes. A GPU needs much
	// work to fill it. A CPU gains nothing by that, and loses its cache.
	autoBatch                    = 32
	gpuBatchBytes, cpuBatchBytes = 256 << 20, 4 << 20
	autoBatchDeadline            = 100 * time.Millisecond
)

// Batch is a tensor with a row for each of some frames.
type Batch struct {
	// Tensor is complete, and is on the device. It is released when the loop's body ends, unless it is retained.
	Tensor *interop.Tensor
	// Rows describes each row. Inputs may interleave, each in its own order.
	Rows []Row
}

// Row says which frame a row of a tensor holds, and where in it the picture lies.
type Row struct {
	interop.Stamp
	Geometry convert.Geometry
}

// Tensors decodes the inputs and yields their selected frames as tensors. If the spec has no size, each input has
// that of its first picture.
//
// An input's failure is yielded as an [*InputError], and the others go on. Any other error is the last thing
// yielded. However the loop ends, nothing is left running.
func Tensors(ctx context.Context, inputs []source.Input, spec convert.Spec, config Config) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		if err := spec.Validate(); err != nil {
			yield(nil, err)
			return
		}
		j, err := newJob(inputs, config)
		if err != nil {
			yield(nil, err)
			return
		}
		defer j.close()
		stream, err := j.tensors(spec)
		if err != nil {
			yield(nil, err)
			return
		}
		for c, err := range stream.All(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !c.lend(yield) || !finish(j, c.reports, yield) {
				return
			}
		}
	}
}

// converted is a batch, if there were frames, and the reports of the inputs that ended with it.
type converted struct {
	batch   Batch
	reports []Report
}

func (c converted) Release() {
	if c.batch.Tensor != nil {
		c.batch.Tensor.Release()
	}
}

func (c converted) lend(yield func(*Batch, error) bool) bool {
	defer c.Release()
	return c.batch.Tensor == nil || yield(new(c.batch), nil)
}

// lookahead is how many frames may wait for a batch. Hardware decoders must never stand idle; software ones share
// their cores with the kernels, and would only fill memory.
func (j *job) lookahead() int {
	if j.device.IsCPU() {
		return 0
	}
	return autoBatch
}

func (j *job) tensors(spec convert.Spec) (pipeline.Stream[converted], error) {
	converter, err := convert.New(j.device)
	if err != nil {
		return pipeline.Stream[converted]{}, err
	}
	spec = spec.Resolve(nil)
	batches := pipeline.Batch(j.frames(j.lookahead()), j.batching(spec))
	queued := pipeline.Map(batches, 1, func(_ context.Context, items pipeline.Items[item]) (converted, error) {
		defer items.Release()
		return convertItems(converter, spec, items)
	})
	// Waiting in a stage of its own lets the next batch be queued meanwhile, and frees surfaces early.
	return pipeline.Map(queued, 1, func(_ context.Context, c converted) (converted, error) {
		if c.batch.Tensor == nil {
			return c, nil
		}
		err := c.batch.Tensor.Wait()
		if err != nil {
			c.Release()
		}
		return c, err
	}), nil
}

func (i item) sized(spec convert.Spec) convert.Spec {
	if spec.Width == 0 {
		spec.Width, spec.Height = i.size.X, i.size.Y
	}
	return spec
}

func (j *job) batching(spec convert.Spec) pipeline.BatchConfig[item] {
	size, limit := cmp.Or(j.Batch, autoBatch), gpuBatchBytes
	if j.device.IsCPU() {
		limit = cpuBatchBytes
	}
	config := pipeline.BatchConfig[item]{Size: size}
	config.Weight = func(i item) int {
		switch {
		case i.frame == nil:
			return 0
		case j.Batch > 0:
			return 1
		}
		spec := i.sized(spec)
		bytes := max(3*spec.Width*spec.Height*spec.DType.Size(), 2*i.frame.Width*i.frame.Height)
		return compute.CeilDiv(size*bytes, limit)
	}
	if j.Batch == 0 {
		config.Deadline = autoBatchDeadline
	}
	if spec.Width == 0 {
		config.Fits = func(batch pipeline.Items[item], i item) bool {
			first := slices.IndexFunc(batch, func(i item) bool { return i.frame != nil })
			return i.frame == nil || first < 0 || batch[first].size == i.size
		}
	}
	return config
}

func convertItems(converter *convert.Converter, spec convert.Spec, items []item) (c converted, err error) {
	var frames []*interop.Frame
	for _, i := range items {
		if i.frame == nil {
			c.reports = append(c.reports, *i.report)
			continue
		}
		spec = i.sized(spec)
		frames = append(frames, i.frame)
		c.batch.Rows = append(c.batch.Rows, Row{Stamp: i.frame.Stamp, Geometry: spec.Geometry(i.frame)})
	}
	if frames != nil {
		c.batch.Tensor, err = converter.Convert(spec, frames...)
	}
	return c, err
}
