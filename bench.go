package vidinfer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Speed is the throughput of one stage, or of several together.
type Speed struct {
	// Stage is "decode" (decoding alone, the ceiling), "convert", "search" or "engine" (that alone), or "tensor",
	// "motion" or "infer" (the whole job, with its tensors left on the device).
	Stage   string  `json:"stage"`
	Frames  int     `json:"frames"`
	Seconds float64 `json:"seconds"`
	// FPS is over the whole run. SteadyFPS is over the middle three fifths of its frames, which leaves out the
	// opening of decoders and the last inputs' finishing alone.
	FPS       float64 `json:"fps"`
	SteadyFPS float64 `json:"steady_fps"`
	// Cores is processor time over elapsed time.
	Cores float64 `json:"cores"`
	// Uploaded and Downloaded are the bytes of pixels copied from and to the host.
	Uploaded   int64 `json:"uploaded_bytes"`
	Downloaded int64 `json:"downloaded_bytes"`
}

// BenchTensors measures decoding, conversion, and both together, on inputs that it reads more than once. Inputs that fail
// are left out, and Config.OnDone hears of every input once.
func BenchTensors(ctx context.Context, inputs []source.Input, spec convert.Spec, config Config) ([]Speed, error) {
	return bench(ctx, inputs, config, openTensors(inputs, spec), "tensor", stageAlone[Batch]("convert"))
}

// BenchMotion is [BenchTensors] for the job of [Motion].
func BenchMotion(ctx context.Context, inputs []source.Input, search motion.Config, config Config) ([]Speed, error) {
	return bench(ctx, inputs, config, openMotion(inputs, search), "motion", stageAlone[MotionBatch]("search"))
}

// BenchInfer is [BenchTensors] for the job of [Infer]. The stage that is measured alone is the first model's engine.
func BenchInfer(ctx context.Context, inputs []source.Input, task Task, config Config) ([]Speed, error) {
	var m *models
	open := func(config Config) (j *job, build func() (stage[infer.Inference], error), err error) {
		m, j, err = loadTask(inputs, task, config)
		return j, func() (stage[infer.Inference], error) { return m.stage(j) }, err
	}
	return bench(ctx, inputs, config, open, "infer", func(ctx context.Context, j *job, _ stage[infer.Inference], frames pipeline.Items[item]) (Speed, error) {
		return engineAlone(ctx, j, m.first, frames[0].frame)
	})
}

// measurer times a part of a stage on some frames, which it borrows.
type measurer[B any] func(context.Context, *job, stage[B], pipeline.Items[item]) (Speed, error)

func bench[B any](ctx context.Context, inputs []source.Input, config Config, open opener[B], wholeName string, measure measurer[B]) ([]Speed, error) {
	if slices.ContainsFunc(inputs, func(in source.Input) bool { return in.Reader != nil || in.OwnFrames != nil || in.Path == "-" }) {
		return nil, errors.New("a benchmark reads its inputs more than once, so it needs files")
	}
	if strings.Contains(config.Device, ",") {
		return nil, errors.New("a benchmark measures one device")
	}
	j, build, err := open(config)
	if err != nil {
		return nil, err
	}
	defer j.close()
	j.Roster = nil
	s, err := build()
	if err != nil {
		return nil, err
	}

	// The stage alone goes first, so that compiling its kernels is over before the whole pipeline is timed.
	alone, err := onFirstBatch(ctx, j, s, measure)
	if err != nil {
		return nil, err
	}
	decode, err := timeStream(ctx, j, "decode", j.frames(autoBatch), func(i item) int {
		if i.frame != nil {
			return 1
		}
		finish(j, []Report{*i.report}, func(*Speed, error) bool { return true })
		return 0
	})
	if err != nil {
		return nil, err
	}
	if decode.Frames == 0 {
		return nil, errors.New("no input gave a frame to measure")
	}
	if s, err = build(); err != nil {
		return nil, err
	}
	whole, err := timeStream(ctx, j, wholeName, s.run(j.batches(s.batching)), func(r results[B]) int { return len(r.stamps) })
	return []Speed{decode, alone, whole}, err
}

