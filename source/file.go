package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
	"github.com/vidinfer/vidinfer/source/internal/record"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// readFile emits the selected frames of an input that is not live.
func (r *Reader) readFile(emit emitFunc) error {
	f := &fileReading{Reader: r, emit: emit, lastEmitted: -1, ring: r.recordFile()}
	if f.ring != nil { // a ring needs every packet, so the reading must not skip by an index
		defer f.ring.End()
		f.emit = emit.noteIn(f.ring)
	} else if err := r.indexIfUseful(); err != nil {
		return err
	}
	defer f.dropLastGood()
	var (
		parser bitstream.Parser
		reason string
	)
	if r.index == nil {
		parser, reason = index.NewParser(r.demuxer)
	} else {
		reason = r.index.Reason
	}
	switch {
	case reason != "":
		r.noteDecodedThrough(reason)
		return f.decodeThrough()
	case r.index == nil:
		return f.indexWhileReading(parser)
	}
	err := f.followIndex()
	if !errors.Is(err, index.ErrInexact) {
		return err
	}
	if r.index, err = r.rescan(r.ctx); err != nil {
		return err
	}
	return f.followIndex()
}

// indexIfUseful indexes the stream before it is read, in three cases: the selection needs the frame count, the
// container's table makes indexing cheap, or later readings of the file are likely to use the index too. Otherwise the
// index is built during the reading.
func (r *Reader) indexIfUseful() error {
	s := r.config.Selection
	switch {
	case r.index != nil || !s.skips() || r.input.IsPipe():
		return nil
	case s.Count > 0:
		return r.buildIndex(s.End)
	}
	r.index = r.tableIndex(r.ctx, r.demuxer)
	if r.index != nil {
		return nil
	}
	parser, _ := index.NewParser(r.demuxer)
	canBeCached := r.input.Identity() != "" && r.stream.IsOneFile && r.stream.Version != ""
	if parser == nil || !canBeCached {
		return nil
	}
	if r.wasSeeked || r.config.Part != (Part{}) {
		var err error
		r.index, err = r.scanIndex(r.demuxer, 0)
		return err
	}
	// Noting the file makes the next reading that skips in it build an index.
	indexes.Put(r.input, nil)
	return nil
}

func (r *Reader) buildIndex(limit time.Duration) (err error) {
	r.index = r.tableIndex(r.ctx, r.demuxer)
	if r.index == nil {
		r.index, err = r.scanIndex(r.demuxer, limit)
	}
	return err
}

// fileReading is the state of a [Reader]'s single pass over a file.
type fileReading struct {
	*Reader
	emit emitFunc
	// ring, if not nil, gets every packet that is read.
	ring *record.Ring
	// lastEmitted is the number of the last frame that was emitted or found to be lost, or −1. emitted counts the distinct
	// frames that were emitted.
	lastEmitted, emitted int
	// A selection with Count or Repeat must give all its frames even if some do not decode. lastGood is the last frame
	// that decoded, and is repeated in place of a lost frame. owed counts the frames that were lost before any decoded.
	lastGood *interop.Frame
	owed     int
}

// indexWhileReading decodes the selected frames while it scans the packets, and caches the index if the scan reaches
// the end.
func (f *fileReading) indexWhileReading(parser bitstream.Parser) error {
	keepsIndex := f.config.skips() && f.input.Identity() != ""
	scanner := index.NewScanner(f.demuxer, parser, schedule.NewProbe(f.stream, f.config.Threads), keepsIndex)
	defer scanner.Close()
	if f.ring != nil {
		scanner.Listener = f.ring
	}
	selector := plan.NewSelector(f.config.forPlan(), index.Slack(f.stream))
	isPrompt := f.input.IsPipe() && !f.session.MaySplit()
	decoding := f.session.Decode(f.ctx, schedule.Streaming(scanner, selector, isPrompt))
	defer decoding.Close()
	if err := f.emitAll(decoding.Next, scanner.TakeDamage); err != nil {
		return err
	}
	if whole := scanner.Index(); whole != nil {
		indexes.Put(f.input, whole)
	}
	return f.finalError(selector)
}

