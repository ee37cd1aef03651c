package vidinfer

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"runtime"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

// vaapiJobs gives two streams to each engine. The GPUs behind VA-API have up to two.
const vaapiJobs = 4

// job is a device and a decoder, chosen for a list of inputs.
type job struct {
	Config
	inputs []source.Input
	device *interop.Device
	opener *source.Opener
	// skipped says why no faster device was chosen.
	skipped []string
	// engine is empty where no model is run.
	engine string
	// tied is set where the engine would not follow the job to another device.
	tied     bool
	seat     seat
	needs    needs
	stoppers stoppers
	// live is nil where no input can be.
	live    *dispatcher
	cleanup []func()
}

// newJob fails if invalid says that the call is wrong.
func newJob(inputs []source.Input, config Config, invalid error) (*job, error) {
	if err := cmp.Or(invalid, config.Validate(), descriptors.Check()); err != nil {
		return nil, err
	}
	return newJobOn(nil, inputs, config)
}

// newJobOn takes ownership of the device. If that is nil, the config chooses.
func newJobOn(device *interop.Device, inputs []source.Input, config Config) (_ *job, err error) {
	j := &job{Config: config, inputs: inputs, needs: needs{color: true}, device: cmp.Or(config.OwnDevice, device)}
	switch {
	case j.device == nil:
		if j.device, j.skipped, err = discover.Open(config.Device); err != nil {
			return nil, err
		}
	case (*compute.Device)(j.device).Closed():
		return nil, fmt.Errorf("%s: %w", j.device.Name(), interop.ErrClosed)
	}

	cores := runtime.GOMAXPROCS(0)
	if config.Source.Threads == 0 && len(inputs) > 1 {
		config.Source.Threads = min(compute.CeilDiv(cores, min(cmp.Or(j.Jobs, cores), len(inputs))), 16)
	}
	if j.hasLive() { // the job then applies the limit, to which the frames that it drops do not count
		config.Source.Limit = 0
	}
	if j.opener, err = source.NewOpener(j.device, config.Source); err != nil {
		j.close()
		return nil, err
	}
	j.Jobs = cmp.Or(j.Jobs, j.opener.FilesAtOnce())
	if j.opener.Decoder() == source.VAAPI {
		j.Jobs = cmp.Or(j.Jobs, vaapiJobs)
	}
	j.Jobs = cmp.Or(j.Jobs, cores)
	return j, nil
}

func (j *job) hasLive() bool {
	return j.Roster != nil || slices.ContainsFunc(j.inputs, j.Source.MayBeLive)
}

func (j *job) mayBeLive(in source.Input) bool { return j.live != nil && j.Source.MayBeLive(in) }

func (j *job) close() {
	j.live.close()
	for _, cleanup := range j.cleanup {
		cleanup()
	}
	if j.opener != nil {
		j.opener.Close()
	}
	if j.OwnDevice == nil {
		j.device.Close()
	}
}

// item is a frame, or the report that follows an input's last frame.
type item struct {
	frame *interop.Frame
	// size is that of the region in the input's first frame.
	size   image.Point
	report *Report
}

func (i item) Release() {
	if i.frame != nil {
		i.frame.Release()
	}
}

// intake is what went into a stage: some frames, and the reports of the inputs that ended among them.
type intake struct {
	// seat is the place of the job that it went into.
	seat    int
	stamps  []interop.Stamp
	reports []Report
}

func (j *job) intakeOf(items []item) intake {
	in := intake{seat: j.seat.place}
	for _, i := range items {
		if i.frame == nil {
			in.reports = append(in.reports, *i.report)
		} else {
			in.stamps = append(in.stamps, i.frame.Stamp)
		}
	}
	return in
}

// finish tells of ended inputs, and reports whether the loop wants more.
func finish[T any](j *job, reports []Report, yield func(*T, error) bool) bool {
	for _, report := range reports {
		if j.OnDone != nil {
			j.OnDone(report)
		}
		if report.Status == Failed && !yield(nil, &InputError{Source: report.Source, Err: report.Err}) {
			return false
		}
	}
	return true
}

// needs is what a job's stage asks of each input.
type needs struct {
	// color is set where frames become RGB, and pairs where each is compared with the one before.
	color, pairs bool
}

// stoppers lets a stage end an input that is being read.
type stoppers struct{ byInput sync.Map }

func (s *stoppers) add(input int, stop context.CancelCauseFunc) (remove func()) {
	s.byInput.Store(input, stop)
	return func() { s.byInput.Delete(input) }
}

func (s *stoppers) stop(input int, cause error) {
	if stop, isOpen := s.byInput.Load(input); isOpen {
		stop.(context.CancelCauseFunc)(cause)
	}
}
