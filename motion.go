package vidinfer

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// Motion decodes the inputs and yields the motion from each selected frame to the next. It is [Run] with the stage
// [Job.Motion].
func Motion(ctx context.Context, inputs []source.Input, search motion.Config, config Config,
) iter.Seq2[*MotionBatch, error] {
	return Run(ctx, inputs, config, func(j *Job, frames FrameStream) pipeline.Stream[*MotionBatch] {
		return j.Motion(frames, search)
	})
}

// MotionBatch is the motion of some pairs of pictures of one size. A loop releases its tensors and frames when its body
// ends, unless they are retained.
type MotionBatch struct {
	// Result is on the device, with a field for each pair.
	Result *motion.Result
	// Pairs describes each field. Inputs may interleave, each in its own order.
	Pairs []motion.Pair

	// owned is nil after Release.
	owned *motionMemory
}

// motionMemory is what the owners of one batch share.
type motionMemory struct {
	owners refcount.Count
	result *motion.Result
	pairs  window.Pairs
}

// Retain returns a batch for another owner, which shares the tensors and the frames.
func (b *MotionBatch) Retain() *MotionBatch {
	if b.owned == nil {
		panic("vidinfer: Retain of a MotionBatch that has been released")
	}
	b.owned.owners.Retain()
	return &MotionBatch{Result: b.Result, Pairs: slices.Clone(b.Pairs), owned: b.owned}
}

// Release gives up the tensors and the frames. It may be repeated.
func (b *MotionBatch) Release() {
	owned := b.owned
	b.owned = nil
	if owned != nil && owned.owners.Release() {
		owned.result.Release()
		owned.pairs.Release()
	}
}

// Motion is the stage that searches each frame against the frame before it in its input. A change of size or a gap
// starts afresh, and an input that is a single picture fails. Interlaced pictures are read by their first field, unless
// the job's config names its Fields.
func (j *Job) Motion(frames FrameStream, search motion.Config) pipeline.Stream[*MotionBatch] {
	j.check(search.Validate())
	j.core.Needs.Pairs = true
	annotator := j.core.NewAnnotator(job.MotionDetail)
	return pipeline.Late(frames, func(frames FrameStream) (pipeline.Stream[*MotionBatch], error) {
		estimator, err := motion.New(j.Device())
		stage := motionStage{estimator, search, window.NewPairer(), j.core.Source.Fields == "", annotator}
		batches := j.core.DeviceBatches(frames, j.core.MotionBatching())
		queued := pipeline.Process(batches, pipeline.Processor[job.FrameBatch, queuedMotion]{
			Item: stage.queue, InputEnded: stage.endInput, Close: stage.pairer.Close,
		})
		return job.Await(j.core, "motion", queued), err
	})
}

type queuedMotion = job.Queued[*MotionBatch]

type motionStage struct {
	estimator      *motion.Estimator
	search         motion.Config
	pairer         *window.Pairer
	firstFieldOnly bool
	annotator      *job.Annotator
}

func (s motionStage) queue(_ context.Context, frames job.FrameBatch, emit func(queuedMotion) error) error {
	for i, frame := range frames {
		if s.firstFieldOnly && frame.FirstField != interop.Progressive {
			frames[i] = frame.View(frame.ROI) // other branches may share the frame
			frames[i].FirstFieldOnly = true
			frame.Release()
		}
	}
	groups := pipeline.Items[window.Pairs](s.pairer.Pair(frames))
	frames.Release()
	return groups.SendEach(func(pairs window.Pairs) error {
		start := time.Now()
		result, err := pairs.Estimate(s.estimator, s.search)
		if err != nil {
			pairs.Release()
			return err
		}
		batch := &MotionBatch{Result: result, Pairs: slices.Clone(pairs), owned: &motionMemory{result: result, pairs: pairs}}
		wait := func() error { return s.wait(batch) }
		return emit(queuedMotion{Result: batch, Frames: len(pairs), Since: start, Wait: wait})
	})
}

// wait completes a batch with its scenes.
func (s motionStage) wait(b *MotionBatch) (err error) {
	var scenes []motion.Scene
	if s.search.NoScenes {
		err = b.Result.Forward.Wait()
	} else {
		scenes, err = b.Result.Scenes()
	}
	if err != nil {
		return err
	}
	for i, scene := range scenes {
		b.Pairs[i].Scene = scene
	}
	for i, pair := range b.Pairs {
		// A field that cannot be read leaves the monitor's picture bare.
		s.annotator.Show(pair.Current, func(c *sink.Canvas) { _ = c.Motion(b.Result, i, s.search.Block, pair.Scene) })
	}
	return nil
}

func (s motionStage) endInput(input int, _ func(queuedMotion) error) error {
	s.pairer.EndInput(input)
	return nil
}

// FrameMotion is the motion of one pair of a batch. It encodes to the command's JSON.
type FrameMotion struct {
	motion.Pair
	// Batch has the pair's vectors, at that Index along the first axis of its tensors.
	Batch *MotionBatch
	Index int
}

// Retain returns the same motion for another owner.
func (m *FrameMotion) Retain() *FrameMotion { return &FrameMotion{m.Pair, m.Batch.Retain(), m.Index} }

// Release gives up the batch. It may be repeated.
func (m *FrameMotion) Release() { m.Batch.Release() }

// EachPair is the stage that splits batches of motion into their pairs, so that [pipeline.Join] can match them with
// other results of the same frames.
func EachPair(batches pipeline.Stream[*MotionBatch]) pipeline.Stream[*FrameMotion] {
	split := func(_ context.Context, b *MotionBatch) (pairs pipeline.Items[*FrameMotion], _ error) {
		defer b.Release()
		for i, pair := range b.Pairs {
			b.owned.owners.Retain()
			pairs = append(pairs, &FrameMotion{pair, &MotionBatch{Result: b.Result, Pairs: b.Pairs, owned: b.owned}, i})
		}
		return pairs, nil
	}
	return pipeline.Flatten(pipeline.Map(batches, 1, split))
}

// MotionSink lets [Write] write motion as the command does.
func MotionSink(to *sink.Motion) Sink[*MotionBatch] { return motionSink{to} }

type motionSink struct{ *sink.Motion }

func (s motionSink) Write(b *MotionBatch) error { return s.Motion.Write(b.Result, b.Pairs) }
