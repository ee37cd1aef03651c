// Package vidinfer turns video into tensors without the pixels leaving the GPU.
//
// It is the short way in: it chooses a device and a decoder, opens many inputs at once, and lets a loop range over
// the results. The packages below it offer each stage by itself.
package vidinfer

import (
	"fmt"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Inputs makes inputs of files, URLs, cameras, "-", folders and "@LIST" files, as [source.Inputs] does.
func Inputs(paths ...string) []source.Input { return source.Inputs(paths...) }

// Config says how a job runs. The zero value reads every frame, by the fastest route.
type Config struct {
	// Source selects frames, and may name a decoder.
	Source source.Config
	// Device is "auto" (the default), "cuda[:N]", "opencl[:N]" or "go". A named one that cannot serve is an error.
	// Several, with commas between, share the inputs. So do, under "auto", the GPUs of one model where there is work
	// enough. Batch and Jobs are for each.
	Device string
	// OwnDevice, if set, is used in place of Device, and is left open. It saves opening a device for each job, and can
	// be one that has adopted the caller's context.
	OwnDevice *interop.Device
	// Batch is the frames in a batch, gathered across inputs. Only the last is smaller, and one before a change of
	// size. By default it suits the device and the frames, and a batch does not wait for a slow input. Live
	// frames never wait for a batch to fill.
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

	// OnOpen, if set, hears of each input once it is open. Calls come from many goroutines.
	OnOpen func(input int, info source.Info)
	// OnChange, if set, hears when a live input's pictures start to flow, and of each fault that it will be retried
	// after. Calls come from many goroutines, and hold that input up.
	OnChange func(Change)
	// OnDone, if set, hears how each input ended. It runs on the goroutine of the loop, after the input's last result.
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

// Change is news of a live input.
type Change struct {
	// Source and Input are as in [Report].
	Source string
	Input  int
	// Fault is nil once pictures flow, by Route.
	Fault error
	Route source.Route
}

// Status is how an input ended.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Damaged inputs gave the frames that decode.
	Damaged Status = "damaged"
	// Failed inputs may have given some frames first.
	Failed Status = "failed"
	// Skipped inputs were not read or not finished, through no fault of their own.
	Skipped Status = "skipped"
)

// Report is how an input ended.
type Report struct {
	// Source is the input's name, and Input its place in the list of inputs.
	Source string
	Input  int
	Status Status
	// Frames counts those selected and decoded.
	Frames int
	// Dropped counts a live input's selected frames that were lost, and Faults its connections that failed.
	Dropped, Faults int
	// Route is the zero value if the input did not open.
	Route source.Route
	// Err is the failure or the first damage.
	Err error
	// Warnings say what could only be approximated.
	Warnings []string
}

// InputError is the failure of one input. The others go on, and so may the loop that gets it.
type InputError struct {
	Source string
	Err    error
}

func (e *InputError) Error() string { return e.Source + ": " + e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }
