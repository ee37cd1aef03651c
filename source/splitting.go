package source

import (
	"cmp"
	"slices"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/planes"
)

// leastToSplit is about the pictures that one decoder gets through while several more would open.
const leastToSplit = 1000

// outlay is what more decoders for a file cost to get, as a share of leastToSplit.
type outlay float64

const (
	severalOpenings outlay = 1
	oneOpening      outlay = 0.5
	// startingOver is all that a helper or idle decoders cost: the file's own must be drained.
	startingOver outlay = 0.25
)

// paysFor reports whether so many pictures left to decode repay an outlay.
func (o *Opener) paysFor(cost outlay, pictures int) bool {
	return float64(pictures) >= float64(cost)*float64(cmp.Or(o.leastToSplit, leastToSplit))
}

func (r *Reader) considerSplitting() {
	info, parameters := r.Info(), r.demuxer.parameters
	splits := slices.Contains([]string{"h264", "hevc", "vp9", "av1"}, info.Codec) && r.opener.spares.engines > 0
	r.work, r.selected = r.config.estimateWork(info), info.Selected
	r.maySplit = splits && !r.live && r.opener.paysFor(severalOpenings, r.work)
	r.frameBytes = 1
	if layout := planes.Layout(formatOf(ffmpeg.FrameFacts{Format: parameters.PixelFormat()})); layout == nil {
		r.maySplit = false
	} else {
		for plane := range layout.Planes() {
			rowBytes, rows := layout.PlaneSize(plane, parameters.Width(), parameters.Height())
			r.frameBytes += rowBytes * rows
		}
	}
}

// chooseLanes starts them once the hardware has shown that it takes the stream, if there are engines or cores to spare.
func (s *skipper) chooseLanes() error {
	if s.headers.full() {
		return s.endLanes()
	}
	if s.hadLanes || !s.reader.maySplit || s.decoder.hardware == nil || s.emitted == 0 {
		return nil
	}
	o, left := &s.reader.opener, s.workLeft()
	helped := o.paysFor(startingOver, left) && s.reader.hireHelper()
	worth := o.paysFor(severalOpenings, left) || o.paysFor(startingOver, left) && o.spares.count(s.reader.hardware.key) > 1
	if !helped && (!worth || o.spares.share().lanes == 1) {
		return nil
	}
	l := newLanes(s)
	if s.lanes, s.hadLanes = l, true; helped {
		l.addHelper()
	}
	if s.previous != nil { // whatever decodes next starts afresh
		if err := s.feedHeaders(s.previous); err != nil {
			return err
		}
		s.previous.fed = 0
	}
	return s.decoder.decode(nil, false)
}

// workLeft estimates the pictures that have yet to be decoded.
func (s *skipper) workLeft() int {
	if r := s.reader; r.selected > 0 {
		return r.work * (r.selected - s.selector.taken) / r.selected
	}
	return s.reader.work
}

func (s *skipper) endLanes() error {
	l := s.lanes
	if s.lanes = nil; l == nil {
		return nil
	}
	defer l.close()
	return l.finish()
}
