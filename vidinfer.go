// Package vidinfer turns video into tensors without the pixels leaving the GPU.
//
// A job chooses a device and a decoder, reads many inputs at once, and sends their frames through a graph of stages.
// [Frames], [Tensors], [Motion] and [Infer] are loops over ready-made graphs. [Run] runs a graph of your own, made of
// the same stages ([Job.Convert], [Job.Motion], [Job.Infer] and others) and those of package pipeline.
//
// [Sampler] and [Video] read frames in any order instead.
package vidinfer

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Inputs makes inputs of files, URLs, cameras, "-", folders and "@LIST" files, as [source.Inputs] does.
func Inputs(paths ...string) []source.Input { return source.Inputs(paths...) }

// Config says how a job runs. The zero value reads every frame, by the fastest route.
type Config struct {
	// Source selects frames, and may name a decoder.
	Source source.Config
	// Device is "auto" (the default), "cuda[:N]", "opencl[:N]", "cpu" or "go". A named device that cannot serve is an
	// error. Several names, with commas between, share the inputs. Under "auto", so do all GPUs of one model where there
	// is work enough. Batch and Jobs are for each device.
	Device string
	// OwnDevice, if set, is used in place of Device, and is left open. It saves opening a device for each job, and may
	// have adopted the caller's context.
	OwnDevice *interop.Device
	// Batch is the number of frames in a batch, gathered across inputs. By default it suits the device and the frames,
	// and a batch does not wait for a slow input. If it is set, a batch is smaller only at the end, before a change of
	// size, in a branch that is joined, and while a live input is open.
	Batch int
	// Jobs is the most files open at once. The default is 20 with NVDEC, 4 with VA-API, and otherwise one for each
	// core. Live inputs are all open at once.
	Jobs int
	// Roster, if set, adds and removes inputs while the job runs.
	Roster *Roster
	// Monitor, if set, shows the job.
	Monitor *Monitor
	// Skip, if set, says which inputs are to be reported as Skipped and not read. Calls come from many goroutines.
	Skip func(input int) bool

	// OnFrame, if set, sees each selected frame before the first stage. It returns that frame to keep it, nil to drop it,
	// or a new frame to take its place, such as a View of a region or a painted Clone. An error fails the frame's input.
	//
	// OnFrame only borrows the frame, whose pixels are read-only. A new frame passes to the job, and gets the old frame's
	// stamp. Calls come from one goroutine for each device. [Probe], [Sampler] and [Video] do not call it.
	OnFrame func(*interop.Frame) (*interop.Frame, error)
	// OnOpen, if set, hears of each input once it is open. Calls come from many goroutines.
	OnOpen func(input int, info source.Info)
	// OnChange, if set, hears when a live input's pictures start to flow, and of each fault after which it is retried.
	// Calls come from many goroutines, and hold that input up.
	OnChange func(Change)
	// OnDone, if set, hears how each input ended. It runs on the goroutine of the loop, after the input's last result.
	// If the job is cancelled, fails or is left early, the remaining inputs are reported then, with [Report.Stopped].
	OnDone func(Report)
}

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	switch {
	case c.Batch < 0 || c.Batch > convert.MaxBatch:
		return fmt.Errorf("batch %d: want 1 to %d", c.Batch, convert.MaxBatch)
	case c.Jobs < 0:
		return fmt.Errorf("jobs %d: want 1 or more", c.Jobs)
	}
	return c.Source.Validate()
}

// newCore returns a job on the device of that name, which is not open yet.
func (c Config) newCore(inputs []source.Input, device string) *job.Job {
	core := job.Config{
		Inputs: inputs, Source: c.Source, DeviceName: device, OwnDevice: c.OwnDevice, Batch: c.Batch, Jobs: c.Jobs,
		ShouldSkip: c.Skip, OnOpen: c.OnOpen,
	}
	if c.Roster != nil {
		core.Roster = &c.Roster.roster
	}
	if c.Monitor != nil {
		core.Watch = c.Monitor.watch
	}
	if c.OnChange != nil {
		core.OnChange = func(name string, input int, fault error, route source.Route) {
			c.OnChange(Change{Source: name, Input: input, Fault: fault, Route: route})
		}
	}
	return job.New(core)
}

// openCore returns an open job that runs no graph.
func (c Config) openCore(inputs []source.Input, device string) (*job.Job, error) {
	if err := cmp.Or(c.Validate(), descriptors.Check()); err != nil {
		return nil, err
	}
	core := c.newCore(inputs, device)
	if err := core.Open(nil); err != nil {
		core.Close()
		return nil, err
	}
	return core, nil
}

// Roster adds inputs to a running job, and removes them. The job goes on until the roster is closed and its inputs have
// ended. The zero value is ready, and serves one job. Its methods never block, and may be called from any goroutine,
// the loop's body too.
type Roster struct{ roster schedule.Roster }

// Add starts an input, unless the roster is closed. Inputs are numbered on from the job's own. For a folder or a list,
// add each of its [Inputs].
func (r *Roster) Add(in source.Input) { r.roster.Add(in) }

// Remove ends the inputs whose results have that source, the job's own too. Frames that are on their way still come,
// and then the report, which for an unfinished file is [Skipped].
func (r *Roster) Remove(name string) { r.roster.Remove(name) }

// Close says that no more inputs will be added. It may be repeated.
func (r *Roster) Close() { r.roster.Close() }

// Monitor shows the job whose config names it, over HTTP: Prometheus metrics at /metrics, health at /healthz, and at /
// a page with each input's picture and results. A picture is made only when a browser asks for it.
//
// A monitor answers to IP addresses, localhost and the machine's name. Beyond loopback it also answers to the names of
// a local network, or with a password to any name.
type Monitor struct {
	watch  *watch.Watch
	access *watch.Access
}

// NewMonitor returns a monitor for one job at a time.
func NewMonitor() *Monitor { return &Monitor{watch: watch.New(), access: new(watch.Access)} }

// AllowHosts adds names to answer to, such as a reverse proxy's. Call it before serving.
func (m *Monitor) AllowHosts(names ...string) { m.access.Hosts = append(m.access.Hosts, names...) }

// SetPassword makes the monitor ask for a password, by HTTP's Basic authentication with any user's name. A bare
// /healthz needs none. Call it before serving.
func (m *Monitor) SetPassword(password string) { m.access.Password = password }

// ServeHTTP implements [http.Handler].
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.access.Admit(w, r) {
		m.watch.ServeHTTP(w, r)
	}
}
