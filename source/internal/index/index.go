// Package index numbers and times a stream's frames from its packets, without decoding them. Every way of reading a file
// takes its frames' numbers and times from here, so they cannot depend on the route.
package index

import (
	"fmt"
	"hash/crc32"
	"runtime"
	"sort"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Frame is one picture that is shown.
type Frame struct {
	Number int
	// Time is since the first frame, and Until is when the next takes its place. IsLast is set if none does.
	Time, Until time.Duration
	IsLast      bool
	// PTS is the container's, if HasPTS.
	PTS    time.Duration
	HasPTS bool
	Key    bool
	// The frame needs the access units from Entry, a random access point, to LastUnit. The decoder knows it by FirstUnit,
	// which differs from LastUnit where each field has a packet.
	Entry, FirstUnit, LastUnit int
}

// Unit is where an access unit's packet lies, and what is known of it.
type Unit struct {
	// Position is negative if it is not known. Timestamp is what a demuxer seeks to it by.
	Position, Timestamp int64
	Size                int32
	// Checksum is of the packet's bytes. A table does not give one.
	Checksum uint32
	// headers is 1 more than a place in Index.headers, for a unit that decoding can start at.
	headers       int32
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

// Index is one stream's. It is never changed once it has been built.
type Index struct {
	Stream *demux.Stream
	Method Method
	// Reason says why the stream cannot be seeked, if it cannot.
	Reason string
	// Units are in decoding order.
	Units []Unit
	// Damage is the first that the container showed, at that unit, or "".
	Damage     string
	DamageUnit int

	frames []storedFrame
	end    time.Duration
	// headers holds each state of the parameter sets.
	headers []*bitstream.Headers
	// needsDemuxer is set if packets have more to them than their bytes.
	needsDemuxer bool
}

// storedFrame is a Frame without what follows from its place.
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
		Number: number, Time: s.time, Until: x.end, IsLast: number+1 == len(x.frames), PTS: s.pts, HasPTS: s.hasPTS, Key: s.key,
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

// BitRate is that of the packets, or else what the headers say.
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
	x.frames = append(x.frames, storedFrame{f.Time, f.PTS, int32(f.Entry), int32(f.FirstUnit), int32(f.LastUnit), f.HasPTS, f.Key})
	x.end = f.Until
}

func (x *Index) addUnit(unit Unit, headers *bitstream.Headers) {
	if headers != nil {
		if len(x.headers) == 0 || x.headers[len(x.headers)-1] != headers {
			x.headers = append(x.headers, headers)
		}
		unit.headers = int32(len(x.headers))
	}
	x.Units = append(x.Units, unit)
}

// bytes is about what the index takes of memory.
func (x *Index) bytes() int {
	const streamBytes = 2 << 10
	total := streamBytes + len(x.Stream.DecoderKey) + cap(x.frames)*int(unsafe.Sizeof(storedFrame{})) + cap(x.Units)*int(unsafe.Sizeof(Unit{}))
	for _, headers := range x.headers {
		total += int(unsafe.Sizeof(*headers)) + len(headers.Prefix)
	}
	return total
}

// Packet is an access unit for a decoder. Its PTS is the unit's number, by which its picture is known.
type Packet struct {
	*astiav.Packet
	RandomAccess bitstream.RandomAccess
	// DiscardsPrior is as in [bitstream.AccessUnit].
	DiscardsPrior bool
	// Headers, if not nil, are needed to start decoding here.
	Headers *bitstream.Headers
}

// number readies a packet for a decoder, which would otherwise drop the pictures that an edit list hides.
func number(packet *astiav.Packet, unit int) {
	packet.SetPts(int64(unit))
	packet.SetDts(astiav.NoPtsValue)
	packet.SetFlags(packet.Flags().Del(astiav.PacketFlagDiscard))
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// NewParser returns nil, with the reason, for a stream that can only be decoded through. It lends itself the demuxer's
// first packet.
func NewParser(d *demux.Demuxer) (bitstream.Parser, string) {
	s := d.Stream
	if s.Codec == "mpeg4" {
		first, err := d.Peek()
		if bitstream.IsPacked(s.Parameters.ExtraData()) || err == nil && bitstream.IsPacked(ffmpeg.PacketBytes(first)) {
			return nil, "its B-frames are packed, so its packets do not match its frames"
		}
	}
	if parser := parserFor(s); parser != nil {
		return parser, ""
	}
	return nil, fmt.Sprintf("the packets of %s cannot be matched to its frames", s.Codec)
}

func parserFor(s *demux.Stream) bitstream.Parser {
	defer runtime.KeepAlive(s)
	return bitstream.NewParser(s.Codec, s.IntraOnly || s.Container == "sequence", s.Parameters.ExtraData())
}
