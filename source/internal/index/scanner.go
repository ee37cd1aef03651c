package index

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// A stream's start is tried for at most so many packets. Later pictures are taken to decode.
const maxTrialPackets, maxTrialBytes = 300, 64 << 20

// Trial decodes some packets by themselves. It returns the units whose pictures came out, and whether any packet failed.
type Trial func(packets []Packet) (decoded map[int]bool, failed bool)

// Scanner gives a stream's frames as it reads the packets, a few frames behind. It keeps the packets until they are released.
type Scanner struct {
	demuxer *demux.Demuxer
	parser  bitstream.Parser
	trial   Trial
	builder *builder
	// index is nil unless one is being recorded.
	index *Index

	// window holds the units from first on.
	window []scanned
	first  int
	bytes  int
	// added counts the units that the builder has had. It has none until the stream's start has been judged.
	added   int
	started bool
	// delay is the frames by which pictures are shown after their decoding times, where a container has only those.
	delay int
	// endsInsideCell is set if any packet may be a last one that was cut.
	endsInsideCell bool
	// hasRegularTable reports whether the stream may also be indexed by its table, which counts every packet as a frame.
	hasRegularTable func() bool
	ended           error
	damage          string
}

type scanned struct {
	packet  Packet
	picture picture
}

// NewScanner borrows a demuxer that is at its start. With record, it also builds an index. Close must follow.
func NewScanner(d *demux.Demuxer, parser bitstream.Parser, trial Trial, record bool) *Scanner {
	s := &Scanner{demuxer: d, parser: parser, trial: trial, builder: newBuilder(d.Stream), endsInsideCell: d.EndsInsideCell()}
	s.hasRegularTable = sync.OnceValue(func() bool {
		samples := d.Samples()
		return len(samples) > 0 && isRegular(samples, d.Stream, bitstream.AccessUnit{})
	})
	if d.Stream.Container == "avi" {
		s.delay = d.Stream.ReorderDelay
	}
	if record {
		s.index = &Index{Stream: d.Stream}
	}
	return s
}

// Next returns the next frame in the order shown. After the last it returns io.EOF, or why reading failed.
func (s *Scanner) Next() (Frame, error) {
	b := s.builder
	for len(b.ready) == 0 && s.ended == nil {
		s.ended = s.read()
		if !s.started && (s.ended != nil || s.canJudgeStart()) {
			s.judgeStart()
		}
		for ; s.started && s.added < s.count() && (s.added+s.delay < s.count() || s.ended != nil); s.added++ {
			b.add(s.pictureAt(s.added))
		}
		if s.ended != nil {
			b.finish()
		}
	}
	if len(b.ready) == 0 {
		return Frame{}, s.ended
	}
	frame := b.ready[0]
	b.ready = b.ready[1:]
	if s.index != nil {
		s.index.Add(frame)
	}
	return frame, nil
}

// pictureAt gives a unit's picture the timestamp of the unit that is the delay later.
func (s *Scanner) pictureAt(unit int) picture {
	p, later := s.window[unit-s.first].picture, min(unit+s.delay, s.count()-1)
	p.pts = s.window[later-s.first].picture.pts
	if missing := int64(unit + s.delay - later); missing > 0 && p.pts != astiav.NoPtsValue {
		stream := s.demuxer.Stream
		p.pts += missing * max(int64(math.Round(float64(stream.FrameTime())/float64(stream.Span(1)))), 1)
	}
	return p
}

func (s *Scanner) count() int { return s.first + len(s.window) }

func (s *Scanner) read() error {
	packet, err := s.demuxer.Read()
	s.noteDamage()
	if err != nil {
		return err
	}
	if extraData := ffmpeg.NewExtraData(packet); extraData != nil {
		s.parser.Configure(extraData)
	}
	unit, flags, data := s.count(), packet.Flags(), ffmpeg.PacketBytes(packet)
	au := s.parser.Parse(data, flags.Has(astiav.PacketFlagKey))
	au.NoPicture = au.NoPicture || au.IsOrphan && !s.hasRegularTable()
	next := scanned{
		packet: Packet{Packet: packet, RandomAccess: au.RandomAccess, DiscardsPrior: au.DiscardsPrior},
		picture: picture{
			AccessUnit: au, firstUnit: unit, lastUnit: unit, duration: packet.Duration(),
			stamp: stamp{pts: packet.Pts(), isHidden: flags.Has(astiav.PacketFlagDiscard)},
		},
	}
	if au.RandomAccess.IsExact() || unit == 0 {
		next.packet.Headers = s.parser.Headers()
	}
	s.record(next)
	number(packet, unit)
	s.window, s.bytes = append(s.window, next), s.bytes+len(data)
	if flags.Has(astiav.PacketFlagCorrupt) || s.endsInsideCell {
		s.judgeIfLast()
	}
	return nil
}

func (s *Scanner) noteDamage() {
	damage := s.demuxer.TakeDamage()
	s.damage = cmp.Or(s.damage, damage)
	if x := s.index; x != nil && x.Damage == "" {
		x.Damage, x.DamageUnit = damage, s.count()
	}
}

func (s *Scanner) record(u scanned) {
	if s.index == nil {
		return
	}
	packet := u.packet
	timestamp := packet.Dts()
	if timestamp == astiav.NoPtsValue {
		timestamp = packet.Pts()
	}
	s.index.needsDemuxer = s.index.needsDemuxer || ffmpeg.HasSideData(packet.Packet)
	s.index.addUnit(Unit{
		Position: packet.Pos(), Timestamp: timestamp, Size: int32(packet.Size()), Checksum: checksum(ffmpeg.PacketBytes(packet.Packet)),
		RandomAccess: packet.RandomAccess, Key: packet.Flags().Has(astiav.PacketFlagKey),
		Disposable: u.picture.Disposable, DiscardsPrior: packet.DiscardsPrior,
	}, packet.Headers)
}

