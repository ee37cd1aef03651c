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
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// readFile gives the selected frames of an input that is not live.
func (r *Reader) readFile(give giver) error {
	if err := r.indexIfUseful(); err != nil {
		return err
	}
	f := &fileReading{Reader: r, give: give, lastGiven: -1}
	defer f.dropStandIn()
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
	if errors.Is(err, index.ErrInexact) {
		if r.index, err = r.rescan(r.ctx); err == nil {
			err = f.followIndex()
		}
	}
	return err
}

// indexIfUseful indexes the stream before reading it, where that is needed, is cheap, or will serve later readings too.
// Otherwise reading does not wait for an index.
func (r *Reader) indexIfUseful() error {
	switch s := r.config.Selection; {
	case r.index != nil || !s.skips() || r.input.IsPipe():
		return nil
	case s.Count > 0:
		return r.buildIndex(s.End)
	}
	if r.index = r.tableIndex(r.ctx, r.demuxer); r.index != nil {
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
	indexes.Put(r.input, nil)
	return nil
}

func (r *Reader) buildIndex(limit time.Duration) (err error) {
	if r.index = r.tableIndex(r.ctx, r.demuxer); r.index == nil {
		r.index, err = r.scanIndex(r.demuxer, limit)
	}
	return err
}

// fileReading is a reader's one pass.
type fileReading struct {
	*Reader
	give giver
	// lastGiven is the number of the last frame that was given or found lost, and given counts those given.
	lastGiven, given int
	// Under Count, standIn is the last frame that decoded, which is repeated for one that does not. owed counts the rows
	// that wait for a first one.
	standIn *interop.Frame
	owed    int
}

func (f *fileReading) indexWhileReading(parser bitstream.Parser) error {
	record := f.config.skips() && f.input.Identity() != ""
	scanner := index.NewScanner(f.demuxer, parser, schedule.Trial(f.stream, f.config.Threads), record)
	defer scanner.Close()
	selector := plan.NewSelector(f.config.forPlan(), index.Slack(f.stream))
	decoding := f.session.Decode(f.ctx, schedule.Streaming(scanner, selector, f.input.IsPipe() && !f.session.MaySplit()))
	defer decoding.Close()
	if err := f.giveAll(decoding.Next, scanner.TakeDamage); err != nil {
		return err
	}
	if whole := scanner.Index(); whole != nil {
		indexes.Put(f.input, whole)
	}
	return f.verdict(selector)
}

// followIndex goes on from the last frame that was given.
func (f *fileReading) followIndex() error {
	packets := index.NewPacketReader(f.ctx, f.input, f.index, f.demuxer)
	f.demuxer = nil
	defer packets.Close()
	picker, after := plan.NewPicker(f.index, f.config.forPlan()), f.lastGiven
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
	if err := f.giveAll(next, packets.TakeDamage); err != nil {
		return err
	}
	if last, sawFrame := picker.Last(); sawFrame {
		f.noteIndexedDamage(f.index, last)
	}
	return f.verdict(picker.Selector)
}

// decodeThrough decodes every frame up to the last that is selected.
func (f *fileReading) decodeThrough() error {
	selector := plan.NewSelector(f.config.forPlan(), index.Slack(f.stream))
	if f.index != nil {
		selector = plan.SelectorFor(f.index, f.config.forPlan())
		f.demuxer.Close()
		if err := f.connect(f.input.Timeout()); err != nil {
			return err
		}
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
			if out.Repeats = selector.Take(out.Frame); out.Repeats > 0 {
				return out, nil
			}
			f.noteOutput(out)
			out.Picture.Release()
		}
		return schedule.Output{}, io.EOF
	}
	if err := f.giveAll(next, f.demuxer.TakeDamage); err != nil {
		return err
	}
	return f.verdict(selector)
}

// giveAll returns nil once next has returned io.EOF. takeDamage gives what the container has shown.
func (f *fileReading) giveAll(next func() (schedule.Output, error), takeDamage func() string) error {
	var handedOn time.Time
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
		if err := cmp.Or(f.giveOne(out), f.strictDamage()); err != nil {
			return err
		}
		if !handedOn.IsZero() {
			f.session.NoteDemand(made.Sub(handedOn), time.Since(made))
		}
		handedOn = time.Now()
	}
}

func (f *fileReading) giveOne(out schedule.Output) error {
	if out.Damage != nil {
		return nil
	}
	f.lastGiven = out.Number
	keepsCount := f.config.Count > 0 && !f.config.Strict
	switch {
	case out.Picture == nil && keepsCount && f.standIn != nil:
		return f.give.repeat(f.standIn, out.Repeats)
	case out.Picture == nil && keepsCount:
		f.owed += out.Repeats
	}
	if out.Picture == nil {
		return nil
	}
	frame, err := f.wrap(out.Picture, f.stampOf(out.Frame), f.session)
	if err != nil {
		return err
	}
	defer frame.Release()
	if keepsCount {
		f.dropStandIn()
		f.standIn = frame.Retain()
	}
	repeats := out.Repeats + f.owed
	f.given, f.owed = f.given+1, 0
	return f.give.repeat(frame, repeats)
}

func (f *fileReading) dropStandIn() {
	if f.standIn != nil {
		f.standIn.Release()
		f.standIn = nil
	}
}

// verdict says what is wrong with a reading that ran to its end.
func (f *fileReading) verdict(selector *plan.Selector) error {
	last, sawFrame := selector.Last()
	hasNoFrame := !sawFrame && (!selector.Done() || f.damage != nil || f.index != nil && f.index.Len() == 0)
	if f.given == 0 && f.lastGiven >= 0 && f.config.skips() {
		return fmt.Errorf("no selected picture could be decoded: %w", cmp.Or(f.firstFailure, f.damage))
	}
	if hasNoFrame || f.given == 0 && f.lastGiven >= 0 {
		return f.nothingDecodes()
	}
	if f.config.skips() {
		f.noteEntry(last)
	}
	return cmp.Or(selector.Unmet(), f.strictDamage())
}
