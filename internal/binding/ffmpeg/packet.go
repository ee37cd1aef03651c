package ffmpeg

// #include <libavcodec/avcodec.h>
import "C"

import (
	"cmp"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// WithParameterSets returns a copy of a packet that carries parameter sets. The prefix goes in front of the packet's
// data.
// extraData is attached as a new codec configuration record, unless the packet already has such a record.
func WithParameterSets(packet *astiav.Packet, extraData, prefix []byte) (*astiav.Packet, error) {
	clone := packet.Clone()
	if len(prefix) > 0 {
		clone.Unref()
		if err := cmp.Or(clone.AllocPayload(len(prefix)+packet.Size()), clone.CopyProperties(packet)); err != nil {
			clone.Free()
			return nil, err
		}
		data := PacketBytes(clone)
		copy(data, prefix)
		copy(data[len(prefix):], PacketBytes(packet))
	}
	if len(extraData) > 0 && NewExtraData(packet) == nil {
		data := C.av_packet_new_side_data(cPacket(clone), C.AV_PKT_DATA_NEW_EXTRADATA, C.size_t(len(extraData)))
		if data == nil {
			clone.Free()
			return nil, ErrNoMemory
		}
		copy(unsafe.Slice((*byte)(data), len(extraData)), extraData)
	}
	return clone, nil
}

// HasSideData reports whether a packet has any side data.
func HasSideData(packet *astiav.Packet) bool { return cPacket(packet).side_data_elems > 0 }

// PacketBytes returns a packet's data without copying it.
func PacketBytes(packet *astiav.Packet) []byte {
	p := cPacket(packet)
	return unsafe.Slice((*byte)(p.data), p.size)
}

// CopyData moves a packet's data into a new buffer that only the packet refers to.
func CopyData(packet *astiav.Packet) error {
	// MakeWritable copies only a shared buffer, so a temporary clone forces the copy.
	shared := packet.Clone()
	defer shared.Free()
	return packet.MakeWritable()
}

// NewExtraData returns the codec configuration record that takes effect with a packet, or nil.
func NewExtraData(packet *astiav.Packet) []byte {
	var size C.size_t
	data := C.av_packet_get_side_data(cPacket(packet), C.AV_PKT_DATA_NEW_EXTRADATA, &size)
	return unsafe.Slice((*byte)(data), size)
}
