package schedule

import (
	"errors"

	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
)

// Trial decodes packets in software, for an index to learn which of them give a picture.
func Trial(stream *demux.Stream, threads int) index.Trial {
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
				failed, err = true, nil
			case !errors.Is(err, decode.ErrNeedsPacket):
			case sent == len(packets):
				err = decoder.Drain()
			case sent == 0:
				sent, err = 1, sendFirst(decoder, packets[0])
			default:
				sent, err = sent+1, decoder.Send(packets[sent].Packet, true)
			}
			if err != nil { // reading the stream will meet any failure again, and report it
				return decoded, failed
			}
		}
	}
}
