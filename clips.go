package vidinfer

import (
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// clipper groups each input's frames into clips, which start every so many frames.
type clipper struct {
	length, stride int
	open           map[int]*openClip
}

type openClip struct {
	frames pipeline.Items[*interop.Frame]
	// fresh counts the frames that no clip has held yet, and skip those to pass over before the next clip.
	fresh, skip int
	lost        losses
}

func newClipper(j *job, length, stride int) *clipper {
	c := &clipper{length, stride, map[int]*openClip{}}
	j.cleanup = append(j.cleanup, func() {
		for _, clip := range c.open {
			clip.frames.Release()
		}
	})
	return c
}

func (c *clipper) steps(items []item) (all []*step, _ error) {
	for _, i := range items {
		if i.frame == nil {
			all = c.end(all, i.report.Input)
			continue
		}
		if i.frame.Gap { // no clip spans one
			all = c.end(all, i.frame.Input)
		}
		clip := c.open[i.frame.Input]
		if clip == nil {
			clip = new(openClip)
			c.open[i.frame.Input] = clip
		}
		if clip.lost.add(i.frame); clip.skip > 0 {
			clip.skip--
			continue
		}
		if clip.frames, clip.fresh = append(clip.frames, i.frame.Retain()), clip.fresh+1; len(clip.frames) == c.length {
			all = append(all, c.step(clip))
			done := min(c.stride, c.length)
			clip.frames[:done].Release()
			*clip = openClip{frames: clip.frames[done:], skip: c.stride - done}
		}
	}
	return all, nil
}

// end adds an input's last clip, if any frame is in none yet.
func (c *clipper) end(all []*step, input int) []*step {
	if clip := c.open[input]; clip != nil {
		if clip.fresh > 0 {
			all = append(all, c.step(clip))
		}
		clip.frames.Release()
		delete(c.open, input)
	}
	return all
}

// step repeats the last frame of a clip that is short.
func (c *clipper) step(clip *openClip) *step {
	frames := slices.Concat(clip.frames, slices.Repeat(clip.frames[len(clip.frames)-1:], c.length-len(clip.frames)))
	frames[0] = clip.lost.settle(frames[0])
	defer frames[0].Release()
	s := newStep(frames...)
	for _, frame := range s.frames {
		s.Frames = append(s.Frames, frame.Number)
	}
	return s
}
