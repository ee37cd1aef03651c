package schedule

import (
	"errors"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
)

// NewProbe returns a function that decodes packets in software, so that an index can learn which of them give a
// picture.
func NewProbe(stream *demux.Stream, threads int) index.Probe {
	return func(packets []index.Packet) (decoded map[int]bool, failed bool) {
		decoder := decode.Software(stream, threads, nil)
		defer decoder.Close()
		decoded = map[int]bool{}
		for sent := 0; ; {
			picture, err := decoder.Receive()
			switch {
			case err == nil:
				decoded[int(picture.PTS)] = true
				picture.Release()
			case decode.IsDamage(err):
				failed = true
				continue
			case !errors.Is(err, decode.ErrNeedsPacket): // the end of the drain, or a failure
			case sent == len(packets):
				err = decoder.Drain()
			case sent == 0:
				err = sendFirst(decoder, packets[0])
				sent++
			default:
				err = decoder.Send(packets[sent].Packet, true)
				sent++
			}
			if err != nil { // a failure will recur when the stream is decoded, and is reported then
				return decoded, failed
			}
		}
	}
}
