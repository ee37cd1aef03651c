package job

import (
	"context"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Hook is the stage that lets a user's function keep, drop or replace each frame. The function's error fails the
// frame's input alone.
func (j *Job) Hook(frames Frames, hook func(*interop.Frame) (*interop.Frame, error)) Frames {
	losses, hasFailed := window.Losses{}, map[int]bool{}
	return pipeline.Process(frames, pipeline.Processor[*interop.Frame, *interop.Frame]{
		Item: func(_ context.Context, frame *interop.Frame, emit func(*interop.Frame) error) error {
			defer frame.Release()
			if hasFailed[frame.Input] {
				return nil
			}
			kept, err := j.callHook(hook, frame)
			if err != nil {
				hasFailed[frame.Input] = true
				j.Fail(frame.Input, err)
				return nil
			}
			if kept == nil {
				return nil
			}
			return emit(window.Restamp(kept, losses.Restore(frame.Stamp)))
		},
		InputEnded: func(input int, _ func(*interop.Frame) error) error {
			delete(losses, input)
			delete(hasFailed, input)
			return nil
		},
	})
}

// callHook borrows the frame, and returns an owned frame or nil.
func (j *Job) callHook(hook func(*interop.Frame) (*interop.Frame, error), frame *interop.Frame,
) (*interop.Frame, error) {
	kept, err := hook(frame)
	if kept == frame {
		frame.Retain()
	} else if kept != nil && err == nil {
		err = j.checkReplacement(kept)
	}
	if err == nil {
		return kept, nil
	}
	if kept != nil {
		kept.Release()
	}
	return nil, fmt.Errorf("frame %d: %w", frame.Number, err)
}

func (j *Job) checkReplacement(frame *interop.Frame) error {
	if err := frame.Validate(); err != nil {
		return fmt.Errorf("the frame that OnFrame returned: %w", err)
	}
	return j.checkColor(frame)
}
