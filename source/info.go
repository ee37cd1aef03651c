package source

import (
	"cmp"
	"math"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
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
	// PixelFormat is FFmpeg's name for the coded format, or "". A hardware decoder may lay it out otherwise.
	PixelFormat string
	FrameRate   float64
	// Duration and Frames are 0 if unknown. Headers can be wrong about both, unless Exact is set.
	Duration time.Duration
	Frames   int
	Exact    bool
	// BitRate is in bits a second, or 0 if unknown.
	BitRate int64
	// Selected estimates how many frames the selection will give. It is 0 if unknown.
	Selected int
}

// Info describes the input of an open reader. For a live input that has not answered yet, only Live is known.
func (r *Reader) Info() (info Info) {
	switch {
	case r.feed != nil:
		info = r.feed.info
	case r.config.Exact && r.index != nil:
		info = exactInfo(r.index)
	case r.stream != nil:
		info = infoOf(r.stream)
	}
	info.Live = r.live
	if r.live && r.input != nil && r.input.Remote != nil {
		info.Duration, info.Frames = 0, 0
	}
	info.Selected = r.config.estimate(info)
	return info
}

func infoOf(s *demux.Stream) Info {
	return Info{
		Container: s.Container, Still: s.IsStill, Stream: s.Index, Codec: s.Codec, Profile: s.Profile,
		FrameRate: s.Rate.Float64(), Duration: s.Duration, Frames: s.Frames, BitRate: s.BitRate,
		PixelFormat: string(decode.FormatOf(s.Parameters.PixelFormat())),
	}
}

func exactInfo(x *index.Index) Info {
	info := infoOf(x.Stream)
	info.Frames = x.Len()
	info.Duration = x.Duration()
	info.Exact = true
	info.BitRate = x.BitRate()
	info.Still = x.Len() == 1
	return info
}

// estimate returns about how many frames the selection gives, or 0 if that is unknown.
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
	span := end - max(s.Start, s.Part.From)
	const roundingError = 0.01
	n := max(int(math.Ceil(span.Seconds()*rate/float64(max(s.Every, 1))-roundingError)), 0)
	if s.Frames != nil || s.Times != nil || s.Count > 0 || s.Keyframes {
		n = len(s.Frames) + len(s.Times) + s.Count
	}
	if s.Limit > 0 && (n == 0 || s.Limit < n) {
		return s.Limit
	}
	return n
}

// estimateWork returns about how many pictures must be decoded for the selection.
func (s Selection) estimateWork(info Info) int {
	const packetsPerPicture = 15
	window := Selection{Start: s.Start, End: s.End, Part: s.Part}.estimate(info)
	if s.rules() == 0 {
		return s.estimate(info)
	}
	return min(window, packetsPerPicture*cmp.Or(s.estimate(info), window))
}
