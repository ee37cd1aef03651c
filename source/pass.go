package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// emitFunc owns the frame that it is given.
type emitFunc func(decoded *astiav.Frame, stamp interop.Stamp, repeats int) error

var errSelectionDone = errors.New("no later frame is wanted")

// pass goes through an input once. By itself it decodes every packet, and numbers and selects what comes out.
// A skipper may go first, and do both from the packets alone.
type pass struct {
	reader   *Reader
	demuxer  *demuxer
	decoder  *decoder
	clock    *clock
	selector *selector
	emit     emitFunc

	// held waits for the next frame, which tells how long it is on show.
	held      *astiav.Frame
	heldStamp interop.Stamp
	// firstFailure is why the first packet that did not decode did not.
	firstFailure error
	emitted      int
}

func (r *Reader) newPass(d *demuxer, selection Selection, emit emitFunc) *pass {
	p := &pass{reader: r, demuxer: d, clock: newClock(d.timeBase, d.rate), emit: emit}
	p.selector = newSelector(selection, p.clock.slack())
	p.decoder = &decoder{demuxer: d, threads: r.config.Threads, deliver: p.take, failed: p.noteFailure}
	if d.isImage() {
		p.decoder.threads = 1
	}
	return p
}

func (p *pass) run(maySkip bool) (err error) {
	defer p.decoder.close()
	defer p.dropHeld()
	if maySkip {
		err = newSkipper(p).run()
	}
	if err == nil {
		err = p.readThrough()
	}
	if errors.Is(err, errSelectionDone) {
		return p.reader.strictDamage()
	}
	return err
}

func (p *pass) readThrough() error {
	for {
		packet, err := p.demuxer.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && p.demuxer.ctx.Err() == nil { // what the decoder holds is good
			return cmp.Or(p.decoder.decode(nil, false), err)
		}
		if err != nil {
			return err
		}
		err = p.decoder.decode(packet, false)
		packet.Free()
		if err := cmp.Or(err, p.reader.strictDamage()); err != nil {
			return err
		}
	}
	if err := p.decoder.decode(nil, false); err != nil {
		return err
	}
	if p.held != nil {
		if err := p.decideHeld(p.clock.end(ffmpeg.Facts(p.held).Duration)); err != nil {
			return err
		}
	}
	return errSelectionDone
}

// take gets each frame in the order shown.
func (p *pass) take(frame *astiav.Frame) error {
	facts := ffmpeg.Facts(frame)
	if p.demuxer.untimed() {
		facts.Timestamp = astiav.NoPtsValue
	}
	// After one picture out of order, FFmpeg's guess follows the decoding times for good.
	if t, c, pts := p.demuxer.timing, p.clock, frame.Pts(); p.reader.damage != nil && t.ordered && !t.joined && min(pts, facts.Timestamp) != astiav.NoPtsValue {
		if facts.Timestamp = pts; !facts.Key && pts < c.lastPTS && c.span(c.lastPTS-pts) < c.frames(reorderMargin) {
			frame.Free()
			return nil
		}
	}
	stamp := p.stamp(facts.Timestamp, facts.Key)
	if p.held != nil {
		if err := p.decideHeld(stamp.Time); err != nil {
			frame.Free()
			return err
		}
	}
	p.held, p.heldStamp = frame, stamp
	p.checkPicture(facts, stamp)
	if p.selector.FPS > 0 {
		return nil
	}
	return p.decideHeld(0)
}

func (p *pass) stamp(pts int64, key bool) interop.Stamp {
	// Time counts from the first picture even if that was lost, but a broadcast stream may have been cut anywhere.
	if first := p.demuxer.timing.first; p.clock.count == 0 && p.firstFailure != nil && first != nil && *first < pts &&
		!p.demuxer.format.InputFormat().Flags().Has(astiav.IOFormatFlagTsDiscont) {
		p.clock.origin = *first
	}
	now := p.clock.next(pts)
	stamp := interop.Stamp{Number: now.number, Time: now.time, Keyframe: key, HasPTS: pts != astiav.NoPtsValue}
	if stamp.HasPTS {
		stamp.PTS = p.clock.span(pts)
	}
	return stamp
}

func (p *pass) repeats(stamp interop.Stamp, until time.Duration) int {
	return p.selector.take(moment{stamp.Number, stamp.Time}, until, stamp.Keyframe)
}

func (p *pass) decideHeld(until time.Duration) error {
	if repeats := p.repeats(p.heldStamp, until); repeats > 0 {
		frame := p.held
		p.held = nil
		if err := p.give(frame, p.heldStamp, repeats); err != nil {
			return err
		}
	}
	p.dropHeld()
	if p.selector.done() {
		return errSelectionDone
	}
	return nil
}

func (p *pass) give(frame *astiav.Frame, stamp interop.Stamp, repeats int) error {
	if err := p.reader.strictDamage(); err != nil {
		frame.Free()
		return err
	}
	p.emitted++
	return p.emit(frame, stamp, repeats)
}

func (p *pass) dropHeld() {
	if p.held != nil {
		p.held.Free()
		p.held = nil
	}
}

func (p *pass) checkPicture(facts ffmpeg.FrameFacts, stamp interop.Stamp) {
	if facts.Damaged {
		p.reader.noteDamage(fmt.Sprintf("the picture at %.3f s has errors", stamp.Time.Seconds()))
	}
}

func (p *pass) noteFailure(err error) {
	p.firstFailure = cmp.Or(p.firstFailure, err)
	p.reader.noteDamage(err.Error())
}

// verdict says what is wrong with a pass that ran to its end.
func (p *pass) verdict() error {
	sawNothing := p.clock.count == 0 && (!p.selector.done() || p.reader.damage != nil)
	if sawNothing || p.emitted == 0 && p.selector.taken > 0 {
		return fmt.Errorf("no picture could be decoded: %w", cmp.Or(p.firstFailure, p.reader.damage, errors.New("the video stream is empty")))
	}
	if p.selector.Count > 0 && !p.selector.done() {
		p.reader.noteDamage(fmt.Sprintf("only %d of its pictures decode", p.selector.seen))
	}
	return cmp.Or(p.selector.unmet(), p.reader.strictDamage())
}