// followIndex decodes the selected frames by a complete index. It resumes after the last frame that was emitted.
func (f *fileReading) followIndex() error {
	packets := index.NewPacketReader(f.ctx, f.input, f.index, f.demuxer)
	f.demuxer = nil // the packet reader owns it now
	defer packets.Close()
	picker := plan.NewPicker(f.index, f.config.forPlan())
	after := f.lastEmitted
	decoding := f.session.Decode(f.ctx, schedule.Indexed(packets, func() (plan.Pick, bool) {
		for {
			if pick, more := picker.Next(); !more || pick.Number > after {
				return pick, more
			}
		}
	}))
	defer decoding.Close()
	next := func() (schedule.Output, error) {
		out, err := decoding.Next()
		if err == nil && out.Damage == nil {
			f.noteIndexedDamage(f.index, out.Frame)
		}
		return out, err
	}
	if err := f.emitAll(next, packets.TakeDamage); err != nil {
		return err
	}
	if last, sawFrame := picker.Last(); sawFrame {
		f.noteIndexedDamage(f.index, last)
	}
	return f.finalError(picker.Selector)
}

// decodeThrough decodes every frame up to the last selected frame, for a stream that cannot seek.
func (f *fileReading) decodeThrough() error {
	selector := plan.NewSelector(f.config.forPlan(), index.Slack(f.stream))
	if f.index != nil {
		selector = plan.SelectorFor(f.index, f.config.forPlan())
		f.demuxer.Close()
		if err := f.connect(f.input.Timeout()); err != nil {
			return err
		}
	}
	if f.ring != nil {
		stopCopying := copyPackets(f.demuxer, f.ring)
		defer stopCopying()
	}
	through, err := f.session.DecodeThrough(f.demuxer)
	if err != nil {
		return err
	}
	defer through.Close()
	next := func() (schedule.Output, error) {
		for !selector.Done() {
			out, err := through.Next()
			if err != nil || out.Damage != nil {
				return out, err
			}
			out.Repeats = selector.Take(out.Frame)
			if out.Repeats > 0 {
				return out, nil
			}
			f.noteOutput(out)
			out.Picture.Release()
		}
		return schedule.Output{}, io.EOF
	}
	if err := f.emitAll(next, f.demuxer.TakeDamage); err != nil {
		return err
	}
	return f.finalError(selector)
}

// emitAll emits the outputs of next until it returns io.EOF. takeDamage returns any damage that the demuxer has found.
func (f *fileReading) emitAll(next func() (schedule.Output, error), takeDamage func() string) error {
	var lastHandover time.Time
	for {
		out, err := next()
		f.noteDamage(takeDamage())
		if err == io.EOF { //nolint:errorlint // a reader's failure may wrap it
			return nil
		}
		if err != nil {
			return err
		}
		f.noteOutput(out)
		made := time.Now()
		if err := f.emitOne(out); err != nil {
			return err
		}
		if err := f.strictDamage(); err != nil {
			return err
		}
		if !lastHandover.IsZero() {
			f.session.NoteDemand(made.Sub(lastHandover), time.Since(made))
		}
		lastHandover = time.Now()
	}
}

func (f *fileReading) emitOne(out schedule.Output) error {
	if out.Damage != nil {
		return nil
	}
	f.lastEmitted = out.Number
	keepsCount := (f.config.Count > 0 || f.config.Repeat) && !f.config.Strict
	if out.Picture == nil {
		if !keepsCount {
			return nil
		}
		if f.lastGood != nil {
			return f.emit.repeat(f.lastGood, out.Repeats)
		}
		f.owed += out.Repeats
		return nil
	}
	frame, err := f.wrap(out.Picture, f.stampOf(out.Frame), f.session)
	if err != nil {
		return err
	}
	defer frame.Release()
	if keepsCount {
		f.dropLastGood()
		f.lastGood = frame.Retain()
	}
	repeats := out.Repeats + f.owed
	f.emitted++
	f.owed = 0
	return f.emit.repeat(frame, repeats)
}

func (f *fileReading) dropLastGood() {
	if f.lastGood != nil {
		f.lastGood.Release()
		f.lastGood = nil
	}
}

// finalError returns the error, if any, of a reading that ran to its end.
func (f *fileReading) finalError(selector *plan.Selector) error {
	last, sawFrame := selector.Last()
	hasEmptyIndex := f.index != nil && f.index.Len() == 0
	hasNoFrame := !sawFrame && (!selector.Done() || f.damage != nil || hasEmptyIndex)
	lostAll := f.emitted == 0 && f.lastEmitted >= 0
	if lostAll && f.config.skips() {
		return fmt.Errorf("no selected picture could be decoded: %w", cmp.Or(f.firstFailure, f.damage))
	}
	if hasNoFrame || lostAll {
		return f.nothingDecodes()
	}
	if f.config.skips() {
		f.noteEntry(last)
	}
	return cmp.Or(selector.Unmet(), f.strictDamage())
}
