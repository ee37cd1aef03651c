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

// Through decodes every packet of a stream, and numbers the pictures that come out. It serves streams whose packets
// cannot be matched to their frames.
type Through struct {
	demuxer    *demux.Demuxer
	decoder    decode.Decoder
	clock      *index.Clock
	timestamps decode.Timestamps
	// keys holds the timestamps of the latest keyframe packets, because some decoders do not mark keyframes.
	keys []int64
	// held is the latest picture. It waits for the next picture, whose time says how long it is on show.
	held *decode.Picture
	// ended is the error that ended the reading of packets. isDrained is set once the decoder has output all its pictures.
	ended     error
	isDrained bool
}

// DecodeThrough borrows a demuxer that is at its start. The caller must close the result.
func (s *Session) DecodeThrough(d *demux.Demuxer) (*Through, error) {
	decoder, err := s.OpenDecoder(s.Threads)
	if err != nil {
		return nil, err
	}
	return &Through{demuxer: d, decoder: decoder, clock: index.NewClock(d.Stream)}, nil
}

// Next returns every frame once. After the last frame it returns io.EOF, or the error that ended the reading.
func (t *Through) Next() (Output, error) {
	for !t.isDrained {
		picture, err := t.decoder.Receive()
		switch {
		case err == nil:
			isKey := picture.Key || slices.Contains(t.keys, picture.PTS)
			pts := t.timestamps.Of(picture)
			frame := t.clock.Add(index.Frame{Key: isKey}, pts, picture.Duration)
			previous := t.held
			t.held = picture
			if frame != nil {
				return Output{Pick: plan.Pick{Frame: *frame, Repeats: 1}, Picture: previous}, nil
			}
		case decode.IsDamage(err):
			return Output{Damage: err}, nil
		case errors.Is(err, decode.ErrNeedsPacket):
			err = t.feed()
		case errors.Is(err, io.EOF):
			t.isDrained = true
			continue
		}
		if err != nil {
			return Output{}, err
		}
	}
	frame := t.clock.Finish()
	picture := t.held
	t.held = nil
	if frame == nil {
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
	t.ended = err
	if t.demuxer.Context().Err() != nil {
		return err
	}
	return t.decoder.Drain() // the pictures in the decoder are good even if reading has failed
}

// Close frees the decoder.
func (t *Through) Close() {
	t.held.Release()
	t.held = nil
	t.decoder.Close()
}
