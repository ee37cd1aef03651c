package index

import (
	"context"
	"errors"
	"io"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// ErrInexact is returned for a packet that is not what the container's table had promised. A scan will do better.
var ErrInexact = errors.New("the container's table does not match its packets")

const (
	// maxFraming is the most bytes by which a packet's data follows the position that a demuxer gives for it.
	maxFraming = 32
	// A demuxer reads on to a packet that is up to maxReadOn ahead. One that has seeked gives up after maxSearch.
	maxReadOn, maxSearch = 32, 20_000
	// A demuxer seeks to so many packets before the one that is wanted, since the first may come out in pieces.
	seekMargin = 3
)

// PacketReader reads an index's packets in any order. It takes them straight from the file where they lie there whole,
// and otherwise from a demuxer. It is for one goroutine.
type PacketReader struct {
	ctx   context.Context
	input *demux.Input
	index *Index
	// parser reads the traits that a table does not give.
	parser bitstream.Parser

	// bytes is nil once the file has proved not to hold the packets whole. framing is what the last one needed.
	bytes   avio.RandomReader
	framing int64

	// demuxer, if not nil, is about to give the unit next. recent holds those just before it, which open GOPs need again.
	demuxer *demux.Demuxer
	next    int
	recent  []*astiav.Packet
}

// NewPacketReader owns the demuxer, which may be nil. Close must follow.
func NewPacketReader(ctx context.Context, in *demux.Input, x *Index, d *demux.Demuxer) *PacketReader {
	r := &PacketReader{ctx: ctx, input: in, index: x, demuxer: d}
	if d != nil {
		r.next = d.Given()
	}
	if x.Method == Tabled {
		r.parser = parserFor(x.Stream)
	}
	if x.Stream.IsSeekable && !x.needsDemuxer {
		r.bytes = in.ReadRandomly(ctx, x.Stream.Version)
	}
	if x.Method == Tabled && r.bytes != nil {
		r.closeDemuxer()
	}
	return r
}

// Packet returns a unit's, which the caller frees, unless the unit is disposable and not wanted.
func (r *PacketReader) Packet(unit int, wanted bool) (Packet, error) {
	u := r.index.Units[unit]
	if r.ctx.Err() != nil || u.Disposable && !wanted {
		return Packet{}, context.Cause(r.ctx)
	}
	data, err := r.readDirectly(u)
	if data == nil && err == nil {
		data, err = r.readByDemuxer(unit)
	}
	if err != nil {
		return Packet{}, err
	}
	number(data, unit)
	packet := Packet{Packet: data, RandomAccess: u.RandomAccess, DiscardsPrior: u.DiscardsPrior}
	if u.headers > 0 {
		packet.Headers = r.index.headers[u.headers-1]
	}
	if r.parser == nil {
		return packet, nil
	}
	au := r.parser.Parse(ffmpeg.PacketBytes(data), u.Key)
	packet.RandomAccess, packet.DiscardsPrior = au.RandomAccess, au.DiscardsPrior
	switch {
	case au.RandomAccess < u.RandomAccess, au.NoPicture && wanted, !r.parser.IsRegular():
		err = ErrInexact
	case !au.Disposable || wanted:
		return packet, nil
	}
	data.Free()
	return Packet{}, err
}

// readDirectly returns nil if the packet must come from a demuxer.
func (r *PacketReader) readDirectly(u Unit) (*astiav.Packet, error) {
	if r.bytes == nil || u.Position < 0 {
		return nil, nil
	}
	packet := astiav.AllocPacket()
	if u.Key {
		packet.SetFlags(astiav.NewPacketFlags(astiav.PacketFlagKey))
	}
	found, err := false, packet.AllocPayload(int(u.Size))
	if err == nil {
		found, err = r.fill(ffmpeg.PacketBytes(packet), u)
	}
	if found {
		return packet, nil
	}
	packet.Free()
	r.closeBytes()
	return nil, err
}

// fill finds a packet's bytes by their checksum, after whatever header its container puts first.
func (r *PacketReader) fill(data []byte, u Unit) (found bool, _ error) {
	n, err := r.bytes.ReadAt(data, u.Position+r.framing)
	switch {
	case n < len(data) && !errors.Is(err, io.EOF):
		return false, err
	case n < len(data) && r.index.Method == Tabled:
		return false, avio.ErrChanged
	case r.index.Method == Tabled || checksum(data) == u.Checksum:
		return true, nil
	}
	wider := make([]byte, len(data)+maxFraming)
	n, _ = r.bytes.ReadAt(wider, u.Position) // a demuxer will meet any failure again
	for framing := 0; framing+len(data) <= n; framing++ {
		if candidate := wider[framing:][:len(data)]; checksum(candidate) == u.Checksum {
			copy(data, candidate)
			r.framing = int64(framing)
			return true, nil
		}
	}
	return false, nil
}

func (r *PacketReader) readByDemuxer(unit int) (*astiav.Packet, error) {
	if back := r.next - unit; back > 0 && back <= len(r.recent) {
		return r.recent[len(r.recent)-back].Clone(), nil
	}
	if r.demuxer == nil {
		if err := r.reopen(); err != nil {
			return nil, err
		}
	}
	isFar := unit < r.next || unit > r.next+maxReadOn || unit > r.next && r.demuxer.IsExact()
	if isFar && (r.index.Stream.IsSeekable || r.demuxer.IsExact() || unit < r.next) && !r.seek(unit) {
		if err := r.reopen(); err != nil {
			return nil, err
		}
	}
	for r.next <= unit {
		packet, err := r.demuxer.Read()
		if errors.Is(err, io.EOF) {
			err = avio.ErrChanged
		}
		if err != nil {
			return nil, err
		}
		r.remember(packet)
	}
	packet := r.recent[len(r.recent)-1]
	if r.index.Method != Tabled && !r.index.Units[unit].matches(packet) {
		return nil, avio.ErrChanged
	}
	return packet.Clone(), nil
}

func (u Unit) matches(packet *astiav.Packet) bool {
	return packet.Size() == int(u.Size) && checksum(ffmpeg.PacketBytes(packet)) == u.Checksum
}

// remember owns the next packet.
func (r *PacketReader) remember(packet *astiav.Packet) {
	keep := maxReadOn
	if r.index.Stream.IntraOnly || r.index.Stream.IsImage { // these are large, and have no GOPs
		keep = 1
	}
	if len(r.recent) == keep {
		r.recent[0].Free()
		r.recent = r.recent[1:]
	}
	r.recent = append(r.recent, packet)
	r.next++
}

// seek reports whether the demuxer is now at a known place, no later than just past the unit.
func (r *PacketReader) seek(unit int) bool {
	r.forget()
	if r.demuxer.IsExact() {
		r.next = unit
		return r.demuxer.Seek(demux.Place{Number: unit}) == nil
	}
	units := r.index.Units
	from := max(unit-seekMargin, 0)
	for from > 0 && units[from].Position < 0 {
		from--
	}
	if r.demuxer.Seek(demux.Place{Number: from, Position: units[from].Position, Timestamp: units[from].Timestamp}) != nil {
		return false
	}
	// Its position tells a packet from another with the same bytes. Those that share a PES packet have none.
	known := unit
	for known > from && units[known].Position < 0 {
		known--
	}
	for range maxSearch {
		packet, err := r.demuxer.Read()
		if err != nil {
			return false
		}
		position := packet.Pos()
		if position == units[known].Position && units[known].matches(packet) {
			r.next = known
			r.remember(packet)
			return true
		}
		packet.Free()
		if position > units[known].Position {
			return false
		}
	}
	return false
}

func (r *PacketReader) reopen() (err error) {
	r.closeDemuxer()
	r.demuxer, err = r.input.Open(r.ctx, r.input.Timeout())
	return err
}

// TakeDamage returns what reading an image sequence has shown, since its index was made without that. Otherwise it is "".
func (r *PacketReader) TakeDamage() string {
	if r.demuxer == nil || r.index.Method != Tabled {
		return ""
	}
	return r.demuxer.TakeDamage()
}

func (r *PacketReader) forget() {
	for _, packet := range r.recent {
		packet.Free()
	}
	r.recent = nil
}

func (r *PacketReader) closeDemuxer() {
	r.forget()
	r.demuxer.Close()
	r.demuxer, r.next = nil, 0
}

func (r *PacketReader) closeBytes() {
	if r.bytes != nil {
		_ = r.bytes.Close() // it was only read
		r.bytes = nil
	}
}

// Close frees the reader. Its packets stay valid.
func (r *PacketReader) Close() {
	r.closeDemuxer()
	r.closeBytes()
}
