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

// Output is one result of decoding: a wanted frame, or damage.
type Output struct {
	plan.Pick
	// Picture must be released or attached by the receiver. It is nil if the frame did not decode, and if Damage is set.
	Picture *decode.Picture
	Damage  error
}

// maxEarly is how many later pictures may come out before a missing picture counts as lost.
const maxEarly = 8

// serial runs a plan's segments through one decoder. Where it can, the decoder continues from one segment to the next
// without a drain.
type serial struct {
	ctx     context.Context
	decoder decode.Decoder
	plan    Plan
	// onPicture, if not nil, sees every picture that comes out.
	onPicture func(*decode.Picture)

	// next is the next unit to send, and last is the current segment's last unit. jumps is set if the next packet does not
	// follow on from the packets already sent.
	next, last int
	jumps      bool
	// hasSent is set if packets have been sent since the last drain.
	hasSent bool
	// afterDrain is a packet to send once the current drain has ended.
	afterDrain index.Packet
	// openEntry is the unit of the open GOP at which decoding has started, whose leading pictures are bound to fail. It is
	// 0 once they are past. leadingDamage is the first failure until then, which is reported only if a wanted picture is
	// lost.
	openEntry     int
	leadingDamage error

	// wanted holds the frames still to return, in display order. pictures has a key for the first unit of each, whose
	// value is nil until the picture has come out. early counts the pictures that have come out, and wait in the map.
	wanted   []plan.Pick
	pictures map[int]*decode.Picture
	early    int
	// sentBefore is one past the last unit that was sent. drainedBefore is what sentBefore was at the last drain, so no
	// picture of an earlier unit can still come out.
	sentBefore, drainedBefore int
	ended                     error
}

func newSerial(ctx context.Context, decoder decode.Decoder, p Plan) *serial {
	return &serial{ctx: ctx, decoder: decoder, plan: p, last: -1, jumps: true, pictures: map[int]*decode.Picture{}}
}

// Next returns the wanted frames in order. After them it returns the error that ended the plan.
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
			s.keepIfWanted(picture)
		case errors.Is(err, decode.ErrNeedsPacket):
			err = s.feed()
		case errors.Is(err, io.EOF):
			err = s.drained()
		case decode.IsDamage(err) && s.openEntry == 0:
			return Output{Damage: err}, nil
		case decode.IsDamage(err):
			s.leadingDamage = cmp.Or(s.leadingDamage, err)
			continue
		}
		if err != nil {
			return Output{}, err
		}
	}
}

// takeReady returns the first wanted frame, once its picture has come out or is known to be lost.
func (s *serial) takeReady() (out Output, isReady bool) {
	if len(s.wanted) == 0 {
		return out, false
	}
	out = Output{Pick: s.wanted[0], Picture: s.pictures[s.wanted[0].FirstUnit]}
	isLost := s.early > maxEarly || out.LastUnit < s.drainedBefore
	switch {
	case out.Picture != nil:
		s.early--
	case !isLost:
		return Output{}, false
	case s.leadingDamage != nil:
		damage := s.leadingDamage
		s.leadingDamage = nil
		return Output{Damage: damage}, true
	}
	delete(s.pictures, out.FirstUnit)
	s.wanted = s.wanted[1:]
	return out, true
}

// keepIfWanted stores a picture that has come out of the decoder, or releases it if no frame needs it.
func (s *serial) keepIfWanted(picture *decode.Picture) {
	if s.onPicture != nil {
		s.onPicture(picture)
	}
	unit := int(picture.PTS)
	held, isWanted := s.pictures[unit]
	if isWanted || unit == s.openEntry { // leading pictures are shown before either
		s.openEntry = 0
	}
	if !isWanted || held != nil {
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
		// A decoder can jump to an IDR picture without losing the pictures that it holds. Any other jump needs a drain.
		needsDrain := packet.DiscardsPrior || s.jumps && packet.RandomAccess != bitstream.Closed
		if s.hasSent && needsDrain {
			s.afterDrain = packet
			return s.decoder.Drain()
		}
		return s.send(packet)
	}
	return context.Cause(s.ctx)
}

// end records why the plan has ended, and drains the decoder. The pictures in the decoder are good even if reading has
// failed.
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
		s.next = segment.Entry
		s.jumps = true
	}
	s.last = segment.Last
	s.wanted = append(s.wanted, segment.Keep...)
	for _, pick := range segment.Keep {
		s.pictures[pick.FirstUnit] = nil
	}
}

// drained handles the end of a drain, and sends the packet that was waiting for it.
func (s *serial) drained() error {
	s.hasSent = false
	s.drainedBefore = s.sentBefore
	packet := s.afterDrain
	if packet.Packet == nil {
		return nil
	}
	s.afterDrain = index.Packet{}
	return s.send(packet)
}

// send sends a packet to the decoder, and frees it.
func (s *serial) send(packet index.Packet) error {
	defer packet.Free()
	_, isWanted := s.pictures[int(packet.Pts())]
	jumps := s.jumps
	s.jumps = false
	s.hasSent = true
	s.sentBefore = s.next
	if !jumps {
		return s.decoder.Send(packet.Packet, isWanted)
	}
	if packet.RandomAccess == bitstream.Open {
		s.openEntry = int(packet.Pts())
	}
	return decode.SendFirst(s.decoder, packet.Packet, packet.ParameterSets, isWanted)
}

// sendFirst sends the packet that a decoder starts at, and asks for its picture.
func sendFirst(decoder decode.Decoder, packet index.Packet) error {
	return decode.SendFirst(decoder, packet.Packet, packet.ParameterSets, true)
}

// reset drains the decoder, so that it can take another plan.
func (s *serial) reset() error {
	if !s.hasSent {
		return nil
	}
	return decode.Drain(s.decoder, func(*decode.Picture) {})
}

// release frees the pictures and the packet that are left over. The caller still owns the decoder.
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
