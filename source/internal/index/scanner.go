package index

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Scanner yields a stream's frames while it reads the packets, a few frames behind the reading. It keeps the packets
// until they are released.
type Scanner struct {
	// Listener, if set before the first call of Next, hears of every packet and frame.
	Listener Listener

	demuxer *demux.Demuxer
	parser  bitstream.Parser
	probe   Probe
	builder *builder
	// index is nil unless the scanner is recording an index.
	index *Index

	// window holds the units that are kept, starting at the unit first. bytes is their total size.
	window []scanned
	first  int
	bytes  int
	// added counts the units that were given to the builder. None are given until started is set, once the stream's start
	// has been probed.
	added   int
	started bool
	// delay is the reordering delay in frames, for a container that stores only decoding times.
	delay int
	// endsInsideTSPacket is set if the file is truncated, so that any packet may turn out to be an incomplete last packet.
	endsInsideTSPacket bool
	// hasRegularTable reports whether the stream could also be indexed by its sample table, which counts every packet as a
	// frame. Both ways of indexing must give the same frames.
	hasRegularTable func() bool
	ended           error
	damage          string
}

type scanned struct {
	packet  Packet
	picture picture
}

// NewScanner borrows a demuxer that is at its start. If record is set, the scanner also builds an index. The caller
// must close the scanner.
func NewScanner(d *demux.Demuxer, parser bitstream.Parser, probe Probe, record bool) *Scanner {
	s := &Scanner{
		demuxer: d, parser: parser, probe: probe, builder: newBuilder(d.Stream), endsInsideTSPacket: d.EndsInsideTSPacket(),
	}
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

// Next returns the next frame in display order. After the last frame it returns io.EOF, or the error that ended the
// reading.
func (s *Scanner) Next() (Frame, error) {
	b := s.builder
	for len(b.ready) == 0 && s.ended == nil {
		s.ended = s.read()
		if !s.started && (s.ended != nil || s.canProbeStart()) {
			s.probeStart()
		}
		for s.canAdd() {
			b.add(s.pictureAt(s.added))
			s.added++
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
	if s.Listener != nil {
		s.Listener.OnFrame(frame, s.Settled())
	}
	return frame, nil
}

// canAdd reports whether the next unit can go to the builder, for which the unit that has its timestamp must be read.
func (s *Scanner) canAdd() bool {
	if !s.started || s.added >= s.count() {
		return false
	}
	return s.added+s.delay < s.count() || s.ended != nil
}

// pictureAt returns a unit's picture, with the timestamp of the unit that comes delay units later. Past the end of the
// stream, the timestamp is extrapolated.
func (s *Scanner) pictureAt(unit int) picture {
	p := s.window[unit-s.first].picture
	later := min(unit+s.delay, s.count()-1)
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
	unit := s.count()
	flags, data := packet.Flags(), ffmpeg.PacketBytes(packet)
	au := s.parser.Parse(data, flags.Has(astiav.PacketFlagKey))
	if !au.NoPicture && au.IsOrphan {
		au.NoPicture = !s.hasRegularTable()
	}
	next := scanned{
		packet: Packet{Packet: packet, RandomAccess: au.RandomAccess, DiscardsPrior: au.DiscardsPrior},
		picture: picture{
			AccessUnit: au, firstUnit: unit, lastUnit: unit, duration: packet.Duration(),
			stamp: stamp{pts: packet.Pts(), isHidden: flags.Has(astiav.PacketFlagDiscard)},
		},
	}
	if au.RandomAccess.IsExact() || unit == 0 {
		next.packet.ParameterSets = s.parser.ParameterSets()
	}
	s.record(next)
	if s.Listener != nil {
		s.Listener.OnPacket(next.packet)
	}
	setUnitNumber(packet, unit)
	s.window = append(s.window, next)
	s.bytes += len(data)
	if flags.Has(astiav.PacketFlagCorrupt) || s.endsInsideTSPacket {
		s.probeIfLast()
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
		Position: packet.Pos(), Timestamp: timestamp, Size: int32(packet.Size()),
		Checksum:     checksum(ffmpeg.PacketBytes(packet.Packet)),
		RandomAccess: packet.RandomAccess, Key: packet.Flags().Has(astiav.PacketFlagKey),
		Disposable: u.picture.Disposable, DiscardsPrior: packet.DiscardsPrior,
	}, packet.ParameterSets)
}

// TakeDamage returns the first damage that the demuxer has reported since the last call, or "".
func (s *Scanner) TakeDamage() string {
	damage := s.damage
	s.damage = ""
	return damage
}

// Settled counts the units at the start of the stream whose frames have all been returned by Next.
func (s *Scanner) Settled() int { return s.builder.firstOpenUnit(s.added) }

// Held returns the number of packets that the scanner keeps, and their size in bytes.
func (s *Scanner) Held() (packets, bytes int) { return len(s.window), s.bytes }

// Packet returns a unit's packet, which the caller must free. For a disposable unit that is not wanted, it returns a
// Packet without data.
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

// Release frees the packets before the given unit.
func (s *Scanner) Release(before int) { s.drop(min(before, s.added)) }

func (s *Scanner) drop(before int) {
	for ; s.first < before; s.first++ {
		s.bytes -= s.window[0].packet.Size()
		s.window[0].packet.Free()
		s.window = s.window[1:]
	}
}

// Index returns the recorded index once Next has reached the stream's end, and otherwise nil.
func (s *Scanner) Index() *Index {
	if !errors.Is(s.ended, io.EOF) || len(s.builder.ready) > 0 {
		return nil
	}
	return s.index
}

// Close frees the packets.
func (s *Scanner) Close() { s.drop(s.count()) }

// Scan builds an index in one pass over the packets. With a limit above 0, it stops at the first frame at or after that
// time. isWhole is true if it reached the end of the stream.
func Scan(
	d *demux.Demuxer, parser bitstream.Parser, probe Probe, limit time.Duration,
) (x *Index, isWhole bool, err error) {
	s := NewScanner(d, parser, probe, true)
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
		case s.bytes > maxProbeBytes:
			s.Release(s.added)
		default: // keep the current GOP, which is probed if the file ends inside a packet
			s.Release(frame.Entry)
		}
	}
}
