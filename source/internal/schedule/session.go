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
	// OnHardware is set if the pool's hardware decoder is to be tried for the stream.
	OnHardware bool
	// Threads is the thread count of a software decoder, or 0 for the default.
	Threads int
	// Work estimates the pictures to decode, and Frames estimates the frames to emit. Both are 0 if unknown, as for a live
	// input.
	Work, Frames int
	// Decoders, if above 1, makes the reading parallel from its start. In software, that many decoders share the segments.
	// On a GPU, the idle hardware decoders share them.
	Decoders int
	// MayGrow is set if more readings are likely to follow, which makes it worth opening one more hardware decoder.
	MayGrow bool
	IsLive  bool
	// AnyOrder lets the frames after the first come as they are decoded. Pictures of later GOPs then need no memory to
	// wait in, and a slow GOP holds up no decoder.
	AnyOrder bool
	// SavesMemory is as in [decode.Options]. It also allows only one hardware decoder for each engine.
	SavesMemory bool
	// Software, if not nil, keeps software decoders between readings.
	Software *decode.Cache
}

// Session is one reading's share of a pool. It is not safe for concurrent use.
type Session struct {
	Request
	pool *Pool
	// onGPU is set while the session is counted in the pool's sessions.
	onGPU, usedSpareCores bool
	// spareCores counts the spare cores that the session holds to decode its whole stream.
	spareCores int
	// frameBytes is the approximate size of a decoded picture.
	frameBytes int
	maySplit   bool
}

// Open starts a session. The caller must close it.
func (p *Pool) Open(request Request) *Session {
	s := &Session{Request: request, pool: p}
	s.frameBytes = frameBytes(s.Stream)
	if !request.OnHardware {
		return s
	}
	// A short file may go whole to spare cores. A long file stays on the GPU, and may share its segments with spare cores
	// later.
	isLong := p.paysOff(costOfSeveralOpenings, s.Work)
	if s.Work > 0 && !isLong {
		s.spareCores = p.acquireForFile(request)
	}
	if s.spareCores > 0 {
		s.usedSpareCores = true
		s.Threads = s.spareCores
		return s
	}
	p.sessions.Add(1)
	s.onGPU = true
	isSplittable := slices.Contains([]string{"h264", "hevc", "vp9", "av1"}, s.Stream.Codec)
	s.maySplit = isLong && isSplittable && p.Engines > 0 && s.frameBytes > 0
	return s
}

// frameBytes returns the size of a stream's decoded picture, or 0 for a format that kernels do not read.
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

// MaySplit reports whether the stream is worth splitting among several hardware decoders.
func (s *Session) MaySplit() bool { return s.maySplit }

// UsedSpareCores reports whether any of the stream has been decoded in software because the GPU was busy.
func (s *Session) UsedSpareCores() bool { return s.usedSpareCores }

// OpenDecoder returns a decoder for the session's stream. threads is the thread count if it decodes in software.
func (s *Session) OpenDecoder(threads int) (decode.Decoder, error) {
	if !s.onGPU {
		return decode.Software(s.Stream, threads, s.Software), nil
	}
	decoder, _, err := s.pool.Hardware.Open(s.Stream, s.decoderOptions(threads))
	return decoder, err
}

func (s *Session) decoderOptions(threads int) decode.Options {
	return decode.Options{Threads: threads, IsLive: s.IsLive, SavesMemory: s.SavesMemory}
}

// NoteDemand records how long a frame took to decode, and how long the consumer then kept the session waiting.
func (s *Session) NoteDemand(decoding, waiting time.Duration) {
	if s.onGPU {
		s.pool.demand.note(decoding, waiting)
	}
}

// Close returns the session's share to the pool. Close its decoders first. Close does nothing for a nil session.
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
	s.onGPU = false
	s.spareCores = 0
}
