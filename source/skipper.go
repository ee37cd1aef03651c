package source

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// skipper numbers and selects pictures from their packets' timestamps, a group at a time, and decodes only from the
// entry before each wanted picture up to that picture. As soon as timestamps cannot be trusted to give what
// decoding would, it hands over to its pass.
type skipper struct {
	*pass
	grouper
	// current is the group being decided. previous is kept for pictures that lead current, and next tells how long
	// current's last picture is on show.
	previous, current, next *group
	// wanted holds the selected pictures that have not come out yet, in the order shown.
	wanted []wanted
	// decided is the timestamp of the last picture numbered.
	decided int64
	// cold is set once decoding has started at an open entry, whose leading pictures are bound to fail.
	cold  bool
	index *containerIndex
	// lanes, while not nil, decode in place of the pass's decoder, which then gets only headers. They have one turn.
	lanes    *lanes
	hadLanes bool
}

type wanted struct {
	pts     int64
	stamp   interop.Stamp
	repeats int
}

func newSkipper(p *pass) *skipper {
	return &skipper{pass: p, grouper: grouper{demuxer: p.demuxer, inspector: newInspector(p.demuxer)}, decided: math.MinInt64}
}

// run returns errSelectionDone when it has done all, and nil when the pass must read on.
func (s *skipper) run() (err error) {
	if s.inspector == nil {
		return nil
	}
	defer func() {
		if s.lanes != nil {
			s.lanes.close()
		}
		freePackets(s.headers.packets)
		s.previous.free()
		s.current.free()
		s.next.free()
		s.dropAhead()
	}()
	if s.current, err = s.group(); err != nil || s.current == nil {
		return err
	}
	if s.next, err = s.group(); err != nil {
		return err
	}
	if !s.current.follows(s.decided) || !s.timestampsShowOrder() {
		return s.handOver()
	}
	s.decoder.failed = func(err error) {
		if !s.cold {
			s.noteFailure(err)
		}
	}
	if err := s.findHiddenAtStart(); err != nil {
		return err
	}
	s.decoder.deliver, s.index = s.match, readIndex(s.pass.demuxer)

	for s.current != nil && !s.selector.done() {
		if !s.nextFollows() {
			return s.handOver()
		}
		if err := cmp.Or(s.decide(), s.reader.strictDamage()); err != nil {
			return err
		}
		if err := s.advance(); err != nil {
			return err
		}
	}
	if err := s.endLanes(); err != nil {
		return err
	}
	if err := s.decoder.decode(nil, false); err != nil {
		return err
	}
	s.lose(len(s.wanted))
	return errSelectionDone
}

// timestampsShowOrder is false for a stream with B-frames whose container holds only the order of decoding.
func (s *skipper) timestampsShowOrder() bool {
	inOrder := func(g *group) bool { return g == nil || slices.IsSortedFunc(g.packets, byPTS) }
	return !s.pass.demuxer.facts.Reorders || !inOrder(s.current) || !inOrder(s.next)
}

func (s *skipper) nextFollows() bool {
	last := s.decided
	if shown := s.current.shown(); len(shown) > 0 {
		last = shown[len(shown)-1].pts
	}
	// A wholly hidden group in the middle, between two edits, leaves it unknown when the last picture ends.
	return s.next == nil || s.next.follows(last) && (last == math.MinInt64 || s.ended || len(s.next.shown()) > 0)
}

// findHiddenAtStart decodes a first group that was cut from a longer stream, to learn which pictures survive.
func (s *skipper) findHiddenAtStart() error {
	g := s.current
	if g.standsAlone() {
		return nil
	}
	survives, err := s.rehearse(len(g.packets))
	for _, c := range g.packets {
		c.hidden = !survives[c.pts]
	}
	return err
}

// rehearse decodes the current group's first packets only to learn the timestamps of the pictures that come out.
func (s *skipper) rehearse(count int) (map[int64]bool, error) {
	survives, deliver := map[int64]bool{}, s.decoder.deliver
	defer func() { s.decoder.deliver, s.current.fed = deliver, 0 }()
	s.decoder.deliver = func(frame *astiav.Frame) error {
		survives[frame.Pts()] = true
		frame.Free()
		return nil
	}
	if err := s.feed(s.current, count); err != nil {
		return nil, err
	}
	return survives, s.decoder.decode(nil, false)
}

