// Package job is the part of a job that every graph shares: a device and a decoder, the reading of many inputs, and
// how each input ended.
package job

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/job/admission"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

const (
	// vaapiJobs gives two streams to each engine. The GPUs behind VA-API have up to two.
	vaapiJobs = 4
	// maxDecoderThreads is the most that FFmpeg's software decoders gain from.
	maxDecoderThreads = 16
)

// Config is what a job takes from the public config. Its pointers and functions may be nil.
type Config struct {
	Inputs []source.Input
	Source source.Config
	// DeviceName is one device's name, or "auto". OwnDevice takes its place, and is left open.
	DeviceName string
	OwnDevice  *interop.Device
	// Batch and Jobs are 0 for their defaults.
	Batch, Jobs int
	Roster      *schedule.Roster
	Watch       *watch.Watch

	ShouldSkip func(input int) bool
	OnOpen     func(input int, info source.Info)
	// OnChange gets a fault, or nil and the route once pictures flow.
	OnChange func(name string, input int, fault error, route source.Route)
}

// Needs is what a graph's stages ask of the job. They are set before the device is opened.
type Needs struct {
	// Color is set where frames become RGB.
	Color bool
	// Pairs is set where each frame is compared with the frame before.
	Pairs bool
	// OpenCL is set where a user's kernel is compiled.
	OpenCL bool
}

// Job reads inputs on one device.
type Job struct {
	Config
	Needs Needs
	Shard schedule.Shard

	// Device and Opener are nil until Open.
	Device *interop.Device
	Opener *source.Opener
	// Reasons say why no faster route was taken, and Engine names what runs the job's models.
	Reasons []string
	Engine  string

	admission *admission.Controller
	cleanups  []func()
	// annotator draws the monitor's pictures.
	annotator *Annotator

	mu sync.Mutex
	// readings holds the inputs that have been started, until their outcomes are taken.
	readings map[int]*Reading
}

// New returns a job that has no device yet. Close must follow.
func New(config Config) *Job { return &Job{Config: config, readings: map[int]*Reading{}} }

// IsAuto reports whether a device's name leaves the choice open.
func IsAuto(name string) bool { return name == "" || name == "auto" }

// WantedDevice is the name of the device to open, given the job's needs.
func (j *Job) WantedDevice() (string, error) {
	if !j.Needs.OpenCL || j.OwnDevice != nil {
		return j.DeviceName, nil
	}
	if IsAuto(j.DeviceName) {
		return string(interop.OpenCL), nil
	}
	kind, _, _ := strings.Cut(j.DeviceName, ":")
	if slices.Contains([]interop.Kind{interop.CUDA, interop.CPU, interop.Go}, interop.Kind(kind)) {
		return "", fmt.Errorf("device %s: %w", j.DeviceName, kernel.ErrNeedsOpenCL)
	}
	return j.DeviceName, nil
}

// Open gives the job a device and a decoder. It takes ownership of the device. If that is nil, the config chooses.
func (j *Job) Open(device *interop.Device) (err error) {
	j.Device = cmp.Or(j.OwnDevice, device)
	j.Opener, j.Reasons, j.admission = nil, nil, nil
	if err := j.openDevice(); err != nil {
		return err
	}
	if j.Needs.OpenCL && j.OwnDevice == nil && IsAuto(j.DeviceName) {
		j.Reasons = append(j.Reasons, "cuda: users' kernels need an OpenCL compiler")
	}
	config := j.Source
	if config.Threads == 0 && len(j.Inputs) > 1 {
		cores := runtime.GOMAXPROCS(0)
		atOnce := min(cmp.Or(j.Jobs, cores), len(j.Inputs))
		config.Threads = min(compute.CeilDiv(cores, atOnce), maxDecoderThreads)
	}
	if j.mayHaveLive() {
		j.admission = admission.New(j.frameBuffer())
		// The scheduler applies the limit instead, since dropped frames must not count.
		config.Limit = 0
	}
	j.Opener, err = source.NewOpener(j.Device, config)
	return err
}

func (j *Job) openDevice() error {
	if j.Device == nil {
		name, err := j.WantedDevice()
		if err != nil {
			return err
		}
		j.Device, j.Reasons, err = discover.Open(name)
		return err
	}
	if (*compute.Device)(j.Device).Closed() {
		return fmt.Errorf("%s: %w", j.Device.Name(), interop.ErrClosed)
	}
	return nil
}

// FilesAtOnce is the most files that are open at once.
func (j *Job) FilesAtOnce() int {
	if files := cmp.Or(j.Jobs, j.Opener.FilesAtOnce()); files > 0 {
		return files
	}
	if j.Opener.Decoder() == source.VAAPI {
		return vaapiJobs
	}
	return runtime.GOMAXPROCS(0)
}

func (j *Job) mayHaveLive() bool {
	return j.Roster != nil || slices.ContainsFunc(j.Inputs, func(in source.Input) bool {
		return j.Source.MayBeLive(in) || j.mayBecomeLive(in)
	})
}

// mayBecomeLive reports whether an input's own frames will tell whether it is live.
func (j *Job) mayBecomeLive(in source.Input) bool { return in.OwnFrames != nil && j.Source.Live == nil }

// Defer has Close call cleanup, before it closes the device. The latest is called first.
func (j *Job) Defer(cleanup func()) { j.cleanups = append(j.cleanups, cleanup) }

// Close frees what Open and Defer have given the job. The job may then be opened on another device.
func (j *Job) Close() {
	for _, cleanup := range slices.Backward(j.cleanups) {
		cleanup()
	}
	j.cleanups = nil
	if j.Opener != nil {
		j.Opener.Close()
	}
	if j.Device != nil && j.OwnDevice == nil {
		j.Device.Close()
	}
}
