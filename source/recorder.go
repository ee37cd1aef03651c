package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/record"
)

// RecorderConfig says how much a [Recorder] keeps, and who hears of its clips.
type RecorderConfig struct {
	// Before is the most time before a frame that [Recorder.Save] will be asked for.
	Before time.Duration
	// Delay is how long after a frame's arrival Save may be called for it. The default is 30 s.
	Delay time.Duration
	// InputBytes bounds the packets that are kept of each live input, and TotalBytes those of all live inputs and pipes.
	// The defaults are 64 MiB and 512 MiB. Up to two clips that are being written keep their packets besides.
	InputBytes, TotalBytes int

	// OnSaved, if set, hears how each clip that Save has accepted has ended.
	OnSaved func(Recording)
	// OnFault, if set, is called once when clips start to fail, as on a full disk, and with nil when a clip has been
	// written again. Both callbacks run on the recorder's goroutines, one call at a time.
	OnFault func(error)
}

// Recording is a clip that has been written, or has failed.
type Recording struct {
	// Stamp is the stamp that Save was given.
	Stamp interop.Stamp
	// Paths lists the clip's files in order of time. There are several if the input's size or codec changed within the
	// clip. The path that Save returned is then the file that shows the stamp's frame.
	Paths []string
	// Short is set if the clip lacks some of its start or its end, because those packets could not be kept.
	Short bool
	Err   error
}

// Recorder cuts clips out of the packets of the inputs whose [Config] names it, without encoding. It keeps the latest
// packets of live inputs and pipes in memory, and reads those of files again. It serves one job at a time, and is safe
// for concurrent use.
type Recorder struct{ core *record.Recorder }

// NewRecorder starts a recorder. Close must follow.
func NewRecorder(config RecorderConfig) (*Recorder, error) {
	switch {
	case config.Before < 0 || config.Delay < 0:
		return nil, fmt.Errorf("a recorder's times are %v and %v: want 0 or more", config.Before, config.Delay)
	case config.InputBytes < 0 || config.TotalBytes < 0:
		return nil, fmt.Errorf("a recorder's bounds are %d and %d bytes: want 0 or more",
			config.InputBytes, config.TotalBytes)
	}
	core := record.Config{
		Keep:       clampSpan(config.Before) + clampSpan(cmp.Or(config.Delay, 30*time.Second)),
		InputBytes: cmp.Or(config.InputBytes, 64<<20),
		TotalBytes: cmp.Or(config.TotalBytes, 512<<20),
		OnSaved:    func(record.Result) {},
		OnFault:    func(error) {},
	}
	if config.OnSaved != nil {
		core.OnSaved = func(result record.Result) { config.OnSaved(Recording(result)) }
	}
	if config.OnFault != nil {
		core.OnFault = config.OnFault
	}
	return &Recorder{record.New(core)}, nil
}

// clampSpan keeps a span of time from 0 to a year, so that no sum of times overflows.
func clampSpan(span time.Duration) time.Duration { return min(max(span, 0), 365*24*time.Hour) }

// Save asks for a clip of the stamp's input, from some time before the stamp's frame to some time after it. The clip
// starts at the keyframe at or before that. Save never waits.
//
// The stem is the clip's path without an extension. Save returns the whole path: with .mp4 for H.264, HEVC and AV1,
// .webm for VP8 and VP9, and .mkv for other codecs. The file appears once it is complete, and replaces any file of that
// name. Save returns "" if there will be no clip, as for raw frames, and [RecorderConfig.OnFault] hears why.
//
// In a job, call Save from a stage or the loop's body. Once an input has been reported, it is too late.
func (r *Recorder) Save(stamp interop.Stamp, before, after time.Duration, stem string) (path string) {
	return r.core.Save(stamp, clampSpan(before), clampSpan(after), stem)
}

// EndInput frees an input's packets, once the clips that wait for them have been written. A job calls it by itself.
// With a [Reader] of your own, call it after the last Save, with the reader's Input.
func (r *Recorder) EndInput(input int) { r.core.EndInput(input) }

// Close writes the clips that are waiting, with the packets that there are. It gives up when the context ends. The
// error counts every clip that the recorder has lost, and gives the first cause. Close may be repeated.
func (r *Recorder) Close(ctx context.Context) error { return r.core.Close(ctx) }
