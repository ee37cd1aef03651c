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
	// surplusOpening is for each decoder past one more than the engines, since it adds only a percent or two.
	surplusOpening outlay = 7
)

// openingAfter is the outlay for one more decoder, where a file has so many.
func (o *Opener) openingAfter(lanes int) outlay {
	return max(oneOpening, surplusOpening*outlay(lanes-o.engines.count))
}

// paysFor reports whether so many pictures left to decode repay an outlay.
func (o *Opener) paysFor(cost outlay, pictures int) bool {
	return float64(pictures) >= float64(cost)*float64(cmp.Or(o.leastToSplit, leastToSplit))
}

func (r *Reader) considerSplitting() {
	info, parameters := r.Info(), r.demuxer.parameters
	splits := slices.Contains([]string{"h264", "hevc", "vp9", "av1"}, info.Codec) && r.opener.engines.count > 0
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
	if s.hadLanes || !s.reader.maySplit || s.decoder.hardware == nil {
		return nil
	}
	o, left, proven := &s.reader.opener, s.workLeft(), s.emitted > 0
	// Inputs that are still being opened may want the engines.
	if !proven && o.engines.coming.Load() > 0 {
		return nil
	}
	helped := proven && o.paysFor(startingOver, left) && s.reader.hireForRuns()
	worth := o.paysFor(severalOpenings, left) || o.paysFor(startingOver, left) && o.shelf.count(s.reader.hardware.key) > 1
	if !helped && (!worth || o.engines.share().lanes == 1) {
		return nil
	}
	if !proven {
		if works, err := s.tryHardware(); !works {
			return err
		}
	}
	l := newLanes(s)
	if s.lanes, s.hadLanes = l, true; helped {
		l.addHelper()
	}
	return s.leaveDecoderToLanes()
}

// tryHardware decodes a stream's first picture by itself, so that lanes need not wait for all of its group.
func (s *skipper) tryHardware() (works bool, err error) {
	g := s.current
	if s.decoder.codec != nil || s.clock.count > 0 || g.packets[0].hidden || !g.standsAlone() {
		return false, nil
	}
	s.cold = true // if the picture is wanted, it fails again
	survives, err := s.rehearse(1)
	s.cold = false
	return err == nil && len(survives) > 0 && s.decoder.hardware != nil, err
}

// leaveDecoderToLanes gives the pass one that has had only headers, and so is never opened unless the lanes end early.
func (s *skipper) leaveDecoderToLanes() error {
	r, d := s.reader, s.decoder
	if err := d.decode(nil, false); err != nil {
		return err
	}
	fresh, err := r.opener.newHardware(r.hardware.codec, r.hardware.key)
	if err != nil {
		return err
	}
	fresh.forget() // it would remember every header, with its keyframe
	d.close()
	r.opener.shelf.put(r.hardware)
	r.hardware, fresh.giveUp = fresh, r.leaveHardware
	*d = decoder{demuxer: d.demuxer, threads: d.threads, deliver: d.deliver, failed: d.failed, hardware: fresh}
	from := cmp.Or(s.previous, s.current)
	if from.fed = 0; fresh.restartsAtKeys() { // these need no headers, and would decode them
		return nil
	}
	for _, packet := range s.headers.upTo(from.packets[0]) {
		if err := d.decode(packet, true); err != nil {
			return err
		}
	}
	return nil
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