func onFirstBatch[B any](ctx context.Context, j *job, s stage[B], measure measurer[B]) (Speed, error) {
	s.batching.Deadline = 0
	var (
		first pipeline.Items[item]
		err   error
	)
	for first, err = range j.batches(s.batching).All(ctx) {
		break
	}
	defer first.Release()
	frames := slices.DeleteFunc(slices.Clone(first), func(i item) bool { return i.frame == nil })
	if err != nil || len(frames) == 0 {
		return Speed{}, err
	}
	return measure(ctx, j, s, frames)
}

// stageAlone gives a stage the same frames over and over.
func stageAlone[B any](name string) measurer[B] {
	return func(ctx context.Context, j *job, s stage[B], frames pipeline.Items[item]) (Speed, error) {
		repeat := func(duration time.Duration) (Speed, error) {
			repeats := pipeline.Generate(0, func(_ context.Context, emit func(pipeline.Items[item]) error) (err error) {
				for start, count := time.Now(), 0; err == nil && (count < 4 || time.Since(start) < duration); count++ {
					for _, i := range frames {
						i.frame.Retain()
					}
					err = emit(frames)
				}
				return err
			})
			return timeStream(ctx, j, name, s.run(repeats), func(r results[B]) int { return len(r.stamps) })
		}
		if _, err := repeat(0); err != nil { // fills the pools
			return Speed{}, err
		}
		return repeat(time.Second)
	}
}

// done counts frames that need no releasing.
type done int

func (done) Release() {}

// engineAlone has the engine run one batch over and over, with nothing converted or read back.
func engineAlone(ctx context.Context, j *job, runner *infer.Runner, frame *interop.Frame) (Speed, error) {
	const duration = 3 * time.Second
	plan := runner.Plan()
	frames := slices.Repeat([]*interop.Frame{frame}, plan.Batch*max(plan.Spec.ClipLength, 1))
	repeat := func(duration time.Duration) (Speed, error) {
		start, runs := time.Now(), atomic.Int64{}
		return timeStream(ctx, j, "engine", pipeline.Generate(plan.Requests, func(_ context.Context, emit func(done) error) error {
			return runner.Repeat(frames, func(count int) bool {
				return emit(done(count)) == nil && (runs.Add(1) <= 4*int64(plan.Requests) || time.Since(start) < duration)
			})
		}), func(count done) int { return int(count) })
	}
	if _, err := repeat(0); err != nil { // each request's first run is slow
		return Speed{}, err
	}
	return repeat(duration)
}

// timeStream runs a stream to its end. Each item counts for some frames, once it has been released.
func timeStream[T interface{ Release() }](ctx context.Context, j *job, name string, s pipeline.Stream[T], frames func(T) int) (Speed, error) {
	type mark struct {
		frames int
		at     time.Duration
	}
	speed, marks := Speed{Stage: name}, []mark{{}}
	uploaded, downloaded := traffic(j.device)
	start, busy := time.Now(), processorTime()
	for value, err := range s.All(ctx) {
		if err != nil {
			return Speed{}, err
		}
		value.Release()
		speed.Frames += frames(value)
		marks = append(marks, mark{speed.Frames, time.Since(start)})
	}
	speed.Seconds = time.Since(start).Seconds()
	speed.FPS, speed.Cores = float64(speed.Frames)/speed.Seconds, (processorTime()-busy).Seconds()/speed.Seconds
	speed.Uploaded, speed.Downloaded = traffic(j.device)
	speed.Uploaded, speed.Downloaded = speed.Uploaded-uploaded, speed.Downloaded-downloaded

	reaching := func(n int) mark { return marks[slices.IndexFunc(marks, func(m mark) bool { return m.frames >= n })] }
	speed.SteadyFPS = speed.FPS
	if from, to := reaching(speed.Frames/5), reaching(speed.Frames*4/5); to.at > from.at {
		speed.SteadyFPS = float64(to.frames-from.frames) / (to.at - from.at).Seconds()
	}
	return speed, nil
}

func traffic(device *interop.Device) (uploaded, downloaded int64) {
	return (*compute.Device)(device).Traffic()
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
