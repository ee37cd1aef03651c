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

// ErrInexact is returned for a packet that does not match the container's sample table. The caller should build an
// index by scanning instead.
var ErrInexact = errors.New("the container's table does not match its packets")

const (
	// maxFraming bounds the bytes of container framing between a packet's reported position and its data.
	maxFraming = 32
	// A demuxer reads ahead, instead of seeking, to a packet that is up to maxReadOn packets away. After a seek, it looks
	// for the packet among the next maxSearch.
	maxReadOn, maxSearch = 32, 20_000
	// A demuxer seeks to seekMargin packets before the wanted packet, because the first packet after a seek may be
	// incomplete.
	seekMargin = 3
)

// PacketReader reads an index's packets in any order. It reads them straight from the file if they are stored in one
// piece, and otherwise through a demuxer. It is not safe for concurrent use.
type PacketReader struct {
	ctx   context.Context
	input *demux.Input
	index *Index
	// parser supplies what a sample table does not say about a packet. It is nil for a scanned index.
	parser bitstream.Parser

	// bytes reads the file directly. It is nil once a packet has proved not to be stored in one piece. framing is the
	// offset at which the previous packet's data was found.
	bytes   avio.RandomReader
	framing int64

	// next is the unit that the demuxer, if it is not nil, will return next. recent holds the packets just before that
	// unit, because an open GOP needs them again.
	demuxer *demux.Demuxer
	next    int
	recent  []*astiav.Packet
}

// NewPacketReader takes over the demuxer, which may be nil. The caller must close the reader.
func NewPacketReader(ctx context.Context, in *demux.Input, x *Index, d *demux.Demuxer) *PacketReader {
	r := &PacketReader{ctx: ctx, input: in, index: x, demuxer: d}
	if d != nil {
		r.next = d.PacketsRead()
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

// Packet returns a unit's packet, which the caller must free. For a disposable unit that is not wanted, it returns a
// Packet without data.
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
	setUnitNumber(data, unit)
	packet := Packet{Packet: data, RandomAccess: u.RandomAccess, DiscardsPrior: u.DiscardsPrior}
	if u.sets > 0 {
		packet.ParameterSets = r.index.sets[u.sets-1]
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

// readDirectly reads a packet straight from the file. It returns nil if the packet must come from a demuxer.
func (r *PacketReader) readDirectly(u Unit) (*astiav.Packet, error) {
	if r.bytes == nil || u.Position < 0 {
		return nil, nil
	}
	packet := astiav.AllocPacket()
	if u.Key {
		packet.SetFlags(astiav.NewPacketFlags(astiav.PacketFlagKey))
	}
	if err := packet.AllocPayload(int(u.Size)); err != nil {
		packet.Free()
		r.closeBytes()
		return nil, err
	}
	found, err := r.fill(ffmpeg.PacketBytes(packet), u)
	if found {
		return packet, nil
	}
	packet.Free()
	r.closeBytes()
	return nil, err
}

// fill reads a packet's bytes into data. It finds them by their checksum, because the container may put a header before
// them.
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
	if r.shouldSeek(unit) {
		if hasLanded := r.seek(unit); !hasLanded {
			if err := r.reopen(); err != nil {
				return nil, err
			}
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

// shouldSeek reports whether the demuxer should seek to a unit, rather than read on to it.
func (r *PacketReader) shouldSeek(unit int) bool {
	switch {
	case unit < r.next:
		return true
	case r.demuxer.SeeksExactly():
		return unit > r.next
	}
	return r.index.Stream.IsSeekable && unit > r.next+maxReadOn
}

func (u Unit) matches(packet *astiav.Packet) bool {
	return packet.Size() == int(u.Size) && checksum(ffmpeg.PacketBytes(packet)) == u.Checksum
}

// remember takes over the demuxer's next packet, and adds it to recent.
func (r *PacketReader) remember(packet *astiav.Packet) {
	keep := maxReadOn
	if r.index.Stream.IntraOnly || r.index.Stream.IsImage { // these packets are large, and none is needed twice
		keep = 1
	}
	if len(r.recent) == keep {
		r.recent[0].Free()
		r.recent = r.recent[1:]
	}
	r.recent = append(r.recent, packet)
	r.next++
}

// seek moves the demuxer to a known position, no later than just past the unit. It reports whether it succeeded.
func (r *PacketReader) seek(unit int) bool {
	r.forget()
	if r.demuxer.SeeksExactly() {
		r.next = unit
		return r.demuxer.Seek(demux.Place{Number: unit}) == nil
	}
	units := r.index.Units
	from := max(unit-seekMargin, 0)
	for from > 0 && units[from].Position < 0 {
		from--
	}
	place := demux.Place{Number: from, Position: units[from].Position, Timestamp: units[from].Timestamp}
	if r.demuxer.Seek(place) != nil {
		return false
	}
	// Only its position distinguishes a packet from another with the same bytes. Packets that share a PES packet have no
	// position, so the search is for the nearest packet that has one.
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

// TakeDamage returns the damage that reading an image sequence has found, because its index was built without reading
// the pictures. For other inputs it returns "".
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
	r.demuxer = nil
	r.next = 0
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
