package avio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// maxRunSamples is over a minute of uncompressed sound, which has a sample for each 1/48,000 s, in one fragment.
const maxRunSamples = 4 << 20

// boxHeadBytes is a box's size, type, version and flags, and the two numbers after them.
const boxHeadBytes = 20

// sampleGuard finds an MP4 box that claims more samples than there can be. FFmpeg would allocate its tables for that
// count, up to gigabytes, before it read any of them. The guard looks for such boxes wherever they are, since FFmpeg
// seeks and skips. Their type, version and flags are too many bits to occur in coded video by chance.
type sampleGuard struct {
	fileSize func() int64
	// tail is the end of the last read, in which a box may have begun.
	tail []byte
}

func (g *sampleGuard) restart() { g.tail = g.tail[:0] }

// check is given each read's bytes. With an error, it returns how many of them come before the bad count.
func (g *sampleGuard) check(data []byte) (safe int, err error) {
	g.tail = append(g.tail, data[:min(len(data), boxHeadBytes-1)]...)
	if _, err := g.search(g.tail); err != nil {
		return 0, err
	}
	if len(data) >= boxHeadBytes-1 {
		g.tail = append(g.tail[:0], data[len(data)-(boxHeadBytes-1):]...)
	} else if excess := len(g.tail) - (boxHeadBytes - 1); excess > 0 {
		g.tail = append(g.tail[:0], g.tail[excess:]...)
	}
	return g.search(data)
}

func (g *sampleGuard) search(data []byte) (safe int, err error) {
	for _, kind := range []string{"trun", "stsz"} {
		for rest := data; len(rest) >= boxHeadBytes; {
			at := bytes.Index(rest[4:], []byte(kind))
			if at < 0 || at+boxHeadBytes > len(rest) {
				break
			}
			if count, possible := g.judge(rest[at:]); !possible {
				return len(data) - len(rest) + at, fmt.Errorf("it is corrupt: a %s box claims %d samples, which it cannot hold", kind, count)
			}
			rest = rest[at+4:]
		}
	}
	return len(data), nil
}

// judge reads a track run or a sample size box, as ISO/IEC 14496-12, 8.8.8 and 8.7.3, define them.
func (g *sampleGuard) judge(box []byte) (count int64, possible bool) {
	const versionOne, runFlags, perSampleFlags = 1 << 24, 0xF05, 0xF00
	word := func(i int) int64 { return int64(binary.BigEndian.Uint32(box[4*i:])) }
	boxBytes, flags := word(0), word(2)
	var entryBytes int64
	switch isRun := box[4] == 't'; {
	case isRun && flags&^(versionOne|runFlags) == 0:
		count, entryBytes = word(3), 4*int64(bits.OnesCount64(uint64(flags&perSampleFlags)))
		if count > maxRunSamples {
			return count, false
		}
	case !isRun && flags == 0:
		if count = word(4); word(3) == 0 {
			entryBytes = 4
		}
	default:
		return 0, true
	}
	// A small excess is mere damage, which FFmpeg reports.
	const harmless = 1 << 16
	if count <= harmless {
		return count, true
	}
	if entryBytes > 0 {
		return count, count*entryBytes <= boxBytes
	}
	// The file may have been cut short, so only a count far past its size is refused.
	size := g.fileSize()
	return count, size < 0 || count <= max(16*size, maxRunSamples/4)
}
