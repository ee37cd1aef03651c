package index

import (
	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Listener hears of a stream's packets in decoding order, and a little later of their frames in display order.
type Listener interface {
	// OnPacket borrows the next unit's packet. Units are numbered from 0.
	OnPacket(Packet)
	// OnFrame takes the next frame. No later frame has a unit before settled.
	OnFrame(frame Frame, settled int)
}

// ParserOrKeyframes is [NewParser] for a caller that copies packets, and does not decode them. Where packets cannot be
// matched to frames, it takes each packet for a frame, and trusts the container's keyframes.
func ParserOrKeyframes(d *demux.Demuxer) bitstream.Parser {
	if parser, _ := NewParser(d); parser != nil {
		return parser
	}
	return bitstream.NewParser("", true, nil)
}

// Follower finds the frames of packets that someone else reads. It starts at the first keyframe, and keeps no packets.
type Follower struct {
	listener Listener
	parser   bitstream.Parser
	builder  *builder
	units    int
}

// NewFollower returns a follower for a demuxer that is at its start.
func NewFollower(d *demux.Demuxer, listener Listener) *Follower {
	return &Follower{listener: listener, parser: ParserOrKeyframes(d), builder: newBuilder(d.Stream)}
}

// Add borrows the next packet.
func (f *Follower) Add(packet *astiav.Packet) {
	if extraData := ffmpeg.NewExtraData(packet); extraData != nil {
		f.parser.Configure(extraData)
	}
	flags := packet.Flags()
	au := f.parser.Parse(ffmpeg.PacketBytes(packet), flags.Has(astiav.PacketFlagKey))
	unit := Packet{Packet: packet, RandomAccess: au.RandomAccess}
	if unit.IsKey() {
		unit.ParameterSets = f.parser.ParameterSets()
	} else if f.units == 0 {
		return
	}
	f.listener.OnPacket(unit)
	au.NoPicture = au.NoPicture || au.IsOrphan
	f.builder.add(picture{
		AccessUnit: au, firstUnit: f.units, lastUnit: f.units, duration: packet.Duration(),
		stamp: stamp{pts: packet.Pts(), isHidden: flags.Has(astiav.PacketFlagDiscard)},
	})
	f.units++
	f.announce()
}

// Finish tells the listener of the last frames.
func (f *Follower) Finish() {
	f.builder.finish()
	f.announce()
}

func (f *Follower) announce() {
	for b := f.builder; len(b.ready) > 0; {
		frame := b.ready[0]
		b.ready = b.ready[1:]
		f.listener.OnFrame(frame, b.firstOpenUnit(f.units))
	}
}

// IsKey reports whether a player can start at the packet. That is also true where a gradual refresh starts.
func (p Packet) IsKey() bool {
	return p.RandomAccess != bitstream.None || p.Flags().Has(astiav.PacketFlagKey)
}
