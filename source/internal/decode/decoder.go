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

// Decoder is driven by its caller, who sends a packet and then receives until the decoder needs another packet.
type Decoder interface {
	// Send borrows a packet. The packet's PTS comes back with its picture. If isWanted is false, the decoder may leave the
	// picture out.
	Send(packet *astiav.Packet, isWanted bool) error
	// Receive returns the next picture in display order, which the caller must release or attach. Without a picture it
	// returns ErrNeedsPacket, io.EOF at the end of a drain, or a Damage after which decoding can continue. Any other error
	// is final.
	Receive() (*Picture, error)
	// Drain makes Receive return all the pictures that the decoder holds. After the last, the decoder has no reference
	// pictures.
	Drain() error
	// Close frees the decoder, or returns it to a cache. Attach its pictures first.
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

// DefaultThreads returns the default thread count of a software decoder. It exceeds the cores, because frame threads
// often wait for their reference pictures.
func DefaultThreads() int {
	const maxThreads = 16
	cores := runtime.GOMAXPROCS(0)
	return min(3*cores, cores+4, maxThreads)
}

// Software returns a software decoder with the given number of threads, or the default for 0. The decoder opens at its
// first packet. If cache is not nil, the decoder is taken from it if possible, and returns to it when closed.
func Software(stream *demux.Stream, threads int, cache *Cache) Decoder {
	threads = cmp.Or(threads, DefaultThreads())
	key := fmt.Sprint(threads, " ", stream.DecoderKey)
	if idle := takeCodec(cache, key, stream); idle != nil {
		return idle
	}
	return &codecDecoder{stream: stream, threads: threads, cache: cache, key: key}
}

// SendFirst sends the packet that a decoder starts at, together with any parameter sets that came before the packet.
func SendFirst(decoder Decoder, packet *astiav.Packet, sets *bitstream.ParameterSets, isWanted bool) error {
	if sets == nil {
		return decoder.Send(packet, isWanted)
	}
	whole, err := ffmpeg.WithParameterSets(packet, sets.ExtraData, sets.Prefix)
	if err != nil {
		return err
	}
	defer whole.Free()
	return decoder.Send(whole, isWanted)
}

// Drain drains a decoder. It calls see with each picture, and then releases the picture.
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
