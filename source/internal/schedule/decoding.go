package schedule

import (
	"cmp"
	"context"
	"errors"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// errSwitch ends the serial or the parallel decoder's part of a plan, so that the other can continue.
var errSwitch = errors.New("the next segment is for other decoders")

// Decoding carries out a plan. It uses one decoder, or several at once for as long as that is faster.
type Decoding struct {
	ctx     context.Context
	session *Session
	plan    Plan
	// At most one of serial and parallel is set. hadParallel prevents a second switch to parallel decoding.
	serial      *serial
	parallel    *parallel
	hadParallel bool
	// waiting is the segment that has caused a switch. withSpareCores is set if spare cores have been acquired for the
	// parallel decoder, which has not taken them over yet.
	waiting        *plan.Segment
	withSpareCores bool
	// gpuWorks is set once the GPU has decoded a picture of the stream. hasFallenBack is set once software has had to
	// decode in the GPU's place.
	gpuWorks, hasFallenBack bool
	// planned counts the frames in the segments so far.
	planned int
}

// Decode starts decoding a plan, which it borrows. The caller must close the decoding.
func (s *Session) Decode(ctx context.Context, p Plan) *Decoding {
	d := &Decoding{ctx: ctx, session: s, plan: p}
	hasRoomForSeveral := !s.onGPU || s.pool.Engines > 0
	if s.spareCores == 0 && s.Decoders > 1 && hasRoomForSeveral {
		d.startParallel()
	}
	return d
}

// Next returns the wanted frames, with any damage between them. They are in order unless the request has AnyOrder.
// After the last frame it returns io.EOF, or the error that ended the plan. The caller must attach a picture before the
// next call.
func (d *Decoding) Next() (Output, error) {
	for {
		out, err := d.nextOutput()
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

func (d *Decoding) nextOutput() (Output, error) {
	if d.parallel != nil {
		return d.parallel.Next()
	}
	if err := d.startSerial(); err != nil {
		return Output{}, err
	}
	return d.serial.Next()
}

// startSerial opens the serial decoder, unless it is open already.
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
	d.gpuWorks = d.gpuWorks || picture.ByHardware
	d.hasFallenBack = d.hasFallenBack || picture.Fallback != ""
}

// startParallel switches to parallel decoding. Close the serial decoder first: it then goes to the cache, from which
// the parallel decoder reuses it.
func (d *Decoding) startParallel() {
	d.parallel = newParallel(d.ctx, d.session, part{d.plan, d.nextForParallel}, d.workLeft)
	d.hadParallel = true
	if d.withSpareCores {
		d.withSpareCores = false
		d.parallel.startSpareCores()
	}
}

// part is a view of a plan that ends with errSwitch where the other way of decoding takes over.
type part struct {
	Plan
	next func() (*plan.Segment, error)
}

func (p part) Next() (*plan.Segment, error) { return p.next() }

// nextSegment returns the plan's next segment. If switches says that the segment is for the other way of decoding,
// nextSegment keeps it, and returns errSwitch.
func (d *Decoding) nextSegment(switches func(*plan.Segment) (bool, error)) (segment *plan.Segment, err error) {
	segment = d.waiting
	d.waiting = nil
	if segment == nil {
		if segment, err = d.plan.Next(); err != nil {
			return nil, err
		}
	}
	isForOthers, err := switches(segment)
	if isForOthers || err != nil {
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

// splitsAt reports whether parallel decoding should take over at a segment. It should once the GPU has shown that it
// can decode the stream, if there are engines or cores to spare. splitsAt may acquire spare cores.
func (d *Decoding) splitsAt(segment *plan.Segment) (bool, error) {
	s, pool := d.session, d.session.pool
	if !s.maySplit || d.hadParallel || d.hasFallenBack || !suitsParallel(segment) {
		return false, nil
	}
	// Inputs that are still being opened may want the engines.
	if !d.gpuWorks && (pool.pendingInputs.Load() > 0 || d.planned > 0) {
		return false, nil
	}
	left := d.workLeft()
	d.withSpareCores = false
	if d.gpuWorks && pool.paysOff(costOfRestart, left) {
		d.withSpareCores = pool.acquireForSegments(s.Stream)
	}
	if d.withSpareCores {
		return true, nil
	}
	isWorth := pool.paysOff(costOfSeveralOpenings, left)
	if !isWorth && pool.paysOff(costOfRestart, left) {
		isWorth = pool.Hardware.IdleCount(s.Stream) > 1
	}
	decoders, _ := pool.share()
	if !isWorth || decoders == 1 {
		return false, nil
	}
	if !d.gpuWorks {
		if err := d.probeHardware(segment); err != nil {
			return false, err
		}
	}
	return d.gpuWorks && !d.hasFallenBack, nil
}

// probeHardware tests the GPU on a segment's first picture alone, so that the other decoders need not wait for the
// whole GOP. It ignores damage, which shows again when the segment is decoded.
func (d *Decoding) probeHardware(segment *plan.Segment) error {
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

// Close frees the decoders, and the pictures that Next has not returned.
func (d *Decoding) Close() {
	d.closeDecoders()
	if d.withSpareCores {
		d.withSpareCores = false
		d.session.pool.SpareCores.Release(coresPerDecoder)
	}
}
