package vidinfer

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"runtime"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// nvdecJobs keeps each of a large GPU's seven decoding engines fed by two streams.
// The GPUs behind VA-API have up to two.
const nvdecJobs, vaapiJobs = 16, 4

// job is a device and a decoder, chosen for a list of inputs.
type job struct {
	Config
	inputs []source.Input
	device *interop.Device
	opener *source.Opener
	// skipped says why no faster device was chosen.
	skipped []string
	// engine is empty where no model is run.
	engine  string
	cleanup []func()
}

// newJob fails if invalid says that the call is wrong.
func newJob(inputs []source.Input, config Config, invalid error) (*job, error) {
	if err := cmp.Or(invalid, config.Validate()); err != nil {
		return nil, err
	}
	return newJobOn(nil, inputs, config)
}

// newJobOn takes ownership of the device. If that is nil, the config chooses.
func newJobOn(device *interop.Device, inputs []source.Input, config Config) (_ *job, err error) {
	j := &job{Config: config, inputs: inputs, device: cmp.Or(config.On, device)}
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
	if j.opener, err = source.NewOpener(j.device, config.Source); err != nil {
		j.close()
		return nil, err
	}
	if j.opener.Decoder() == source.NVDEC {
		j.Jobs = cmp.Or(j.Jobs, nvdecJobs)
	}
	if j.opener.Decoder() == source.VAAPI {
		j.Jobs = cmp.Or(j.Jobs, vaapiJobs)
	}
	j.Jobs = cmp.Or(j.Jobs, cores)
	return j, nil
}

func (j *job) close() {
	for _, cleanup := range j.cleanup {
		cleanup()
	}
	if j.opener != nil {
		j.opener.Close()
	}
	if j.On == nil {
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

func reportsOf(items []item) (reports []Report) {
	for _, i := range items {
		if i.frame == nil {
			reports = append(reports, *i.report)
		}
	}
	return reports
}

// frames decodes the inputs, several at once. An input's failure goes into its report, and stops nothing.
func (j *job) frames(buffer int) pipeline.Stream[item] {
	indices := make([]int, len(j.inputs))
	for i := range indices {
		indices[i] = i
	}
	return pipeline.FanIn(indices, j.Jobs, buffer, func(ctx context.Context, index int, emit func(item) error) error {
		report := &Report{Source: j.inputs[index].Source(), Input: index, Status: OK}
		if err := j.read(ctx, report, emit); err != nil {
			report.Status, report.Err = Failed, err
		}
		return emit(item{report: report}) // fails if the pipeline has stopped, which is then no fault of the input's
	})
}

func (j *job) read(ctx context.Context, report *Report, emit func(item) error) error {
	reader, err := j.opener.Open(ctx, j.inputs[report.Input])
	if err != nil {
		return err
	}
	defer func() {
		report.Route, report.Warnings = j.route(reader), reader.Warnings()
		if report.Err = reader.Damage(); report.Err != nil {
			report.Status = Damaged
		}
		reader.Close()
	}()
	if j.OnOpen != nil {
		j.OnOpen(report.Input, reader.Info())
	}
	var size image.Point
	for frame, err := range reader.Frames() {
		if err != nil {
			return err
		}
		if report.Frames == 0 {
			size = frame.Region().Size()
		}
		if frame.Input != report.Input { // a repeated frame is already shared
			frame.Input = report.Input
		}
		if err := emit(item{frame: frame, size: size}); err != nil {
			return err
		}
		report.Frames++
	}
	return nil
}

func (j *job) route(reader *source.Reader) source.Route {
	route := reader.Route()
	route.Engine, route.Reasons = j.engine, slices.Concat(j.skipped, route.Reasons)
	return route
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
