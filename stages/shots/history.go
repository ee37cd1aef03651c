package shots

import (
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// frame is what the detector knows of one frame.
type frame struct {
	thumbnail
	stamp interop.Stamp
	// clock is the frame's time in seconds. Unlike a timestamp, it always rises.
	clock float64
	// aspect is the picture's height over its width.
	aspect float64

	// step is the distance from the previous frame, and camera is the move from it.
	step   float64
	camera move
	// hasScene says that the motion stage has compared the frame with the previous frame.
	hasScene           bool
	cutScore, activity float64

	// isBlank is set for a picture of one colour.
	isBlank bool
	// isFlash is set from a flash's first frame to the first frame after it. None of these frames begins a shot.
	isFlash bool
	// isSteady says that the frame's light is that of the frames around it.
	isSteady bool
	// inTransition is set for the frames of a dissolve or a fade, and inFade for those of a fade.
	inTransition, inFade bool
	// change is set if the frame begins a shot.
	change Transition

	// held is the decoded frame, if it may become its shot's picture.
	held *interop.Frame
}

func (f *frame) releaseHeld() {
	if f.held != nil {
		f.held.Release()
		f.held = nil
	}
}

// history holds an input's last seconds. Frames are indexed from the start of the input, or from its last gap.
type history struct {
	frames []*frame
	// first is the index of the oldest frame that is held.
	first int
	// spare holds frames to use again.
	spare []*frame
}

func (h *history) at(i int) *frame { return h.frames[i-h.first] }

// end is the index after the newest frame.
func (h *history) end() int { return h.first + len(h.frames) }

// seconds returns the time from one frame to another.
func (h *history) seconds(from, to int) float64 { return h.at(to).clock - h.at(from).clock }

// slack keeps the rounding of timestamps from deciding whether a frame is within a span of time.
const slack = 0.002

// before returns the oldest frame that is within some seconds of frame i, or within count frames of it.
func (h *history) before(i int, seconds float64, count int) int {
	j := i
	for j > h.first && (i-j < count || h.seconds(j-1, i) <= seconds+slack) {
		j--
	}
	return j
}

// after returns the newest frame that is within some seconds of frame i, or within count frames of it.
func (h *history) after(i int, seconds float64, count int) int {
	j := i
	for j+1 < h.end() && (j-i < count || h.seconds(i, j+1) <= seconds+slack) {
		j++
	}
	return j
}

// path returns the camera's move from one frame to a later one.
func (h *history) path(from, to int) move {
	m := still
	for i := from + 1; i <= to; i++ {
		m = m.then(h.at(i).camera)
	}
	return m
}

// steadyPath returns the move that takes some seconds, at the camera's speed between two frames.
func (h *history) steadyPath(from, to int, seconds float64) move {
	if from == to {
		return still
	}
	return h.path(from, to).times(seconds / h.seconds(from, to))
}

// push adds a frame with zero fields.
func (h *history) push() *frame {
	var f *frame
	if last := len(h.spare) - 1; last >= 0 {
		f, h.spare = h.spare[last], h.spare[:last]
		*f = frame{}
	} else {
		f = new(frame)
	}
	h.frames = append(h.frames, f)
	return f
}

// forget drops the frames before index i.
func (h *history) forget(i int) {
	old := h.frames[:i-h.first]
	for _, f := range old {
		f.releaseHeld()
	}
	h.spare = append(h.spare, old...)
	h.frames = slices.Delete(h.frames, 0, len(old))
	h.first = i
}
