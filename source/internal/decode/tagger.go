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

// tagger finds the crop, colour and orientation of NVDEC's pictures, which NVDEC's parser reports only in part. It
// decodes the first picture after each change of parameter sets in software, so the tags are exactly those of the
// software route.
type tagger struct {
	stream *demux.Stream
	// tags is a picture without a surface, which holds the current tags. sets holds the parameter sets that it was decoded
	// with. While tags is nil, failure says why.
	tags    *Picture
	sets    *bitstream.ParameterSets
	failure error
	// unpaired is the previous packet if it gave no picture by itself, as happens with a first field.
	unpaired *astiav.Packet
}

// tagsOf returns the tags for a packet, or nil if they are not known yet. Call it with every packet in decoding order,
// and the parameter sets in force at that packet.
func (t *tagger) tagsOf(packet *astiav.Packet, sets *bitstream.ParameterSets, isSecondField bool) *Picture {
	isKey := packet.Flags().Has(astiav.PacketFlagKey)
	packets := []*astiav.Packet{packet}
	if first := t.unpaired; first != nil {
		t.unpaired = nil
		defer first.Free()
		if isSecondField {
			isKey = true
			packets = []*astiav.Packet{first, packet}
		}
	}
	// Only a keyframe can begin a sequence.
	if t.tags != nil && (!isKey || sets != nil && sets == t.sets) {
		return t.tags
	}
	key := tagsKey(packet, sets)
	tags, isKnown := t.stream.Tags.Get(key).(*Picture)
	if !isKnown {
		tags, t.failure = t.decode(packets, sets)
		if t.failure != nil {
			t.unpaired = packet.Clone()
			return t.tags
		}
		t.stream.Tags.Put(key, tags)
	}
	t.tags, t.sets = tags, sets
	return tags
}

func tagsKey(packet *astiav.Packet, sets *bitstream.ParameterSets) string {
	if sets != nil {
		return string(sets.ExtraData) + string(sets.Prefix)
	}
	// VP9 has no parameter sets. The first bytes of a keyframe hold its colour and size.
	const headerBytes = 9
	data := ffmpeg.PacketBytes(packet)
	return string(data[:min(len(data), headerBytes)])
}

func (t *tagger) decode(packets []*astiav.Packet, sets *bitstream.ParameterSets) (*Picture, error) {
	decoder := &codecDecoder{stream: t.stream, threads: 1, tagsOnly: true}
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
			err = SendFirst(decoder, shown, sets, true)
			shown.Free()
			packets = packets[1:]
			sets = nil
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
