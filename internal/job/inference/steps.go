package inference

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// step is a frame or a clip on its way to a result. It is due if the model must see it.
type step struct {
	infer.Inference
	// frames are owned. The first is Inference.Frame.
	frames pipeline.Items[*interop.Frame]
	// isGated is set behind the gate. flow is then the motion from the frame before, unless that had another size.
	isGated bool
	flow    *track.Flow
	// tiling is set while the step's tiles are on their way through the model.
	tiling *tiling
	// failure, if not nil, ends the step's input.
	failure error
}

// newStep owns the frames.
func newStep(frames ...*interop.Frame) *step {
	return &step{Inference: infer.Inference{Frame: frames[0], Inferred: true}, frames: frames}
}

func (s *step) Release() { s.frames.Release() }

type steps = pipeline.Items[*step]

func concat(parts pipeline.Items[steps]) steps { return slices.Concat(parts...) }

func dueSteps(batch steps) []*step {
	return slices.DeleteFunc(slices.Clone(batch), func(s *step) bool { return !s.Inferred })
}

// stepper makes frames into steps, on one goroutine.
type stepper interface {
	// add borrows the frames.
	add(frames []*interop.Frame) (steps, error)
	// endInput returns the steps that the input's end completes.
	endInput(input int) steps
	close()
}

// frameStepper makes a step of every frame.
type frameStepper struct {
	losses window.Losses
	// grid, if not nil, cuts each frame into tiles.
	grid *tile.Grid
}

func newFrameStepper(grid *tile.Grid) frameStepper { return frameStepper{window.Losses{}, grid} }

func (f frameStepper) add(frames []*interop.Frame) (batch steps, _ error) {
	for _, frame := range frames {
		s := newStep(f.losses.RestoreFrame(frame.Retain()))
		if f.grid != nil {
			s.cutIntoTiles(f.grid)
		}
		batch = append(batch, s)
	}
	return batch, nil
}

func (f frameStepper) endInput(input int) steps {
	delete(f.losses, input)
	return nil
}

func (frameStepper) close() {}

// clipStepper makes a step of every clip.
type clipStepper struct{ clipper *window.Clipper }

func newClipStepper(length, stride int) clipStepper {
	return clipStepper{window.NewClipper(length, stride)}
}

func (c clipStepper) add(frames []*interop.Frame) (batch steps, _ error) {
	for _, frame := range frames {
		batch = append(batch, clipSteps(c.clipper.Add(frame))...)
	}
	return batch, nil
}

func (c clipStepper) endInput(input int) steps { return clipSteps(c.clipper.EndInput(input)) }

func (c clipStepper) close() { c.clipper.Close() }

func clipSteps(clips []window.Clip) (batch steps) {
	for _, clip := range clips {
		s := newStep(clip...)
		for _, frame := range clip {
			s.Frames = append(s.Frames, frame.Number)
		}
		batch = append(batch, s)
	}
	return batch
}
