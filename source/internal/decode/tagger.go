package decode

import (
	"errors"
	"io"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

var errNoPicture = errors.New("decoding cannot start at this packet")

// tagger finds the crop, colour and orientation of NVDEC's pictures, which its parser tells only in part. The first picture
// after each change of parameter sets is decoded in software, so they are just what that route gives.
type tagger struct {
	stream *demux.Stream
	// tags is a picture without a surface, which was found under those headers. While it is nil, failure says why.
	tags    *Picture
	headers *bitstream.Headers
	failure error
	// unpaired is the last packet, if that gave no picture by itself, as a first field does not.
	unpaired *astiav.Packet
}

// tagsOf takes each packet in turn, with the parameter sets up to it.
func (t *tagger) tagsOf(packet *astiav.Packet, headers *bitstream.Headers, isSecondField bool) *Picture {
	isKey, packets := packet.Flags().Has(astiav.PacketFlagKey), []*astiav.Packet{packet}
	if first := t.unpaired; first != nil {
		t.unpaired = nil
		defer first.Free()
		if isSecondField {
			isKey, packets = true, []*astiav.Packet{first, packet}
		}
	}
	// Only a keyframe can begin a sequence.
	if t.tags != nil && (!isKey || headers != nil && headers == t.headers) {
		return t.tags
	}
	key := tagsKey(packet, headers)
	tags, isKnown := t.stream.Tags.Get(key).(*Picture)
	if !isKnown {
		if tags, t.failure = t.decode(packets, headers); t.failure != nil {
			t.unpaired = packet.Clone()
			return t.tags
		}
		t.stream.Tags.Put(key, tags)
	}
	t.tags, t.headers = tags, headers
	return tags
}

func tagsKey(packet *astiav.Packet, headers *bitstream.Headers) string {
	if headers != nil {
		return string(headers.ExtraData) + string(headers.Prefix)
	}
	// VP9 has no parameter sets. So many bytes of a keyframe hold its colour and size.
	const headerBytes = 9
	data := ffmpeg.PacketBytes(packet)
	return string(data[:min(len(data), headerBytes)])
}

func (t *tagger) decode(packets []*astiav.Packet, headers *bitstream.Headers) (*Picture, error) {
	decoder := &codecDecoder{stream: t.stream, threads: 1, isRough: true}
	defer decoder.Close()
	for {
		picture, err := decoder.Receive()
		switch {
		case err == nil:
			picture.Release()
			picture.surface = nil
			return picture, nil
		case errors.Is(err, io.EOF):
			err = Damage{errNoPicture}
		case !errors.Is(err, ErrNeedsPacket):
		case len(packets) == 0:
			err = decoder.Drain()
		default:
			shown := packets[0].Clone()
			shown.SetFlags(shown.Flags().Del(astiav.PacketFlagDiscard))
			err = SendFirst(decoder, shown, headers, true)
			shown.Free()
			packets, headers = packets[1:], nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (t *tagger) forget() {
	if t.unpaired != nil {
		t.unpaired.Free()
		t.unpaired = nil
	}
}
