package vidinfer

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

// KernelTensors is [Tensors] with a user's OpenCL kernel run on each tensor, as a [kernel.Transform]. A batch has the
// kernel's output, with a row for each frame.
//
// The kernel is built before any input is opened. It needs OpenCL, so the device "auto" is "opencl", and any other
// kind is [kernel.ErrNeedsOpenCL].
func KernelTensors(ctx context.Context, inputs []source.Input, spec convert.Spec, code kernel.Source, config Config) iter.Seq2[*Batch, error] {
	return runJob(ctx, config, func(config Config) (j *job, build func() (stage[Batch], error), err error) {
		var skipped []string
		switch kind, _, _ := strings.Cut(config.Device, ":"); {
		case config.OwnDevice != nil:
		case config.Device == "" || config.Device == "auto":
			config.Device, skipped = string(interop.OpenCL), []string{"cuda: users' kernels need an OpenCL compiler"}
		case kind == string(interop.CUDA) || kind == string(interop.CPU) || kind == string(interop.Go):
			return nil, nil, fmt.Errorf("device %s: %w", config.Device, kernel.ErrNeedsOpenCL)
		}
		if j, _, err = openTensors(inputs, spec)(config); err != nil {
			return nil, nil, err
		}
		j.skipped = append(j.skipped, skipped...)
		return j, func() (stage[Batch], error) { return j.transformStage(spec, code) }, nil
	})
}

func (j *job) transformStage(spec convert.Spec, source kernel.Source) (stage[Batch], error) {
	transform, err := kernel.NewTransform(j.device, source, spec)
	if err != nil {
		return stage[Batch]{}, err
	}
	j.cleanup = append(j.cleanup, transform.Close)
	converter, err := convert.New(j.device)
	queue := func(items []item) (results[Batch], error) {
		converted, err := j.convertItems(converter, spec, items)
		if err != nil || converted.batches == nil {
			return converted, err
		}
		return transformBatch(transform, converted.batches[0])
	}
	return onDevice(j, "convert", j.tensorBatching(spec), queue, func(b *Batch) error { return b.Tensor.Wait() }), err
}

// transformBatch keeps the converted tensor as long as the output, since releasing it now would wait for the kernel.
func transformBatch(transform *kernel.Transform, converted *Batch) (results[Batch], error) {
	out, err := transform.Apply(converted.Tensor)
	if err != nil {
		converted.Tensor.Release()
		return results[Batch]{}, err
	}
	return results[Batch]{batches: []*Batch{{Tensor: out, Rows: converted.Rows}}, release: func(*Batch) {
		out.Release()
		converted.Tensor.Release()
	}}, nil
}
