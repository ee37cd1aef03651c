package bench

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Speed is the throughput of one stage, or of several together.
type Speed struct {
	// Stage is "decode" (decoding alone, the ceiling), "convert", "search", "detect" or "engine" (that stage alone), or
	// "tensor", "motion", "shots" or "infer" (the whole job, with its tensors left on the device).
	Stage   string  `json:"stage"`
	Frames  int     `json:"frames"`
	Seconds float64 `json:"seconds"`
	// FPS is over the whole run. SteadyFPS is over the middle three fifths of its frames, which leaves out the opening
	// of decoders, and the end where the last inputs finish alone.
	FPS       float64 `json:"fps"`
	SteadyFPS float64 `json:"steady_fps"`
	// Cores is processor time over elapsed time.
	Cores float64 `json:"cores"`
	// Uploaded and Downloaded are the bytes of pixels copied from and to the host.
	Uploaded   int64 `json:"uploaded_bytes"`
	Downloaded int64 `json:"downloaded_bytes"`
}

// measure runs a graph to its end. The clock starts once the graph's models and kernels are loaded.
func measure[T any](ctx context.Context, r rig, name string, s subject[T]) (Speed, error) {
	var watch *stopwatch
	timed := func(j *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[T] {
		return pipeline.Late(s.graph(j, frames), func(results pipeline.Stream[T]) (pipeline.Stream[T], error) {
			watch = startStopwatch(j.Device())
			// Closing the job's models is not part of its run.
			j.Defer(watch.stop)
			return results, nil
		})
	}
	err := run(ctx, r, timed, func(item T) bool {
		watch.add(s.count(item))
		return true
	})
	if err != nil {
		return Speed{}, err
	}
	return watch.speed(name), nil
}

// counters are what a measurement is the difference of.
type counters struct {
	at                   time.Time
	processorTime        time.Duration
	uploaded, downloaded int64
}

func readCounters(device *interop.Device) counters {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	c := counters{at: time.Now(), processorTime: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
	c.uploaded, c.downloaded = (*compute.Device)(device).Traffic()
	return c
}

type stopwatch struct {
	device     *interop.Device
	start, end counters
	laps       []lap
}

// lap is the number of frames that were done by some time.
type lap struct {
	frames int
	at     time.Time
}

func startStopwatch(device *interop.Device) *stopwatch {
	start := readCounters(device)
	return &stopwatch{device: device, start: start, laps: []lap{{0, start.at}}}
}

func (w *stopwatch) frames() int { return w.laps[len(w.laps)-1].frames }

func (w *stopwatch) add(frames int) { w.laps = append(w.laps, lap{w.frames() + frames, time.Now()}) }

func (w *stopwatch) stop() { w.end = readCounters(w.device) }

func (w *stopwatch) speed(name string) Speed {
	seconds := w.end.at.Sub(w.start.at).Seconds()
	speed := Speed{
		Stage: name, Frames: w.frames(), Seconds: seconds,
		FPS:        float64(w.frames()) / seconds,
		Cores:      (w.end.processorTime - w.start.processorTime).Seconds() / seconds,
		Uploaded:   w.end.uploaded - w.start.uploaded,
		Downloaded: w.end.downloaded - w.start.downloaded,
	}
	speed.SteadyFPS = speed.FPS
	if from, to := w.lapReaching(speed.Frames/5), w.lapReaching(speed.Frames*4/5); to.at.After(from.at) {
		speed.SteadyFPS = float64(to.frames-from.frames) / to.at.Sub(from.at).Seconds()
	}
	return speed
}

func (w *stopwatch) lapReaching(frames int) lap {
	return w.laps[slices.IndexFunc(w.laps, func(l lap) bool { return l.frames >= frames })]
}
