package live

import (
	"hash/crc32"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// maxPlayed exceeds the number of packets in a playlist's segment.
const maxPlayed = 1024

// history lets a new connection recognize the packets that an earlier connection has already played.
type history struct {
	// played holds a playlist's latest packets. A playlist that has stopped growing opens at the same segment each time.
	played []fingerprint
	// first is the first packet of the previous connection, if that connection ended cleanly.
	first *fingerprint
}

// fingerprint identifies a packet across connections.
type fingerprint struct {
	pts      int64
	checksum uint32
}

func fingerprintOf(packet *astiav.Packet) fingerprint {
	return fingerprint{packet.Pts(), crc32.ChecksumIEEE(ffmpeg.PacketBytes(packet))}
}

func (h *history) add(m fingerprint) {
	excess := max(len(h.played)+1-maxPlayed, 0)
	h.played = append(h.played[excess:], m)
}
