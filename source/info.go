package source

import (
	"cmp"
	"math"
	"time"
)

// Info is what an input's headers say. Format, size and colour come with each frame, since they can change.
type Info struct {
	Container string
	// Live inputs drop frames rather than fall behind.
	Live bool
	// Still is set for a single picture.
	Still bool
	// Stream is the chosen stream's index.
	Stream         int
	Codec, Profile string
	FrameRate      float64
	// Duration and Frames are 0 if unknown. Headers can be wrong about both.
	Duration time.Duration
	Frames   int
	// Selected estimates how many frames the selection will give, or is 0.
	Selected int
}

// Info describes the input of an open reader. Of a live one that is not connected, it says only that it is live.
func (r *Reader) Info() (info Info) {
	switch {
	case r.feed != nil:
		info = r.feed.info
	case r.demuxer != nil:
		info = r.demuxer.info
	}
	if info.Live = r.live; r.live && r.location != nil && r.location.Remote != nil {
		info.Duration, info.Frames = 0, 0
	}
	info.Selected = r.config.estimate(info)
	return info
}

func (d *demuxer) describe() Info {
	parameters := d.stream.CodecParameters()
	info := Info{
		Container: d.format.InputFormat().Name(), Stream: d.stream.Index(),
		Codec: parameters.CodecID().Name(), Profile: parameters.ProfileName(),
		FrameRate: d.rate.Float64(), Frames: int(d.stream.NbFrames()),
	}
	info.Still = info.Frames == 1 || d.isImage() && !d.location.IsPipe()
	if ticks := d.stream.Duration(); ticks > 0 {
		info.Duration = d.span(ticks)
	} else if d.format.Duration() > 0 {
		info.Duration = time.Duration(d.format.Duration()) * time.Microsecond
	}
	return info
}

func (s Selection) estimate(info Info) int {
	end, rate := info.Duration, info.FrameRate
	if info.Frames > 0 && info.Duration > 0 {
		rate = float64(info.Frames) / info.Duration.Seconds()
	}
	if s.End > 0 && (end == 0 || s.End < end) {
		end = s.End
	}
	if s.Part.To > 0 && (end == 0 || s.Part.To < end) {
		end = s.Part.To
	}
	if s.FPS > 0 {
		rate = min(rate, s.FPS)
	}
	n := max(int(math.Ceil((end-max(s.Start, s.Part.From)).Seconds()*rate/float64(max(s.Every, 1))-0.01)), 0)
	if s.Frames != nil || s.Count > 0 || s.Keyframes {
		n = len(s.Frames) + s.Count
	}
	if s.Limit > 0 && (n == 0 || s.Limit < n) {
		return s.Limit
	}
	return n
}

// estimateWork gives about how many pictures a selection has decoded.
func (s Selection) estimateWork(info Info) int {
	const packetsForAPicture = 15
	window := Selection{Start: s.Start, End: s.End, Part: s.Part}.estimate(info)
	if s.rules() == 0 {
		return s.estimate(info)
	}
	return min(window, packetsForAPicture*cmp.Or(s.estimate(info), window))
}