// decide selects among the current group's pictures, and decodes as far as those need.
func (s *skipper) decide() error {
	g, shown := s.current, s.current.shown()
	if err := s.chooseLanes(); err != nil {
		return err
	}
	var chosen []*coded
	count, needsPrevious := 0, false
	for i, c := range shown {
		if s.selector.done() {
			break
		}
		stamp := s.stamp(c.pts, c.entry != noEntry)
		until := s.clock.end(c.Duration())
		if i+1 < len(shown) {
			until = s.clock.at(shown[i+1].pts)
		} else if s.next != nil && len(s.next.shown()) > 0 {
			until = s.clock.at(s.next.shown()[0].pts)
		}
		s.decided = c.pts
		if repeats := s.repeats(stamp, until); repeats > 0 {
			s.wanted = append(s.wanted, wanted{c.pts, stamp, repeats})
			count, needsPrevious = max(count, slices.Index(g.packets, c)+1), needsPrevious || g.leads(c)
			chosen = append(chosen, c)
		} else {
			c.unwanted = c.leaf && c.layer == s.topLayer
		}
	}
	if s.lanes != nil {
		return s.lanes.plan(chosen)
	}
	if count == 0 {
		return nil
	}
	return s.decodeCurrent(count, needsPrevious)
}

// decodeCurrent gives the decoder the current group's first packets, after whatever those depend on.
func (s *skipper) decodeCurrent(count int, needsPrevious bool) (err error) {
	switch previous := s.previous; {
	case previous == nil:
		if s.decoder.codec != nil {
			err = s.enter(s.current)
		}
	case previous.fed == len(previous.packets):
	case needsPrevious:
		if previous.fed == 0 {
			err = s.enter(previous)
		}
		if err == nil {
			err = s.feed(previous, len(previous.packets))
		}
	default:
		if err = s.feedHeaders(previous); err == nil {
			err = s.enter(s.current)
		}
	}
	if err != nil {
		return err
	}
	return s.feed(s.current, count)
}

// enter readies the decoder for a group that does not follow what it had last.
func (s *skipper) enter(g *group) error {
	if g.packets[0].entry == closedEntry {
		return nil
	}
	err := s.decoder.decode(nil, false)
	s.cold = true
	return err
}

func (s *skipper) feed(g *group, count int) error {
	for ; g.fed < count; g.fed++ {
		if g.packets[g.fed].isSpare() {
			continue
		}
		if err := cmp.Or(context.Cause(s.pass.demuxer.ctx), s.decoder.decode(g.packets[g.fed].Packet, false)); err != nil {
			return err
		}
	}
	return nil
}

// feedHeaders gives the decoder the parameter sets among a group's packets that it will not decode.
func (s *skipper) feedHeaders(g *group) error {
	if g == nil {
		return nil
	}
	for _, c := range g.packets[g.fed:] {
		// The stream's first packet can name the encoder, whose known faults FFmpeg then follows.
		if c.headers || s.decoder.codec == nil && s.inspector.codec == "h264" {
			if err := s.decoder.decode(c.Packet, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance moves on by a group, or by many where the container's index allows.
func (s *skipper) advance() (err error) {
	if s.selector.done() {
		return nil
	}
	if s.current.fed == 0 {
		if err := s.feedHeaders(s.previous); err != nil {
			return err
		}
	}
	s.previous.free()
	s.previous, s.current, s.next = s.current, s.next, nil
	if err := s.jump(); err != nil {
		return err
	}
	s.next, err = s.group()
	return err
}

// match gets each decoded frame, and gives out the wanted ones.
func (s *skipper) match(frame *astiav.Frame) error {
	at := slices.IndexFunc(s.wanted, func(w wanted) bool { return w.pts == frame.Pts() })
	if at < 0 {
		frame.Free()
		return nil
	}
	s.lose(at)
	w := s.wanted[0]
	s.wanted = s.wanted[1:]
	s.checkPicture(ffmpeg.Facts(frame), w.stamp)
	return s.give(frame, w.stamp, w.repeats)
}

// lose gives up on the first wanted pictures.
func (s *skipper) lose(count int) {
	if count > 0 {
		s.reader.noteDamage(fmt.Sprintf("the picture at %.3f s did not decode", s.wanted[0].stamp.Time.Seconds()))
		s.wanted = s.wanted[count:]
	}
}

// handOver decodes everything from the current group on, and lets the pass number whatever has no number yet.
func (s *skipper) handOver() error {
	if err := s.endLanes(); err != nil {
		return err
	}
	decided := s.decided
	s.decoder.deliver = func(frame *astiav.Frame) error {
		if pts := ffmpeg.Facts(frame).Timestamp; decided != math.MinInt64 && pts <= decided {
			return s.match(frame)
		}
		s.lose(len(s.wanted))
		s.decoder.deliver, s.decoder.failed = s.take, s.noteFailure
		return s.take(frame)
	}
	if err := s.decodeCurrent(len(s.current.packets), slices.ContainsFunc(s.current.packets, s.current.leads)); err != nil {
		return err
	}
	if s.next != nil {
		if err := s.feed(s.next, len(s.next.packets)); err != nil {
			return err
		}
	}
	if s.ahead == nil {
		return nil
	}
	return s.decoder.decode(s.ahead.Packet, false)
}
