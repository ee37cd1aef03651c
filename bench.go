package vidinfer

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// Speed is the throughput of one stage, or of several together.
type Speed struct {
	// Stage is "decode" (decoding alone, the ceiling), "convert" (conversion alone, of decoded frames) or "tensor"
	// (both, with the tensors left on the device).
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

// Bench measures each stage on the inputs, which it reads more than once. Inputs that fail are left out, and
// Config.OnDone hears of every input once.
func Bench(ctx context.Context, inputs []source.Input, spec convert.Spec, config Config) ([]Speed, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(inputs, func(in source.Input) bool { return in.Reader != nil || in.Path == "-" }) {
		return nil, errors.New("a benchmark reads its inputs more than once, so it needs files")
	}
	j, err := newJob(inputs, config)
	if err != nil {
		return nil, err
	}
	defer j.close()

	// Conversion goes first, so that compiling kernels is over before the whole pipeline is timed.
	alone, err := j.benchConvert(ctx, spec)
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
	tensors, err := j.tensors(spec)
	if err != nil {
		return nil, err
	}
	whole, err := timeStream(ctx, j, "tensor", tensors, func(c converted) int { return len(c.batch.Rows) })
	return []Speed{decode, alone, whole}, err
}

// benchConvert converts the first batch of frames over and over, with one batch queued behind another.
func (j *job) benchConvert(ctx context.Context, spec convert.Spec) (Speed, error) {
	converter, err := convert.New(j.device)
	if err != nil {
		return Speed{}, err
	}
	spec = spec.Resolve(nil)
	batching := j.batching(spec)
	batching.Deadline = 0
	var frames pipeline.Items[item]
	for frames, err = range pipeline.Batch(j.frames(0), batching).All(ctx) {
		break
	}
	defer frames.Release()
	frames = slices.DeleteFunc(slices.Clone(frames), func(i item) bool { return i.frame == nil })
	if err != nil || len(frames) == 0 {
		return Speed{}, err
	}
	warmUp, err := convertItems(converter, spec, frames)
	if err != nil {
		return Speed{}, err
	}
	warmUp.Release()

	repeats := pipeline.Generate(1, func(_ context.Context, emit func(converted) error) (err error) {
		for start := time.Now(); err == nil && time.Since(start) < time.Second/2; {
			var c converted
			if c, err = convertItems(converter, spec, frames); err == nil {
				err = emit(c)
			}
		}
		return err
	})
	return timeStream(ctx, j, "convert", repeats, func(c converted) int { return len(c.batch.Rows) })
}

// timeStream runs a stream to its end. Each item counts for some frames, once it has been released.
func timeStream[T interface{ Release() }](ctx context.Context, j *job, stage string, s pipeline.Stream[T], frames func(T) int) (Speed, error) {
	type mark struct {
		frames int
		at     time.Duration
	}
	speed, marks := Speed{Stage: stage}, []mark{{}}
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
