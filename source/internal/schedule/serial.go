package schedule

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// Output is one thing that decoding has to tell: a wanted frame, or damage.
type Output struct {
	plan.Pick
	// Picture is the receiver's to release or attach. It is nil if the frame did not decode, and with Damage.
	Picture *decode.Picture
	Damage  error
}

// maxEarly is how many later pictures may come out before a wanted one is given up for lost.
const maxEarly = 8

// serial runs a plan's segments through one decoder, which goes on from one to the next where it can.
type serial struct {
	ctx     context.Context
	decoder decode.Decoder
	plan    Plan
	// onPicture, if not nil, sees every picture that comes out.
	onPicture func(*decode.Picture)

	// next is the next unit to send, and last the current segment's last. jumps is set if next does not follow what was sent.
	next, last int
	jumps      bool
	// hasSent is set while the decoder holds anything.
	hasSent bool
	// afterDrain waits for a drain to end.
	afterDrain index.Packet
	// isCold is set after starting at an open random access point, whose leading pictures are bound to fail.
	// coldDamage is the first failure since, which is told only if a wanted picture is lost.
	isCold     bool
	coldDamage error

	// wanted is in the order shown. pictures has a key for the first unit of each, and holds those that have come out.
	wanted   []plan.Pick
	pictures map[int]*decode.Picture
	early    int
	// sentBefore and drainedBefore are one past the last unit that was sent, and that a drain has brought out.
	sentBefore, drainedBefore int
	ended                     error
}

func newSerial(ctx context.Context, decoder decode.Decoder, p Plan) *serial {
	return &serial{ctx: ctx, decoder: decoder, plan: p, last: -1, jumps: true, pictures: map[int]*decode.Picture{}}
}

// Next returns the wanted frames in order. After them it returns what ended the plan.
func (s *serial) Next() (Output, error) {
	for {
		if out, isReady := s.takeReady(); isReady {
			return out, nil
		}
		if s.ended != nil && (len(s.wanted) == 0 || !s.hasSent) {
			return Output{}, s.ended
		}
		picture, err := s.decoder.Receive()
		switch {
		case err == nil:
			s.sort(picture)
		case errors.Is(err, decode.ErrNeedsPacket):
			err = s.feed()
		case errors.Is(err, io.EOF):
			err = s.drained()
		case decode.IsDamage(err) && !s.isCold:
			return Output{Damage: err}, nil
		case decode.IsDamage(err):
			s.coldDamage, err = cmp.Or(s.coldDamage, err), nil
		}
		if err != nil {
			return Output{}, err
		}
	}
}

// takeReady gives the first wanted frame, once its picture has come out or is known to be lost.
func (s *serial) takeReady() (out Output, isReady bool) {
	if len(s.wanted) == 0 {
		return out, false
	}
	out = Output{Pick: s.wanted[0], Picture: s.pictures[s.wanted[0].FirstUnit]}
	if out.Picture != nil {
		s.early--
	} else if s.early <= maxEarly && out.LastUnit >= s.drainedBefore {
		return Output{}, false
	} else if damage := s.coldDamage; damage != nil {
		s.coldDamage = nil
		return Output{Damage: damage}, true
	}
	delete(s.pictures, out.FirstUnit)
	s.wanted = s.wanted[1:]
	return out, true
}

func (s *serial) sort(picture *decode.Picture) {
	if s.onPicture != nil {
		s.onPicture(picture)
	}
	unit := int(picture.PTS)
	if held, isWanted := s.pictures[unit]; !isWanted || held != nil {
		picture.Release()
		return
	}
	s.pictures[unit] = picture
	s.early++
}

// feed sends one packet, or starts a drain.
func (s *serial) feed() error {
	for s.ctx.Err() == nil {
		if s.next > s.last {
			segment, err := s.plan.Next()
			if err != nil {
				return s.end(err)
			}
			s.begin(segment)
			continue
		}
		_, isWanted := s.pictures[s.next]
		packet, err := s.plan.Packet(s.next, isWanted)
		if err != nil {
			return s.end(err)
		}
		s.next++
		if packet.Packet == nil {
			continue
		}
		// Only an IDR picture resets a decoder without costing the pictures that it holds.
		if s.hasSent && (packet.DiscardsPrior || s.jumps && packet.RandomAccess != bitstream.Closed) {
			s.afterDrain = packet
			return s.decoder.Drain()
		}
		return s.send(packet)
	}
	return context.Cause(s.ctx)
}

// end brings out what the decoder holds, which is good even if reading has failed.
func (s *serial) end(why error) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.ended = why
	if !s.hasSent || len(s.wanted) == 0 {
		return nil
	}
	return s.decoder.Drain()
}

func (s *serial) begin(segment *plan.Segment) {
	if segment.Entry > s.next {
		s.next, s.jumps = segment.Entry, true
	}
	s.last = segment.Last
	s.wanted = append(s.wanted, segment.Keep...)
	for _, pick := range segment.Keep {
		s.pictures[pick.FirstUnit] = nil
	}
}

func (s *serial) drained() error {
	s.hasSent, s.drainedBefore = false, s.sentBefore
	packet := s.afterDrain
	if packet.Packet == nil {
		return nil
	}
	s.afterDrain = index.Packet{}
	return s.send(packet)
}

// send owns the packet.
func (s *serial) send(packet index.Packet) error {
	defer packet.Free()
	_, isWanted := s.pictures[int(packet.Pts())]
	jumps := s.jumps
	s.jumps, s.hasSent, s.sentBefore = false, true, s.next
	if !jumps {
		return s.decoder.Send(packet.Packet, isWanted)
	}
	s.isCold = s.isCold || packet.RandomAccess == bitstream.Open && packet.Pts() > 0
	return decode.SendFirst(s.decoder, packet.Packet, packet.Headers, isWanted)
}

// sendFirst sends a wanted packet that a decoder starts at.
func sendFirst(decoder decode.Decoder, packet index.Packet) error {
	return decode.SendFirst(decoder, packet.Packet, packet.Headers, true)
}

// reset leaves the decoder ready for another plan, unless it fails.
func (s *serial) reset() error {
	if !s.hasSent {
		return nil
	}
	return decode.Drain(s.decoder, func(*decode.Picture) {})
}

// release frees what the plan has left. The decoder stays the caller's.
func (s *serial) release() {
	for _, picture := range s.pictures {
		picture.Release()
	}
	clear(s.pictures)
	if s.afterDrain.Packet != nil {
		s.afterDrain.Free()
		s.afterDrain = index.Packet{}
	}
}
