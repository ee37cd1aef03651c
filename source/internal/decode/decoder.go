// Package decode turns packets into pictures, in software or on a GPU, behind one interface.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Decoder is driven by its caller: send a packet, and then receive until the decoder needs another.
type Decoder interface {
	// Send borrows a packet. Its PTS comes back with its picture. A picture that is not wanted may be left out.
	Send(packet *astiav.Packet, isWanted bool) error
	// Receive returns the next picture in the order shown, which the caller releases or attaches. Otherwise it returns
	// ErrNeedsPacket, io.EOF at the end of a drain, or a Damage after which decoding goes on. Any other error is final.
	Receive() (*Picture, error)
	// Drain brings out the pictures that the decoder holds. After the last, it has forgotten its reference pictures.
	Drain() error
	// Close must follow the attaching of its pictures. The decoder may go to a cache.
	Close()
}

// ErrNeedsPacket says that the decoder has no picture ready.
var ErrNeedsPacket = errors.New("the decoder needs a packet")

// Damage is the error of a packet that did not decode.
type Damage struct{ Err error }

func (d Damage) Error() string { return d.Err.Error() }
func (d Damage) Unwrap() error { return d.Err }

// IsDamage reports whether decoding can go on after an error.
func IsDamage(err error) bool {
	_, is := errors.AsType[Damage](err)
	return is
}

// DefaultThreads is more than the cores, since threads often wait for the pictures that theirs refer to.
func DefaultThreads() int {
	const most = 16
	cores := runtime.GOMAXPROCS(0)
	return min(3*cores, cores+4, most)
}

// Software returns a decoder that runs on so many threads, or the default for 0. It opens at its first packet. With a
// cache, it comes from there if it can, and goes back.
func Software(stream *demux.Stream, threads int, cache *Cache) Decoder {
	threads = cmp.Or(threads, DefaultThreads())
	key := fmt.Sprint(threads, " ", stream.DecoderKey)
	if idle := takeCodec(cache, key, stream); idle != nil {
		return idle
	}
	return &codecDecoder{stream: stream, threads: threads, cache: cache, key: key}
}

// SendFirst sends the packet that a decoder starts at, with any parameter sets from before it.
func SendFirst(decoder Decoder, packet *astiav.Packet, headers *bitstream.Headers, isWanted bool) error {
	if headers == nil {
		return decoder.Send(packet, isWanted)
	}
	whole, err := ffmpeg.WithHeaders(packet, headers.ExtraData, headers.Prefix)
	if err != nil {
		return err
	}
	defer whole.Free()
	return decoder.Send(whole, isWanted)
}

// Timestamps chooses between the pictures' own timestamps and their packets' decoding times, by which of the two has
// more often failed to rise. Some containers have only one that makes sense.
type Timestamps struct{ pts, dts rising }

type rising struct {
	last   int64
	begun  bool
	faults int
}

func (r *rising) note(timestamp int64) {
	if timestamp == astiav.NoPtsValue {
		return
	}
	if r.begun && timestamp <= r.last {
		r.faults++
	}
	r.last, r.begun = timestamp, true
}

// Of returns the next picture's timestamp, or [astiav.NoPtsValue].
func (t *Timestamps) Of(p *Picture) int64 {
	t.pts.note(p.PTS)
	t.dts.note(p.DTS)
	if p.PTS != astiav.NoPtsValue && (t.pts.faults <= t.dts.faults || p.DTS == astiav.NoPtsValue) {
		return p.PTS
	}
	return p.DTS
}

// Drain shows each of a decoder's last pictures to a function, and releases it.
func Drain(decoder Decoder, see func(*Picture)) error {
	for isDraining := false; ; {
		picture, err := decoder.Receive()
		switch {
		case err == nil:
			see(picture)
			picture.Release()
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, ErrNeedsPacket) && !isDraining:
			isDraining = true
			if err := decoder.Drain(); err != nil {
				return err
			}
		case !IsDamage(err):
			return err
		}
	}
}
