package source

import (
	"hash/crc32"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// mostPlayed is more packets than a segment has.
const mostPlayed = 1024

// played lets a new connection pass over what the last one gave. A playlist that has stopped growing is opened at the
// same segment each time.
type played []mark

type mark struct {
	pts      int64
	checksum uint32
}

func markOf(packet *astiav.Packet) mark {
	return mark{packet.Pts(), crc32.ChecksumIEEE(ffmpeg.PacketBytes(packet))}
}

func (p *played) add(m mark) { *p = append((*p)[max(len(*p)+1-mostPlayed, 0):], m) }
