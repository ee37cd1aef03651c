package source

import (
	"context"
	"errors"
	"sort"
	"time"
)

var errNoTimeline = errors.New("its length cannot be known: want a file, and not a pipe or a live input")

// Timeline says exactly when each frame of a file is shown.
type Timeline struct {
	// Frames is the number of frames.
	Frames int
	// Time returns a frame's time. Time(Frames) is when the last frame leaves the screen.
	Time func(number int) time.Duration
}

// Search returns the number of the first frame at or after a time, or Frames.
func (t Timeline) Search(at time.Duration) int {
	return sort.Search(t.Frames, func(number int) bool { return t.Time(number) >= at })
}

// Timeline indexes a file, unless the process has its index already. A later reading uses the same index.
func (o *Opener) Timeline(ctx context.Context, in Input) (Timeline, error) {
	if o.config.Raw != nil {
		return o.rawTimeline(ctx, in)
	}
	video, err := o.OpenVideo(ctx, in)
	if errors.Is(err, errNoRandomAccess) {
		return Timeline{}, errNoTimeline
	}
	if err != nil {
		return Timeline{}, err
	}
	defer video.Close()
	return video.Timeline(), nil
}

// Timeline returns the times of the video's frames. It stays valid after Close.
func (v *Video) Timeline() Timeline {
	x := v.index.Load()
	return Timeline{x.Len(), func(number int) time.Duration {
		if number == x.Len() {
			return x.Duration()
		}
		return x.Frame(number).Time
	}}
}

func (o *Opener) rawTimeline(ctx context.Context, in Input) (Timeline, error) {
	reader, err := o.Open(ctx, in)
	if err != nil {
		return Timeline{}, err
	}
	defer reader.Close()
	info := reader.Info()
	if !info.Exact || info.Live {
		return Timeline{}, errNoTimeline
	}
	return Timeline{info.Frames, o.config.Raw.Time}, nil
}
