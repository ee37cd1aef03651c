package source

import (
	"bytes"
	"iter"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// entry says whether decoding can start at a packet.
type entry int

const (
	noEntry entry = iota
	// inexactEntry is a keyframe whose pictures may differ a little when decoding starts there.
	inexactEntry
	// openEntry gives exact pictures from this one on, but those shown before it need the group before.
	openEntry
	// closedEntry needs nothing before it.
	closedEntry
)

func (e entry) exact() bool { return e >= openEntry }

// packetTraits is what a packet's first bytes tell.
type packetTraits struct {
	entry entry
	// headers is set if it carries parameter sets, which later packets may rely on.
	headers bool
	// unclear is set if it may not be exactly one picture.
	unclear bool
	// leaf is set if no picture of its temporal layer, or of a lower one, refers to it.
	leaf  bool
	layer uint8
}

// inspector reads the traits of a stream's packets.
type inspector struct {
	codec string
	// lengthBytes is the size of the length before each NAL unit, or 0 where start codes part them.
	lengthBytes int
}

// closedCodecs are those whose every keyframe is a closed entry, and whose every packet is one picture.
var closedCodecs = []string{
	"vp9", "av1", "prores", "dnxhd", "mjpeg", "jpeg2000", "rawvideo", "v210", "huffyuv", "ffvhuff", "utvideo",
	"ffv1", "dvvideo", "cfhd", "png",
}

// newInspector returns nil where packets cannot be matched to pictures without decoding them.
func newInspector(d *demuxer) *inspector {
	parameters := d.parameters
	i := &inspector{codec: parameters.CodecID().Name()}
	switch {
	case d.untimed():
		return nil
	case i.codec == "h264" || i.codec == "hevc":
		if d.facts.Interlaced { // each field may be a packet
			return nil
		}
		i.configure(parameters.ExtraData())
	case i.codec != "mpeg2video" && i.codec != "mpeg1video" && i.codec != "mpeg4" && !slices.Contains(closedCodecs, i.codec):
		return nil
	}
	return i
}

// configure reads an avcC or hvcC record, from ISO/IEC 14496-15.
func (i *inspector) configure(record []byte) {
	at := map[string]int{"h264": 4, "hevc": 21}[i.codec]
	if i.lengthBytes = 0; len(record) > at && !bytes.HasPrefix(record, startCode) && !bytes.HasPrefix(record[1:], startCode) {
		i.lengthBytes = int(record[at]&3) + 1
	}
}

func (i *inspector) inspect(packet *astiav.Packet) (traits packetTraits) {
	data, record := ffmpeg.PacketBytes(packet), ffmpeg.NewExtraData(packet)
	if record != nil {
		i.configure(record)
	}
	switch i.codec {
	case "h264":
		traits = inspectH264(i.units(data))
	case "hevc":
		traits = inspectHEVC(i.units(data))
	case "mpeg2video", "mpeg1video":
		traits = packetTraits{entry: openEntry, headers: bytes.HasPrefix(data, mpegSequenceHeader)}
	case "mpeg4":
		const largestPlaceholder = 28 // for a picture that is not coded, or was packed with an earlier one
		traits = packetTraits{entry: openEntry, headers: packet.Flags().Has(astiav.PacketFlagKey), unclear: len(data) <= largestPlaceholder}
	default:
		traits = packetTraits{entry: closedEntry}
	}
	if !packet.Flags().Has(astiav.PacketFlagKey) {
		traits.entry = noEntry
	}
	traits.headers = traits.headers || record != nil
	traits.unclear = traits.unclear || len(data) == 0 || packet.Pts() == astiav.NoPtsValue
	return traits
}

var (
	startCode          = []byte{0, 0, 1}
	mpegSequenceHeader = []byte{0, 0, 1, 0xB3}
)

// units yields each NAL unit of two bytes or more. With start codes, a unit runs on to the packet's end.
func (i *inspector) units(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) > i.lengthBytes {
			var unit []byte
			if i.lengthBytes == 0 {
				_, data, _ = bytes.Cut(data, startCode)
				unit = data
			} else {
				size := 0
				for _, b := range data[:i.lengthBytes] {
					size = size<<8 | int(b)
				}
				data = data[i.lengthBytes:]
				unit, data = data[:min(size, len(data))], data[min(size, len(data)):]
			}
			if len(unit) >= 2 && !yield(unit) {
				return
			}
		}
	}
}

// parameterSets returns those in a packet, for telling whether they have changed.
func (i *inspector) parameterSets(packet *astiav.Packet) []byte {
	sets := slices.Clone(ffmpeg.NewExtraData(packet))
	if i.codec != "h264" && i.codec != "hevc" {
		return sets
	}
	for unit := range i.units(ffmpeg.PacketBytes(packet)) {
		if h264, hevc := unit[0]&31, unit[0]>>1&63; i.codec == "h264" && (h264 == 7 || h264 == 8) || i.codec == "hevc" && hevc >= 32 && hevc <= 34 {
			unit, _, _ = bytes.Cut(unit, startCode)
			sets = append(sets, bytes.TrimRight(unit, "\x00")...)
		}
	}
	return sets
}

func inspectH264(units iter.Seq[[]byte]) (traits packetTraits) {
	const slice, idr, sei, sps, pps = 1, 5, 6, 7, 8
	for unit := range units {
		switch unit[0] & 31 {
		case sps, pps:
			traits.headers = true
		case sei:
			traits.entry = max(traits.entry, recoveryPoint(unit[1:]))
		case idr:
			traits.entry = closedEntry
			return traits
		case slice:
			traits.leaf = unit[0]>>5 == 0
			return traits
		}
	}
	return packetTraits{unclear: true}
}

// recoveryPoint finds an H.264 recovery point that takes effect with its own picture. Containers also mark as
// keyframes those that take many pictures to refresh.
func recoveryPoint(messages []byte) entry {
	const recovery, zeroFrames, exact = 6, 0x80, 0x40
	messages, _, _ = bytes.Cut(messages, startCode)
	messages = bytes.ReplaceAll(messages, []byte{0, 0, 3}, []byte{0, 0}) // sizes do not count the escapes
	// A kind or a size is a sum of bytes, all but the last of which are 255.
	number := func() (n int) {
		for more := true; more && len(messages) > 0; messages = messages[1:] {
			n, more = n+int(messages[0]), messages[0] == 0xFF
		}
		return n
	}
	for kind, size := number(), number(); len(messages) > 0; kind, size = number(), number() {
		if kind == recovery && messages[0]&zeroFrames != 0 {
			if messages[0]&exact != 0 {
				return openEntry
			}
			return inexactEntry
		}
		messages = messages[min(size, len(messages)):]
	}
	return noEntry
}

func inspectHEVC(units iter.Seq[[]byte]) (traits packetTraits) {
	const lastPlain, brokenLink, idr, idrAlone, cleanAccess, vps, pps = 9, 16, 19, 20, 21, 32, 34
	for unit := range units {
		switch kind := unit[0] >> 1 & 63; {
		case kind >= vps:
			traits.headers = traits.headers || kind <= pps
			continue
		case kind == idr || kind == idrAlone:
			traits.entry = closedEntry
		case kind == cleanAccess:
			traits.entry = openEntry
		case kind >= brokenLink: // a splice, after which some packets are never shown
			traits.unclear = true
		default:
			traits.leaf = kind <= lastPlain && kind%2 == 0
		}
		traits.layer = unit[1] & 7
		return traits
	}
	return packetTraits{unclear: true}
}