// canJudgeStart reports whether a random access point has been read, and any leading pictures that it has.
func (s *Scanner) canJudgeStart() bool {
	point := slices.IndexFunc(s.window, func(u scanned) bool { return u.packet.RandomAccess.IsExact() })
	if len(s.window) >= maxTrialPackets || s.bytes >= maxTrialBytes {
		return true
	}
	if point < 0 {
		return false
	}
	entry, last := s.window[point].picture, s.window[len(s.window)-1].picture
	isTrailing := point < len(s.window)-1 && !last.SecondField && (last.StartsOrder || last.HasOrder && last.Order > entry.Order)
	return entry.RandomAccess == bitstream.Closed || isTrailing
}

// judgeStart finds which pictures survive at the start of a stream that was cut from a longer one. Decoders differ too
// much by codec and by stream for headers to tell.
func (s *Scanner) judgeStart() {
	s.started = true
	doubtful := s.doubtful()
	if doubtful == nil {
		return
	}
	decoded, failed := s.trial(s.packets(0))
	// MPEG-4's decoder predicts from grey where a reference is missing, and does not say so.
	if s.demuxer.Stream.Codec == "mpeg4" && doubtful[0] == 0 && len(doubtful) < len(s.window) {
		for _, unit := range doubtful {
			delete(decoded, unit)
		}
	}
	// Time counts from the first picture even if damage has cost that, but a broadcast may have been cut anywhere.
	if first := s.window[0].picture; failed && !first.isHidden && !s.demuxer.Stream.IsBroadcast && !decoded[0] {
		s.builder.clock.origin = first.pts
	}
	for i := range s.window {
		s.window[i].picture.isDead = !decoded[i]
	}
}

// doubtful returns the pictures to be shown that come before the first random access point, or lead an open one.
func (s *Scanner) doubtful() (units []int) {
	var entry *picture
	for i := range s.window {
		p := &s.window[i].picture
		if entry == nil && p.RandomAccess.IsExact() {
			entry = p
		}
		isLeading := entry != nil && entry.RandomAccess == bitstream.Open && !p.StartsOrder && p.Order < entry.Order
		if (entry == nil || isLeading) && !p.NoPicture && !p.isHidden {
			units = append(units, i)
		}
	}
	return units
}

// judgeIfLast leaves out the last picture of a file that stops inside its packet, unless it still decodes.
func (s *Scanner) judgeIfLast() {
	if _, err := s.demuxer.Peek(); !errors.Is(err, io.EOF) || !s.started {
		return
	}
	last := &s.window[len(s.window)-1].picture
	if entry := s.builder.entry; entry >= s.first {
		decoded, _ := s.trial(s.packets(entry))
		last.NoPicture = last.NoPicture || !decoded[last.firstUnit]
	}
}

func (s *Scanner) packets(from int) (packets []Packet) {
	for _, u := range s.window[from-s.first:] {
		packets = append(packets, u.packet)
	}
	return packets
}

// TakeDamage returns the first damage that the container has shown since the last call, or "".
func (s *Scanner) TakeDamage() string {
	damage := s.damage
	s.damage = ""
	return damage
}

// Settled counts the leading units whose frames Next has all returned.
func (s *Scanner) Settled() int { return s.builder.firstOpenUnit(s.added) }

// Held returns the packets that are kept, and their bytes.
func (s *Scanner) Held() (packets, bytes int) { return len(s.window), s.bytes }

// Packet returns a unit's, which the caller frees, unless the unit is disposable and not wanted.
func (s *Scanner) Packet(unit int, wanted bool) (Packet, error) {
	if unit < s.first || unit >= s.count() {
		return Packet{}, fmt.Errorf("packet %d is no longer held", unit)
	}
	held := s.window[unit-s.first]
	if held.picture.Disposable && !wanted {
		return Packet{}, nil
	}
	packet := held.packet
	packet.Packet = packet.Clone()
	return packet, nil
}

// Release frees the packets before a unit.
func (s *Scanner) Release(before int) { s.drop(min(before, s.added)) }

func (s *Scanner) drop(before int) {
	for ; s.first < before; s.first++ {
		s.bytes -= s.window[0].packet.Size()
		s.window[0].packet.Free()
		s.window = s.window[1:]
	}
}

// Index returns what has been recorded, if Next has come to the stream's end, and otherwise nil.
func (s *Scanner) Index() *Index {
	if !errors.Is(s.ended, io.EOF) || len(s.builder.ready) > 0 {
		return nil
	}
	return s.index
}

// Close frees the packets.
func (s *Scanner) Close() { s.drop(s.count()) }

// Scan makes an index in one pass over the packets. With a limit above 0, it stops at the first frame from that time on,
// and the index is whole only if the stream ended first.
func Scan(d *demux.Demuxer, parser bitstream.Parser, trial Trial, limit time.Duration) (x *Index, isWhole bool, err error) {
	s := NewScanner(d, parser, trial, true)
	defer s.Close()
	for {
		frame, err := s.Next()
		switch {
		case errors.Is(err, io.EOF):
			return s.index, true, nil
		case err != nil:
			return nil, false, err
		case limit > 0 && frame.Time >= limit:
			return s.index, false, nil
		case s.bytes > maxTrialBytes:
			s.Release(s.added)
		default: // the last GOP may need a trial
			s.Release(frame.Entry)
		}
	}
}
