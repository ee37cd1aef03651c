package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// paintsOverLosses are the codecs whose decoders may make up a picture that lacks its references.
var paintsOverLosses = []astiav.CodecID{astiav.CodecIDH264, astiav.CodecIDHevc, astiav.CodecIDMpeg1Video, astiav.CodecIDMpeg2Video, astiav.CodecIDMpeg4}

// livePass decodes, numbers and selects a live input's pictures, across its connections. No picture waits for the next.
type livePass struct {
	reader   *Reader
	selector *selector
	clock    liveClock
	yield    func(*interop.Frame, error) bool
	size     image.Point
	// dropped and gap are for the next frame that is given. skipped counts pictures that have yet to be numbered.
	dropped, skipped int
	gap              bool
	// lagged counts the times that the decoder has fallen behind.
	lagged int

	// flowing is set from a connection's first picture, and keyed while the decoder has its references.
	flowing, keyed bool
	failure        error
}

// interrupt notes that a connection has failed.
func (p *livePass) interrupt() {
	p.gap, p.flowing, p.keyed, p.clock.hasPTS = true, false, false, false
}

// play goes on to the end of the reader's connection, which is a fault.
func (p *livePass) play() error {
	r, d := p.reader, p.reader.demuxer
	decoder := &decoder{demuxer: d, hardware: r.hardware, threads: 1, deliver: p.take, failed: p.noteFailure}
	defer decoder.close()
	packets := startReceiver(d)
	defer packets.stop()

	for lastPicture := time.Now(); ; {
		a, err := packets.next()
		if err != nil {
			return cmp.Or(context.Cause(r.ctx), decoder.decode(nil, false), error(fault{err}))
		}
		before := p.clock.count
		err = p.decode(decoder, a)
		a.Free()
		if err := cmp.Or(context.Cause(r.ctx), err); err != nil {
			return err
		}
		// Where there is no connection to lose, as with UDP, this is how a change of codec shows.
		limit := r.config.timeout()
		if p.flowing && p.keyed {
			limit = min(limit, leastPatience)
		}
		if p.clock.count > before || a.skipped > 0 {
			lastPicture = a.at
		} else if d.location.Remote != nil && a.at.Sub(lastPicture) > limit {
			return fault{fmt.Errorf("no picture could be decoded for %v: %w", limit, cmp.Or(p.failure, errors.New("there was no keyframe")))}
		}
	}
}

func (p *livePass) decode(decoder *decoder, a arrival) error {
	if a.damage != "" {
		p.noteFailure(errors.New(a.damage))
	}
	if p.flowing {
		p.skipped += a.skipped
	}
	if a.skipped > 0 {
		p.keyed = false
		if err := decoder.decode(nil, false); err != nil {
			return err
		}
		// Threads hold back a frame each, so they are the last resort. Once may be only the start.
		if p.lagged++; p.lagged >= 2 && decoder.hardware == nil && decoder.threads != p.reader.config.Threads {
			decoder.close()
			decoder.threads = p.reader.config.Threads
		}
	}
	p.keyed = p.keyed || a.Flags().Has(astiav.PacketFlagKey) || !slices.Contains(paintsOverLosses, decoder.demuxer.parameters.CodecID())
	if p.keyed {
		return decoder.decode(a.Packet, false)
	}
	if p.flowing {
		p.skipped++
	}
	return nil
}

// noteFailure does not count what comes of joining a stream in the middle.
func (p *livePass) noteFailure(err error) {
	if p.failure = err; p.flowing {
		p.reader.noteDamage(err.Error())
	}
}

func (p *livePass) take(decoded *astiav.Frame) error {
	r, facts := p.reader, ffmpeg.Facts(decoded)
	stamp := interop.Stamp{Source: r.name, Keyframe: facts.Key, Received: ffmpeg.Arrival(decoded)}
	if stamp.HasPTS = facts.Timestamp != astiav.NoPtsValue && !r.demuxer.untimed(); stamp.HasPTS {
		stamp.PTS = r.demuxer.span(facts.Timestamp)
	}
	before, skipped := p.clock, p.skipped
	if !p.keyed { // it was still in the decoder, and only skipped B-frames come before it
		skipped = min(skipped, p.clock.missingBefore(stamp))
	}
	jumped := p.clock.next(&stamp, skipped)
	p.countSkipped(before, skipped)
	p.gap = p.gap || jumped || before.count > 0 && facts.Crop.Size() != p.size
	if p.size, p.failure = facts.Crop.Size(), nil; !p.flowing {
		p.flowing = true
		r.tell(nil)
	}
	if facts.Damaged {
		r.noteDamage(fmt.Sprintf("the picture at %.3f s has errors", stamp.Time.Seconds()))
	}
	if err := r.strictDamage(); err != nil {
		decoded.Free()
		return err
	}
	if p.selector.take(moment{stamp.Number, stamp.Time}, stamp.Time+p.clock.step, stamp.Keyframe) == 0 {
		decoded.Free()
	} else if err := p.give(decoded, stamp); err != nil {
		return err
	}
	if p.selector.done() {
		return errSelectionDone
	}
	return nil
}

// countSkipped finds how many of the pictures that were never decoded had been selected.
func (p *livePass) countSkipped(before liveClock, skipped int) {
	taken, step := p.selector.taken, (p.clock.time-before.time)/time.Duration(skipped+1)
	for i := range skipped {
		at := before.time + time.Duration(i+1)*step
		p.dropped += p.selector.take(moment{before.count + i, at}, at+step, false)
		p.selector.taken = taken // they are no part of the limit
	}
	p.skipped -= skipped
}

func (p *livePass) give(decoded *astiav.Frame, stamp interop.Stamp) error {
	stamp.Dropped, stamp.Gap, p.dropped, p.gap = p.dropped, p.gap, 0, false
	frame, err := p.reader.wrap(decoded, stamp)
	if err == nil && !p.yield(frame, nil) {
		return errConsumerLeft
	}
	return err
}

// verdict says what is wrong with an input that has ended by itself.
func (p *livePass) verdict() error {
	if p.clock.count == 0 {
		return fmt.Errorf("no picture could be decoded: %w", cmp.Or(p.failure, errors.New("the video stream is empty")))
	}
	return cmp.Or(p.selector.unmet(), p.reader.strictDamage())
}
