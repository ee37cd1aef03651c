package avio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// maxRunSamples bounds the samples in one fragment. It allows over a minute of uncompressed audio at 48 kHz.
const maxRunSamples = 4 << 20

// boxHeadBytes covers a box's size, type, version and flags, and the two 32-bit numbers after them.
const boxHeadBytes = 20

// sampleGuard detects an MP4 box that claims an impossible number of samples. FFmpeg would allocate its tables for that
// count, up to gigabytes, before reading any sample. Because FFmpeg seeks and skips, the guard searches all bytes
// instead of following the box structure. A box's type, version and flags are too many bits to occur in coded video by
// chance.
type sampleGuard struct {
	fileSize func() int64
	// tail is the end of the last read, in which a box may have begun.
	tail []byte
}

func (g *sampleGuard) restart() { g.tail = g.tail[:0] }

// check must see the bytes of every read. With an error, it returns how many of the bytes come before the bad box.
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
			if count, possible := g.sampleCount(rest[at:]); !possible {
				err := fmt.Errorf("it is corrupt: a %s box claims %d samples, which it cannot hold", kind, count)
				return len(data) - len(rest) + at, err
			}
			rest = rest[at+4:]
		}
	}
	return len(data), nil
}

// sampleCount returns the sample count of a trun or stsz box (ISO/IEC 14496-12, sections 8.8.8 and 8.7.3), and whether
// the count is possible.
func (g *sampleGuard) sampleCount(box []byte) (count int64, possible bool) {
	const versionOne, runFlags, perSampleFlags = 1 << 24, 0xF05, 0xF00
	word := func(i int) int64 { return int64(binary.BigEndian.Uint32(box[4*i:])) }
	boxBytes, flags := word(0), word(2)
	var entryBytes int64
	isRun := box[4] == 't'
	switch {
	case isRun && flags&^(versionOne|runFlags) == 0:
		count = word(3)
		entryBytes = 4 * int64(bits.OnesCount64(uint64(flags&perSampleFlags)))
		if count > maxRunSamples {
			return count, false
		}
	case !isRun && flags == 0:
		count = word(4)
		if word(3) == 0 { // sample_size is 0 if each sample has an entry
			entryBytes = 4
		}
	default:
		return 0, true
	}
	// A count that is small cannot exhaust memory. If it is wrong, FFmpeg reports the damage.
	const maxHarmlessCount = 1 << 16
	if count <= maxHarmlessCount {
		return count, true
	}
	if entryBytes > 0 {
		return count, count*entryBytes <= boxBytes
	}
	// The file may have been cut short, so only a count far past its size is refused.
	size := g.fileSize()
	return count, size < 0 || count <= max(16*size, maxRunSamples/4)
}
