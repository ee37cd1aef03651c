package vidinfer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

const (
	// The default batch is autoBatch frames, or fewer where those would pass the device's bytes. A GPU needs much
	// work to fill it. A CPU gains nothing by that, and loses its cache.
	autoBatch                    = 32
	gpuBatchBytes, cpuBatchBytes = 256 << 20, 4 << 20
)

// Batch is a tensor with a row for each of some frames.
type Batch struct {
	// Tensor is complete, and is on the device. It is released when the loop's body ends, unless it is retained.
	Tensor *interop.Tensor
	// Rows describes each row. Inputs may interleave, each in its own order.
	Rows []Row
}

// Stamps returns each row's.
func (b *Batch) Stamps() []interop.Stamp {
	stamps := make([]interop.Stamp, len(b.Rows))
	for i, row := range b.Rows {
		stamps[i] = row.Stamp
	}
	return stamps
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
	return runJob(ctx, config, openTensors(inputs, spec))
}

func openTensors(inputs []source.Input, spec convert.Spec) opener[Batch] {
	return func(config Config) (*job, func() (stage[Batch], error), error) {
		invalid := spec.Validate()
		if spec.ClipLength > 0 {
			invalid = errors.New("these tensors have a frame in each row: use a convert.Converter for clips")
		}
		if bytes := config.Batch * 3 * spec.Width * spec.Height * spec.Resolve(nil).DType.ByteSize(); invalid == nil && bytes > convert.MaxTensorBytes {
			invalid = fmt.Errorf("a batch of %d at %dx%d takes %d GiB: want at most %d", config.Batch, spec.Width, spec.Height, bytes>>30, convert.MaxTensorBytes>>30)
		}
		j, err := newJob(inputs, config, invalid)
		return j, func() (stage[Batch], error) { return j.tensorStage(spec) }, err
	}
}

func (j *job) tensorStage(spec convert.Spec) (stage[Batch], error) {
	converter, err := convert.New(j.device)
	queue := func(items []item) (results[Batch], error) { return j.convertItems(converter, spec, items) }
	return onDevice(j, "convert", j.tensorBatching(spec), queue, func(b *Batch) error { return b.Tensor.Wait() }), err
}

func (i item) sized(spec convert.Spec) convert.Spec {
	if spec.Width == 0 {
		spec.Width, spec.Height = i.size.X, i.size.Y
	}
	return spec.Resolve(nil)
}

func (j *job) batchBytes() int {
	if j.device.IsCPU() {
		return cpuBatchBytes
	}
	return gpuBatchBytes
}

// frameWeight is about the bytes of a frame or of its row of the tensor, whichever is larger. The spec is resolved.
func frameWeight(spec convert.Spec, frame *interop.Frame) int {
	return max(3*spec.Width*spec.Height*spec.DType.ByteSize(), 2*frame.Width*frame.Height)
}

func (j *job) tensorBatching(spec convert.Spec) pipeline.BatchConfig[item] {
	config := j.batching(autoBatch, func(i item) int {
		return compute.CeilDiv(autoBatch*frameWeight(i.sized(spec), i.frame), j.batchBytes())
	})
	if spec.Width == 0 {
		config.Fits = func(batch pipeline.Items[item], i item) bool {
			first := slices.IndexFunc(batch, func(i item) bool { return i.frame != nil })
			return i.frame == nil || first < 0 || batch[first].size == i.size
		}
	}
	return config
}

func (j *job) convertItems(converter *convert.Converter, spec convert.Spec, items []item) (r results[Batch], err error) {
	var (
		batch  Batch
		frames []*interop.Frame
	)
	for _, i := range items {
		if i.frame == nil {
			continue
		}
		j.preview(i.frame, func(*sink.Canvas) {})
		spec, frames = i.sized(spec), append(frames, i.frame)
		batch.Rows = append(batch.Rows, Row{Stamp: i.frame.Stamp, Geometry: spec.Geometry(i.frame)})
	}
	if frames == nil {
		return r, nil
	}
	if batch.Tensor, err = converter.Convert(spec, frames...); err == nil {
		r.batches, r.release = []*Batch{&batch}, func(b *Batch) { b.Tensor.Release() }
	}
	return r, err
}
