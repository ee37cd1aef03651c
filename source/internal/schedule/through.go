package schedule

import (
	"errors"
	"io"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// Through decodes every packet of a stream that cannot be indexed without that, and numbers the pictures that come out.
type Through struct {
	demuxer    *demux.Demuxer
	decoder    decode.Decoder
	clock      *index.Clock
	timestamps decode.Timestamps
	// keys has the timestamps of the last keyframes, which some decoders do not mark.
	keys []int64
	// held waits for the next picture, which tells how long it is on show.
	held *decode.Picture
	// ended is why reading has, and isDrained is set once the decoder has given all.
	ended     error
	isDrained bool
}

// DecodeThrough borrows a demuxer that is at its start. Close must follow.
func (s *Session) DecodeThrough(d *demux.Demuxer) (*Through, error) {
	decoder, err := s.OpenDecoder(s.Threads)
	if err != nil {
		return nil, err
	}
	return &Through{demuxer: d, decoder: decoder, clock: index.NewClock(d.Stream)}, nil
}

// Next returns every frame once. After the last it returns io.EOF, or why reading failed.
func (t *Through) Next() (Output, error) {
	for !t.isDrained {
		picture, err := t.decoder.Receive()
		switch {
		case err == nil:
			frame := t.clock.Add(index.Frame{Key: picture.Key || slices.Contains(t.keys, picture.PTS)}, t.timestamps.Of(picture), picture.Duration)
			picture, t.held = t.held, picture
			if frame != nil {
				return Output{Pick: plan.Pick{Frame: *frame, Repeats: 1}, Picture: picture}, nil
			}
		case decode.IsDamage(err):
			return Output{Damage: err}, nil
		case errors.Is(err, decode.ErrNeedsPacket):
			err = t.feed()
		case errors.Is(err, io.EOF):
			t.isDrained, err = true, nil
		}
		if err != nil {
			return Output{}, err
		}
	}
	frame, picture := t.clock.Finish(), t.held
	if t.held = nil; frame == nil {
		return Output{}, t.ended
	}
	return Output{Pick: plan.Pick{Frame: *frame, Repeats: 1}, Picture: picture}, nil
}

func (t *Through) feed() error {
	packet, err := t.demuxer.Read()
	if err == nil {
		defer packet.Free()
		if packet.Flags().Has(astiav.PacketFlagKey) && packet.Pts() != astiav.NoPtsValue {
			const maxKeys = 32 // more than a decoder holds
			t.keys = append(t.keys[max(len(t.keys)-maxKeys, 0):], packet.Pts())
		}
		return t.decoder.Send(packet, true)
	}
	if t.ended = err; t.demuxer.Context().Err() != nil {
		return err
	}
	return t.decoder.Drain() // what the decoder holds is good
}

// Close frees the decoder.
func (t *Through) Close() {
	t.held.Release()
	t.held = nil
	t.decoder.Close()
}
