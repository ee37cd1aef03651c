package schedule

import (
	"cmp"
	"context"
	"errors"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// errSwitch ends the part of a plan that one way of decoding takes, for the other to go on.
var errSwitch = errors.New("the next segment is for other decoders")

// Decoding carries out a plan: on one decoder, and on several at once for as long as that pays.
type Decoding struct {
	ctx     context.Context
	session *Session
	plan    Plan
	// At most one of serial and parallel is set. Parallel decoders have one turn.
	serial      *serial
	parallel    *parallel
	hadParallel bool
	// waiting is the segment that has caused a switch. withSpareCores is set if cores have been acquired for it.
	waiting        *plan.Segment
	withSpareCores bool
	// isProven is set once the GPU has given a picture, and hasFallenBack once software has in its place.
	isProven, hasFallenBack bool
	// planned counts the frames in the segments so far.
	planned int
}

// Decode starts on a plan, which it borrows. Close must follow.
func (s *Session) Decode(ctx context.Context, p Plan) *Decoding {
	d := &Decoding{ctx: ctx, session: s, plan: p}
	if s.spareCores == 0 && s.Decoders > 1 {
		d.startParallel()
	}
	return d
}

// Next returns the wanted frames in order, with any damage between them. After the last it returns io.EOF, or why the plan
// failed. A picture must be attached before the next call.
func (d *Decoding) Next() (out Output, err error) {
	for {
		if d.parallel != nil {
			out, err = d.parallel.Next()
		} else if err = d.startSerial(); err == nil {
			out, err = d.serial.Next()
		}
		if !errors.Is(err, errSwitch) {
			return out, err
		}
		wasSerial := d.parallel == nil
		d.closeDecoders()
		if wasSerial {
			d.startParallel()
		}
	}
}

func (d *Decoding) startSerial() error {
	if d.serial != nil {
		return nil
	}
	decoder, err := d.session.OpenDecoder(d.session.Threads)
	if err != nil {
		return err
	}
	d.serial = newSerial(d.ctx, decoder, part{d.plan, d.nextForSerial})
	d.serial.onPicture = d.notePicture
	return nil
}

func (d *Decoding) notePicture(picture *decode.Picture) {
	d.isProven = d.isProven || picture.ByHardware
	d.hasFallenBack = d.hasFallenBack || picture.Fallback != ""
}

// startParallel comes after the serial decoder has gone to the cache, from where it becomes one of the several.
func (d *Decoding) startParallel() {
	d.parallel, d.hadParallel = newParallel(d.ctx, d.session, part{d.plan, d.nextForParallel}, d.workLeft), true
	if d.withSpareCores {
		d.withSpareCores = false
		d.parallel.startSpareCores()
	}
}

// part is a plan that stops where the other way of decoding takes over.
type part struct {
	Plan
	next func() (*plan.Segment, error)
}

func (p part) Next() (*plan.Segment, error) { return p.next() }

func (d *Decoding) nextSegment(switches func(*plan.Segment) (bool, error)) (segment *plan.Segment, err error) {
	if segment, d.waiting = d.waiting, nil; segment == nil {
		if segment, err = d.plan.Next(); err != nil {
			return nil, err
		}
	}
	if isForOthers, err := switches(segment); isForOthers || err != nil {
		d.waiting = segment
		return nil, cmp.Or(err, errSwitch)
	}
	d.planned += len(segment.Keep)
	return segment, nil
}

func (d *Decoding) nextForSerial() (*plan.Segment, error) { return d.nextSegment(d.splitsAt) }

func (d *Decoding) nextForParallel() (*plan.Segment, error) {
	return d.nextSegment(func(segment *plan.Segment) (bool, error) { return !suitsParallel(segment), nil })
}

func suitsParallel(segment *plan.Segment) bool {
	return segment.StandsAlone() && segment.Last-segment.Entry < maxSegmentUnits
}

// splitsAt reports whether several decoders should take over from a segment on. They do once the GPU has shown that it
// takes the stream, if there are engines or cores to spare.
func (d *Decoding) splitsAt(segment *plan.Segment) (bool, error) {
	s, pool := d.session, d.session.pool
	if !s.maySplit || d.hadParallel || d.hasFallenBack || !suitsParallel(segment) {
		return false, nil
	}
	// Inputs that are still being opened may want the engines.
	if !d.isProven && (pool.coming.Load() > 0 || d.planned > 0) {
		return false, nil
	}
	left := d.workLeft()
	if d.withSpareCores = d.isProven && pool.repays(startingOver, left) && pool.acquireForSegments(s.Stream); d.withSpareCores {
		return true, nil
	}
	isWorth := pool.repays(severalOpenings, left) || pool.repays(startingOver, left) && pool.Hardware.IdleCount(s.Stream) > 1
	if decoders, _ := pool.share(); !isWorth || decoders == 1 {
		return false, nil
	}
	if !d.isProven {
		if err := d.tryHardware(segment); err != nil {
			return false, err
		}
	}
	return d.isProven && !d.hasFallenBack, nil
}

// tryHardware decodes the first picture by itself, so that the other decoders need not wait for all of its GOP. If that
// is damaged and wanted, it fails again later.
func (d *Decoding) tryHardware(segment *plan.Segment) error {
	packet, err := d.plan.Packet(segment.Entry, true)
	if err != nil {
		return err
	}
	defer packet.Free()
	if err := sendFirst(d.serial.decoder, packet); err != nil {
		return err
	}
	return decode.Drain(d.serial.decoder, d.notePicture)
}

// workLeft estimates the pictures that have yet to be decoded.
func (d *Decoding) workLeft() int {
	if s := d.session; s.Frames > 0 {
		return s.Work * max(s.Frames-d.planned, 0) / s.Frames
	}
	return d.session.Work
}

func (d *Decoding) closeDecoders() {
	if d.serial != nil {
		d.serial.release()
		d.serial.decoder.Close()
	}
	if d.parallel != nil {
		d.parallel.close()
	}
	d.serial, d.parallel = nil, nil
}

// Close frees the decoders, and the pictures that have not been given.
func (d *Decoding) Close() {
	d.closeDecoders()
	if d.withSpareCores {
		d.withSpareCores = false
		d.session.pool.SpareCores.Release(coresForADecoder)
	}
}
