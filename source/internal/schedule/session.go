package schedule

import (
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Request describes one reading of a stream.
type Request struct {
	Stream *demux.Stream
	// OnHardware is set if the stream is to be offered to the pool's.
	OnHardware bool
	// Threads is for a software decoder, or 0 for the default.
	Threads int
	// Work estimates the pictures to decode, and Frames those to give. Both are 0 if unknown, as for a live input.
	Work, Frames int
	// Decoders, if above 1, is how many software decoders share the segments. A GPU's idle ones share them likewise.
	Decoders int
	// MayGrow is set if more readings are likely to follow, and so repay the opening of one more of the GPU's decoders.
	MayGrow bool
	IsLive  bool
	// Software, if not nil, keeps software decoders between readings.
	Software *decode.Cache
}

// Session is one reading's share of a pool. It is for one goroutine.
type Session struct {
	Request
	pool *Pool
	// onGPU is set while the session counts among the pool's.
	onGPU, usedSpareCores bool
	// spareCores counts those that have the whole stream.
	spareCores int
	// frameBytes is about what a picture takes.
	frameBytes int
	maySplit   bool
}

// Open starts a session. Close must follow.
func (p *Pool) Open(request Request) *Session {
	s := &Session{Request: request, pool: p}
	s.frameBytes = frameBytes(s.Stream)
	if !request.OnHardware {
		return s
	}
	// A short file goes whole to spare cores, and a long one is shared with them.
	isLong := p.repays(severalOpenings, s.Work)
	if s.Work > 0 && !isLong {
		s.spareCores = p.acquireForFile(request)
	}
	if s.spareCores > 0 {
		s.usedSpareCores, s.Threads = true, s.spareCores
		return s
	}
	p.sessions.Add(1)
	s.onGPU = true
	s.maySplit = isLong && p.Engines > 0 && s.frameBytes > 0 && slices.Contains([]string{"h264", "hevc", "vp9", "av1"}, s.Stream.Codec)
	return s
}

// frameBytes returns 0 for a format that kernels do not read.
func frameBytes(stream *demux.Stream) (bytes int) {
	p := stream.Parameters
	layout := planes.Layout(decode.FormatOf(p.PixelFormat()))
	if layout == nil {
		return 0
	}
	for plane := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(plane, p.Width(), p.Height())
		bytes += rowBytes * rows
	}
	return bytes
}

// OnGPU reports whether the stream goes to the GPU first.
func (s *Session) OnGPU() bool { return s.onGPU }

// MaySplit reports whether the stream is worth several of the GPU's decoders.
func (s *Session) MaySplit() bool { return s.maySplit }

// UsedSpareCores reports whether any of the stream has been decoded in software because the GPU was busy.
func (s *Session) UsedSpareCores() bool { return s.usedSpareCores }

// OpenDecoder returns one for the session's stream, which in software has so many threads.
func (s *Session) OpenDecoder(threads int) (decode.Decoder, error) {
	if !s.onGPU {
		return decode.Software(s.Stream, threads, s.Software), nil
	}
	decoder, _, err := s.pool.Hardware.Open(s.Stream, decode.Options{Threads: threads, IsLive: s.IsLive})
	return decoder, err
}

// NoteDemand hears how long a frame took to decode, and how long its consumer then kept the session waiting.
func (s *Session) NoteDemand(decoding, waiting time.Duration) {
	if s.onGPU {
		s.pool.demand.note(decoding, waiting)
	}
}

// Close follows the closing of the session's decoders. It does nothing for nil.
func (s *Session) Close() {
	if s == nil {
		return
	}
	if s.onGPU {
		s.pool.sessions.Add(-1)
	}
	if s.spareCores > 0 {
		s.pool.SpareCores.Release(int64(s.spareCores))
	}
	s.onGPU, s.spareCores = false, 0
}
