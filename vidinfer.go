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

// Files makes inputs of files, URLs, "-", folders and "@LIST" files, as [source.Expand] does.
func Files(paths ...string) []source.Input { return source.Expand(paths...) }

// Config says how a job runs. The zero value reads every frame, by the fastest route.
type Config struct {
	// Source selects frames, and may name a decoder.
	Source source.Config
	// Device is "auto" (the default), "cuda[:N]", "opencl[:N]" or "go". A named one that cannot serve is an error.
	Device string
	// On, if set, is used in place of Device, and is left open. It saves opening a device for each job, and can be
	// one that has adopted the caller's context.
	On *interop.Device
	// Batch is the frames in a batch, gathered across inputs. Only the last is smaller, and one before a change of
	// size. By default it suits the device and the frames, and a batch does not wait for a slow input.
	Batch int
	// Jobs is the most inputs open at once. The default is 16 with NVDEC, and otherwise one for each core.
	Jobs int

	// OnOpen, if set, hears of each input once it is open. Calls come from many goroutines.
	OnOpen func(input int, info source.Info)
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

// Status is how an input ended.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Damaged inputs gave the frames that decode.
	Damaged Status = "damaged"
	// Failed inputs may have given some frames first.
	Failed Status = "failed"
	// Skipped inputs were not finished, through no fault of their own.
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
