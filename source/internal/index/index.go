// Package index numbers and times a stream's frames from its packets, without decoding them. Every way of reading a
// file takes its frames' numbers and times from here, so they cannot depend on the route.
package index

import (
	"hash/crc32"
	"sort"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Frame is one picture that is shown.
type Frame struct {
	Number int
	// Time is measured from the first frame. Until is when the next frame replaces this frame. IsLast is set if there is
	// no next frame.
	Time, Until time.Duration
	IsLast      bool
	// PTS is the container's timestamp, if HasPTS.
	PTS    time.Duration
	HasPTS bool
	Key    bool
	// Decoding the frame needs the access units from Entry, a random access point, to LastUnit. The decoder's picture is
	// identified by FirstUnit, which differs from LastUnit if each field has its own packet.
	Entry, FirstUnit, LastUnit int
}

// Unit records where an access unit's packet lies, and what its headers say.
type Unit struct {
	// Position is the packet's offset in the file, or negative if unknown. Timestamp is what a demuxer seeks to the packet
	// by.
	Position, Timestamp int64
	Size                int32
	// Checksum is the CRC of the packet's bytes. A [Tabled] index has no checksums.
	Checksum uint32
	// sets is 1 + the position of the unit's parameter sets in Index.sets, for a unit at which decoding can start.
	// Otherwise it is 0.
	sets          int32
	RandomAccess  bitstream.RandomAccess
	Key           bool
	Disposable    bool
	DiscardsPrior bool
}

// Method is how an index was made.
type Method int

// The methods.
const (
	// Scanned indexes come from one pass over the packets.
	Scanned Method = iota
	// Tabled indexes come from the container's tables. A keyframe there is only presumed to be a random access point.
	Tabled
	// Decoded indexes have no units, and the stream can only be decoded from its start.
	Decoded
)

// Index lists one stream's frames and access units. It is immutable once it has been built.
type Index struct {
	Stream *demux.Stream
	Method Method
	// Reason says why the stream cannot seek. It is empty if the stream can.
	Reason string
	// Units are in decoding order.
	Units []Unit
	// Damage is the first damage that the demuxer reported, or "". DamageUnit is the unit at which it did.
	Damage     string
	DamageUnit int

	frames []storedFrame
	end    time.Duration
	// sets holds each version of the parameter sets that the stream has had.
	sets []*bitstream.ParameterSets
	// needsDemuxer is set if packets cannot be read straight from the file, as when they have side data.
	needsDemuxer bool
}

// storedFrame is a [Frame] without the fields that follow from its position in the index.
type storedFrame struct {
	time, pts                  time.Duration
	entry, firstUnit, lastUnit int32
	hasPTS, key                bool
}

// Len is the number of frames.
func (x *Index) Len() int { return len(x.frames) }

// Duration is when the last frame leaves the screen.
func (x *Index) Duration() time.Duration { return x.end }

// Frame returns the frame with a number below Len.
func (x *Index) Frame(number int) Frame {
	s := x.frames[number]
	f := Frame{
		Number: number, Time: s.time, Until: x.end, IsLast: number+1 == len(x.frames),
		PTS: s.pts, HasPTS: s.hasPTS, Key: s.key,
		Entry: int(s.entry), FirstUnit: int(s.firstUnit), LastUnit: int(s.lastUnit),
	}
	if !f.IsLast {
		f.Until = x.frames[number+1].time
	}
	return f
}

// Search returns the number of the first frame at or after a time, or Len.
func (x *Index) Search(at time.Duration) int {
	return sort.Search(len(x.frames), func(i int) bool { return x.frames[i].time >= at })
}

// BitRate returns the bit rate of the packets. Without packets, it returns the bit rate in the headers.
func (x *Index) BitRate() int64 {
	var bytes int64
	for _, unit := range x.Units {
		bytes += int64(unit.Size)
	}
	if bytes == 0 || x.end <= 0 {
		return x.Stream.BitRate
	}
	return int64(8 * float64(bytes) / x.end.Seconds())
}

// Add appends the next frame, while the index is being built.
func (x *Index) Add(f Frame) {
	x.frames = append(x.frames, storedFrame{
		time: f.Time, pts: f.PTS, hasPTS: f.HasPTS, key: f.Key,
		entry: int32(f.Entry), firstUnit: int32(f.FirstUnit), lastUnit: int32(f.LastUnit),
	})
	x.end = f.Until
}

func (x *Index) addUnit(unit Unit, sets *bitstream.ParameterSets) {
	if sets != nil {
		if len(x.sets) == 0 || x.sets[len(x.sets)-1] != sets {
			x.sets = append(x.sets, sets)
		}
		unit.sets = int32(len(x.sets))
	}
	x.Units = append(x.Units, unit)
}

// bytes estimates the memory that the index takes.
func (x *Index) bytes() int {
	const streamBytes = 2 << 10
	total := streamBytes + len(x.Stream.DecoderKey)
	total += cap(x.frames) * int(unsafe.Sizeof(storedFrame{}))
	total += cap(x.Units) * int(unsafe.Sizeof(Unit{}))
	for _, sets := range x.sets {
		total += int(unsafe.Sizeof(*sets)) + len(sets.Prefix)
	}
	return total
}

// Packet is an access unit for a decoder. Its PTS is the unit's number, which identifies the picture that comes out.
type Packet struct {
	*astiav.Packet
	RandomAccess bitstream.RandomAccess
	// DiscardsPrior is as in [bitstream.AccessUnit].
	DiscardsPrior bool
	// ParameterSets, if not nil, is needed to start decoding at this packet.
	ParameterSets *bitstream.ParameterSets
}

// setUnitNumber makes a unit's number the packet's PTS. It also clears the discard flag, because a decoder would
// otherwise drop the pictures that an edit list hides.
func setUnitNumber(packet *astiav.Packet, unit int) {
	packet.SetPts(int64(unit))
	packet.SetDts(astiav.NoPtsValue)
	packet.SetFlags(packet.Flags().Del(astiav.PacketFlagDiscard))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }
