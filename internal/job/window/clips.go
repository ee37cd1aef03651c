package window

import (
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Clip owns its frames.
type Clip = pipeline.Items[*interop.Frame]

// Clipper groups each input's frames into clips. No clip spans a gap, and a short clip repeats its last frame.
type Clipper struct {
	length, stride int
	open           map[int]*openClip
	losses         Losses
}

type openClip struct {
	frames Clip
	// last is the stamp of the input's latest frame.
	last interop.Stamp
	// fresh counts the frames that no clip has held yet.
	fresh int
	// skip counts the frames to pass over before the next clip starts.
	skip int
}

// NewClipper makes clips of length frames, which start stride frames apart. It is for one goroutine. Close must follow.
func NewClipper(length, stride int) *Clipper {
	return &Clipper{length: length, stride: stride, open: map[int]*openClip{}, losses: Losses{}}
}

// Add borrows a frame, and returns the clips that it completes.
func (c *Clipper) Add(frame *interop.Frame) (clips []Clip) {
	if open := c.open[frame.Input]; open != nil && GapBetween(open.last, frame.Stamp) {
		clips = c.finish(frame.Input)
	}
	if c.open[frame.Input] == nil {
		c.open[frame.Input] = new(openClip)
	}
	open := c.open[frame.Input]
	open.last = frame.Stamp
	if open.skip > 0 {
		open.skip--
		return clips
	}
	open.frames = append(open.frames, frame.Retain())
	open.fresh++
	if len(open.frames) < c.length {
		return clips
	}
	clips = append(clips, c.clipOf(open.frames))
	spent := min(c.stride, c.length)
	open.frames[:spent].Release()
	open.frames, open.fresh, open.skip = open.frames[spent:], 0, c.stride-spent
	return clips
}

// EndInput returns an input's last clip, if any of its frames is in no clip yet.
func (c *Clipper) EndInput(input int) []Clip {
	defer delete(c.losses, input)
	return c.finish(input)
}

func (c *Clipper) finish(input int) (clips []Clip) {
	open := c.open[input]
	if open == nil {
		return nil
	}
	if open.fresh > 0 {
		clips = append(clips, c.clipOf(open.frames))
	}
	open.frames.Release()
	delete(c.open, input)
	return clips
}

// clipOf borrows the frames.
func (c *Clipper) clipOf(frames Clip) Clip {
	clip := make(Clip, c.length)
	for i := range clip {
		clip[i] = frames[min(i, len(frames)-1)].Retain()
	}
	clip[0] = Restamp(clip[0], c.losses.restoreUpTo(clip[0].Stamp, frames[len(frames)-1].Stamp))
	return clip
}

// Close releases the frames of unfinished clips.
func (c *Clipper) Close() {
	for _, open := range c.open {
		open.frames.Release()
	}
	clear(c.open)
}
