// Package bench measures a job: decoding alone, the job's main stage alone, and the whole job.
package bench

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Tensors measures decoding, conversion, and both together, in that order. It reads the inputs more than once. Inputs
// that fail are left out, and Config.OnDone hears of every input once.
func Tensors(ctx context.Context, inputs []source.Input, spec convert.Spec, config vidinfer.Config) ([]Speed, error) {
	graph := func(j *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[*vidinfer.Batch] {
		return j.Convert(frames, spec)
	}
	count := func(b *vidinfer.Batch) int { return len(b.Rows) }
	return measureKernels(ctx, inputs, config, subject[*vidinfer.Batch]{graph, count}, "convert", "tensor")
}

// Motion is [Tensors] for motion search.
func Motion(ctx context.Context, inputs []source.Input, search motion.Config, config vidinfer.Config) ([]Speed, error) {
	graph := func(j *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[*vidinfer.MotionBatch] {
		return j.Motion(frames, search)
	}
	count := func(b *vidinfer.MotionBatch) int { return len(b.Pairs) }
	return measureKernels(ctx, inputs, config, subject[*vidinfer.MotionBatch]{graph, count}, "search", "motion")
}

// subject is a graph to measure, with the number of frames that each of its items stands for.
type subject[T any] struct {
	graph vidinfer.Graph[T]
	count func(T) int
}

// rig holds what the measurements share. They use one device, so that later measurements reuse its kernels and its idle
// decoders.
type rig struct {
	inputs []source.Input
	config vidinfer.Config
	// reasons say why no faster device was taken.
	reasons []string
}

func check(inputs []source.Input, config vidinfer.Config) error {
	if slices.ContainsFunc(inputs, func(in source.Input) bool { return in.Path == "-" }) {
		return errors.New("a benchmark reads its inputs more than once, so it needs files")
	}
	if strings.Contains(config.Device, ",") {
		return errors.New("a benchmark measures one device")
	}
	return config.Validate()
}

// newRig takes ownership of the device. If that is nil, the config chooses. close must follow.
func newRig(inputs []source.Input, config vidinfer.Config, device *interop.Device) (r rig, err error) {
	if device == nil {
		device, r.reasons, err = discover.Open(config.Device)
	}
	r.inputs, r.config = inputs, config
	r.config.OwnDevice = device
	return r, err
}

func (r rig) close() { r.config.OwnDevice.Close() }

func measureKernels[T any](ctx context.Context, inputs []source.Input, config vidinfer.Config, s subject[T],
	aloneName, wholeName string,
) ([]Speed, error) {
	if err := check(inputs, config); err != nil {
		return nil, err
	}
	r, err := newRig(inputs, config, nil)
	if err != nil {
		return nil, err
	}
	defer r.close()
	// The stage alone goes first, so that its kernels are compiled before the whole job is timed.
	frames, err := r.firstFrames(ctx)
	defer frames.Release()
	if err != nil {
		return nil, err
	}
	var alone Speed
	for _, duration := range []time.Duration{0, time.Second} { // the first round fills the pools
		alone, err = measure(ctx, r.withoutInputs(), aloneName, s.fedWith(frames, duration))
		if err != nil {
			return nil, err
		}
	}
	return measureAround(ctx, r, alone, wholeName, s)
}

// measureAround measures decoding alone and the whole job, and returns them with the stage's own speed.
func measureAround[T any](ctx context.Context, r rig, alone Speed, wholeName string, s subject[T]) ([]Speed, error) {
	decoding := subject[*interop.Frame]{
		graph: func(_ *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.FrameStream { return frames },
		count: func(*interop.Frame) int { return 1 },
	}
	decode, err := measure(ctx, r.unreported(), "decode", decoding)
	if err != nil {
		return nil, err
	}
	whole, err := measure(ctx, r, wholeName, s)
	if err == nil && decode.Frames == 0 {
		err = errors.New("no input gave a frame to measure")
	}
	return []Speed{decode, alone, whole}, err
}

func (r rig) unreported() rig {
	r.config.OnDone = nil
	return r
}

func (r rig) withoutInputs() rig {
	r.inputs = nil
	return r
}

// run yields a graph's items. It passes over inputs that fail, and fails those that are live.
func run[T any](ctx context.Context, r rig, graph vidinfer.Graph[T], use func(T) (more bool)) error {
	var running *vidinfer.Job
	config := r.config
	config.OnOpen = func(input int, info source.Info) {
		if info.Live {
			running.FailInput(input, errors.New("it is live, and a benchmark needs files"))
		}
	}
	if r.config.OnDone != nil {
		config.OnDone = func(report vidinfer.Report) {
			report.Route.Reasons = slices.Concat(r.reasons, report.Route.Reasons)
			r.config.OnDone(report)
		}
	}
	noted := func(j *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[T] {
		running = j
		return graph(j, frames)
	}
	for item, err := range vidinfer.Run(ctx, r.inputs, config, noted) {
		if _, isInputs := errors.AsType[*vidinfer.InputError](err); isInputs {
			continue
		}
		if err != nil || !use(item) {
			return err
		}
	}
	return nil
}

// firstFrames returns about a batch of frames, which the caller releases. There are none if no input works.
func (r rig) firstFrames(ctx context.Context) (frames job.FrameBatch, err error) {
	// A CPU's default batches are small enough to stay in its cache.
	wanted := 32
	if r.config.OwnDevice.IsCPU() {
		wanted = 8
	}
	plain := func(_ *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.FrameStream { return frames }
	err = run(ctx, r.unreported(), plain, func(frame *interop.Frame) bool {
		if convert.CheckColor(frame.Color) == nil {
			frames = append(frames, frame.Retain())
		}
		return len(frames) < max(wanted, r.config.Batch)
	})
	return frames, err
}

// fedWith gives the subject the same frames over and over, for that long, in place of decoded frames.
func (s subject[T]) fedWith(frames job.FrameBatch, duration time.Duration) subject[T] {
	const minRounds = 4
	repeat := func(_ context.Context, emit func(*interop.Frame) error) error {
		start := time.Now()
		for round := 0; len(frames) > 0 && (round < minRounds || time.Since(start) < duration); round++ {
			for _, frame := range frames {
				if err := emit(frame.Retain()); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return subject[T]{count: s.count, graph: func(j *vidinfer.Job, _ vidinfer.FrameStream) pipeline.Stream[T] {
		return s.graph(j, pipeline.Generate(len(frames), repeat))
	}}
}
