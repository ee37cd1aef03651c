package vidinfer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// Tensors decodes the inputs and yields their selected frames as tensors. It is [Run] with the stage [Job.Convert].
func Tensors(ctx context.Context, inputs []source.Input, spec convert.Spec, config Config) iter.Seq2[*Batch, error] {
	return Run(ctx, inputs, config, func(j *Job, frames FrameStream) pipeline.Stream[*Batch] {
		return j.Convert(frames, spec)
	})
}

// KernelTensors is [Tensors] followed by the stage [Job.Transform].
func KernelTensors(ctx context.Context, inputs []source.Input, spec convert.Spec, code kernel.Source, config Config,
) iter.Seq2[*Batch, error] {
	return Run(ctx, inputs, config, func(j *Job, frames FrameStream) pipeline.Stream[*Batch] {
		return j.Transform(j.Convert(frames, spec), spec, code)
	})
}

// Batch is a tensor with a row for each of some frames.
type Batch struct {
	// Tensor is complete, and is on the device. A loop releases it when its body ends, unless it is retained.
	Tensor *interop.Tensor
	// Rows describes each frame. Inputs may interleave, each in its own order.
	Rows []Row
	// Grid is set if the tensor has a row for each patch of one clip, and not for each frame.
	Grid *Grid

	isReleased bool
}

// Row says which frame a row of a tensor holds, and where in the row the picture lies.
type Row struct {
	interop.Stamp
	Geometry convert.Geometry
}

// Stamps returns the stamp of each row, in row order.
func (b *Batch) Stamps() []interop.Stamp {
	stamps := make([]interop.Stamp, len(b.Rows))
	for i, row := range b.Rows {
		stamps[i] = row.Stamp
	}
	return stamps
}

// Retain returns a batch for another owner. The two share the tensor, which only one of them can map at a time.
func (b *Batch) Retain() *Batch {
	return &Batch{Tensor: b.Tensor.Retain(), Rows: slices.Clone(b.Rows), Grid: b.Grid}
}

// Release releases the tensor. It may be repeated.
func (b *Batch) Release() {
	if !b.isReleased && b.Tensor != nil {
		b.isReleased = true
		b.Tensor.Release()
	}
}

// Convert is the stage that gathers frames into batches, and makes a tensor of each batch with one fused kernel. If the
// spec has no size, all frames of an input get the size of its first frame.
func (j *Job) Convert(frames FrameStream, spec convert.Spec) pipeline.Stream[*Batch] {
	j.check(checkBatchSpec(spec, j.core.Batch))
	j.core.Needs.Color = true
	return pipeline.Late(frames, func(frames FrameStream) (pipeline.Stream[*Batch], error) {
		converter, err := convert.New(j.Device())
		specs, frames := job.NewSpecs(spec, frames)
		stage := convertStage{converter, specs, window.Losses{}}
		batching := j.core.TensorBatching(specs.Of)
		batching.Fits = specs.Fits
		queued := pipeline.Process(j.core.DeviceBatches(frames, batching), pipeline.Processor[job.FrameBatch, queuedBatch]{
			Item: stage.queue, InputEnded: stage.endInput,
		})
		return job.Await(j.core, "convert", queued), err
	})
}

func checkBatchSpec(spec convert.Spec, batch int) error {
	if spec.ClipLength > 0 || spec.NeedsClips() {
		return errors.New("these tensors have a frame in each row: for clips, use vidinfer.Process or a Sampler")
	}
	if err := spec.Validate(); err != nil {
		return err
	}
	if bytes := batch * 3 * spec.Width * spec.Height * spec.Resolve(nil).DType.ByteSize(); bytes > convert.MaxTensorBytes {
		return fmt.Errorf("a batch of %d at %dx%d takes %d GiB: want at most %d",
			batch, spec.Width, spec.Height, bytes>>30, convert.MaxTensorBytes>>30)
	}
	return nil
}

type queuedBatch = job.Queued[*Batch]

type convertStage struct {
	converter *convert.Converter
	specs     *job.Specs
	losses    window.Losses
}

func (s convertStage) queue(_ context.Context, frames job.FrameBatch, emit func(queuedBatch) error) error {
	start, spec := time.Now(), s.specs.Of(frames[0])
	rows := make([]Row, len(frames))
	for i, frame := range frames {
		rows[i] = Row{Stamp: s.losses.Restore(frame.Stamp), Geometry: spec.Geometry(frame)}
	}
	tensor, err := s.converter.Convert(spec, frames...)
	frames.Release()
	if err != nil {
		return err
	}
	batch := &Batch{Tensor: tensor, Rows: rows}
	return emit(queuedBatch{Result: batch, Frames: len(rows), Since: start, Wait: tensor.Wait})
}

func (s convertStage) endInput(input int, _ func(queuedBatch) error) error {
	s.specs.EndInput(input)
	delete(s.losses, input)
	return nil
}

// Transform is the stage that runs a user's OpenCL kernel, as a [kernel.Transform], on each batch that the spec made.
// The batch that comes out has the kernel's output, with a row for each frame.
//
// The kernel needs OpenCL, so the device "auto" is then "opencl", and any other kind is [kernel.ErrNeedsOpenCL].
func (j *Job) Transform(batches pipeline.Stream[*Batch], spec convert.Spec, code kernel.Source,
) pipeline.Stream[*Batch] {
	j.NeedOpenCL()
	return pipeline.Late(batches, func(batches pipeline.Stream[*Batch]) (pipeline.Stream[*Batch], error) {
		transform, err := kernel.NewTransform(j.Device(), code, spec)
		if err != nil {
			return batches, err
		}
		j.Defer(transform.Close)
		// A second worker queues the next kernel while the first waits.
		return pipeline.Map(batches, 2, func(_ context.Context, in *Batch) (*Batch, error) {
			defer in.Release()
			defer j.core.Watch.Stage("kernel", len(in.Rows), time.Now())
			out, err := transform.Apply(in.Tensor)
			if err != nil {
				return nil, err
			}
			if err := out.Wait(); err != nil {
				out.Release()
				return nil, err
			}
			return &Batch{Tensor: out, Rows: in.Rows}, nil
		}), nil
	})
}

// TensorSink lets [Write] write batches as the command does.
func TensorSink(to *sink.Tensors) Sink[*Batch] { return tensorSink{to} }

type tensorSink struct{ *sink.Tensors }

func (s tensorSink) Write(b *Batch) error {
	switch {
	case b.Grid != nil:
		return s.WriteClip(b.Tensor, b.Stamps(), &b.Grid.Size)
	case s.HoldsClips():
		return s.WriteClip(b.Tensor, b.Stamps(), nil)
	}
	return s.Tensors.Write(b.Tensor, b.Stamps())
}
