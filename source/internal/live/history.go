package live

import (
	"hash/crc32"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// maxPlayed is more packets than a segment has.
const maxPlayed = 1024

// history lets a new connection tell what an earlier one has given.
type history struct {
	// played holds a playlist's last packets. One that has stopped growing is opened at the same segment each time.
	played []mark
	// first is the packet that the last connection began with, if that one came to a clean end.
	first *mark
}

type mark struct {
	pts      int64
	checksum uint32
}

func markOf(packet *astiav.Packet) mark {
	return mark{packet.Pts(), crc32.ChecksumIEEE(ffmpeg.PacketBytes(packet))}
}

func (h *history) add(m mark) { h.played = append(h.played[max(len(h.played)+1-maxPlayed, 0):], m) }
