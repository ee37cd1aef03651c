package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/video"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// EventConfig says where events go.
type EventConfig struct {
	// InferenceConfig says where the JSON lines and the annotated videos go. Its OnNote is also told when files cannot
	// be written, and may be called from any goroutine.
	InferenceConfig
	// Snapshots, if set, is a folder that gets a JPEG of each event.
	Snapshots string
	// Clips, if set, is a folder that gets a clip of each event, from Before the event until After it. The job's
	// Source.Recorder must then be set to [Events.Recorder].
	Clips         string
	Before, After time.Duration
}

// Validate reports the first thing that is wrong with the config.
func (c EventConfig) Validate() error {
	if err := c.InferenceConfig.Validate(); err != nil {
		return err
	}
	switch {
	case c.HoldsArrays():
		return fmt.Errorf("%s cannot hold events: write .jsonl", c.Path)
	case c.Before < 0 || c.After < 0:
		return errors.New("the times before and after an event cannot be negative")
	case c.Snapshots == Stdout || c.Clips == Stdout:
		return errors.New("snapshots and clips need a folder, and cannot go to standard output")
	}
	return nil
}

// Events writes the events of the stage Job.Events as JSON lines, with their snapshots and clips. It is safe for
// concurrent use.
//
// Events go on when a snapshot, a clip or an annotated video cannot be written, as on a full disk. With a broker, they
// also go on when their own file cannot be written. Close then reports the failure.
type Events struct {
	files *eventFiles
	note  func(format string, args ...any)

	// mu guards the remaining fields, and the names and pictures of files.
	mu  sync.Mutex
	out *Inferences
	// shapes holds the lines and zones of each input that has had a frame.
	shapes map[int]events.Counts
	// lineErrs and videoErrs hold why each of those files, by its key, is no longer written.
	lineErrs, videoErrs map[int]error
	// passedOver is the first failure that the events went on after.
	passedOver error
}

// CreateEvents fails at once if an output cannot be written. Close must follow.
func CreateEvents(ctx context.Context, config EventConfig) (*Events, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	out, err := CreateInferences(ctx, config.InferenceConfig)
	if err != nil {
		return nil, err
	}
	files, err := newEventFiles(ctx, config, out.group.Note)
	if err != nil {
		return nil, errors.Join(err, out.Close(Discard))
	}
	return &Events{
		files: files, note: out.group.Note, out: out,
		shapes: map[int]events.Counts{}, lineErrs: map[int]error{}, videoErrs: map[int]error{},
	}, nil
}

// Recorder returns the recorder that cuts the clips, or nil without clips. The sink closes it.
func (e *Events) Recorder() *source.Recorder { return e.files.recorder }

// WriteFrame adds a frame to its input's annotated video. The caller still owns the inference.
func (e *Events) WriteFrame(inference *infer.Inference, counts events.Counts) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	stamp := inference.Frame.Stamp
	e.shapes[stamp.Input] = counts
	e.out.journal.Observe(stamp)

	if key := e.out.videos.Key(stamp.Input); e.videoErrs[key] == nil {
		draw := func(c *canvas.Canvas) { c.ResultWithCounts(inference.Result, counts) }
		err := e.out.videos.Use(stamp, func(f *video.File) error { return f.Add(inference.Device, inference.Frame, draw) })
		e.passOver(e.videoErrs, key, err)
	}
	// An input without events gets its empty file too.
	return e.out.lines.Use(stamp, func(*lines.Writer) error { return nil })
}

// passOver stops the writing of one file, if err is not nil.
func (e *Events) passOver(failed map[int]error, key int, err error) {
	if err != nil {
		failed[key] = err
		e.passedOver = cmp.Or(e.passedOver, err)
		e.note("%v; the events go on", err)
	}
}

// WantsEventFrames reports whether there are snapshots to take.
func (e *Events) WantsEventFrames() bool { return e.files.snapshots != nil }

// WriteEvent adds an event without a snapshot.
func (e *Events) WriteEvent(event events.Event) error { return e.WriteEventFrame(event, nil, nil) }

// WriteEventFrame adds an event, and takes its snapshot from a frame that the device can read. The caller still owns
// the frame.
func (e *Events) WriteEventFrame(event events.Event, device *interop.Device, frame *interop.Frame) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	shapes, hasHadFrame := e.shapes[event.Input]
	if hasHadFrame || event.Kind != events.Down {
		event = e.files.add(event, shapes, device, frame)
	}
	text, err := encodeResult(event, event.Stamp)
	if err != nil {
		return err
	}
	if key := e.out.lines.Key(event.Input); e.lineErrs[key] == nil {
		err := e.out.lines.Use(event.Stamp, func(w *lines.Writer) error { return w.WriteText(text, isLive(event.Stamp)) })
		if e.out.broker == nil {
			return err
		}
		e.passOver(e.lineErrs, key, err)
	}
	return e.out.broker.publish(event.Stamp, text)
}

// Resume reports whether an earlier job has finished an input, as [Tensors.Resume] does. An input is not finished if
// its lines name a snapshot or a clip that is missing. That also covers the files that fail after their input's end.
func (e *Events) Resume(input int) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if isFinished, err := e.out.Resume(input); !isFinished || err != nil {
		return false, err
	}
	return e.files.allExist(e.out.lines.Path(input)), nil
}

// EndInput ends an input's own files. In a job, call it from Config.OnDone.
func (e *Events) EndInput(input int, ending Ending) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.shapes, input)
	e.files.endInput(input)
	if ending == Finish && (e.passedOver != nil || e.files.hasFailed.Load()) {
		ending = FinishUnrecorded // a resumed job should make what is missing
	}
	return e.out.EndInput(input, ending)
}

// Close waits for the snapshots and clips, and ends the files that are still open. It fails if anything was lost.
func (e *Events) Close(ending Ending) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	linesErr := e.out.Close(ending)
	return errors.Join(cmp.Or(e.passedOver, linesErr), e.files.close())
}

// ResultWithCounts is [Canvas.Result] over an input's lines and zones, each with its name and counts.
func (c *Canvas) ResultWithCounts(result infer.Result, counts events.Counts) {
	c.target().ResultWithCounts(result, counts)
}
