package source

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/asticode/go-astiav"
)

// A group longer than these is decoded as it is read, so that memory does not grow with it.
const (
	maxGroupBytes   = 128 << 20
	maxGroupPackets = 4096
)

// coded is a packet, and the picture that it stands for.
type coded struct {
	*astiav.Packet
	packetTraits
	pts int64
	// hidden pictures are decoded, if at all, only for others to refer to.
	hidden bool
}

// group is the packets from one entry up to the next, in the order decoded.
type group struct {
	packets []*coded
	// unclear is set if its pictures cannot be numbered from its packets.
	unclear bool
	// fed counts the packets that the decoder has been given.
	fed int
}

// shown returns the pictures in the order shown.
func (g *group) shown() []*coded {
	shown := slices.DeleteFunc(slices.Clone(g.packets), func(c *coded) bool { return c.hidden })
	slices.SortFunc(shown, byPTS)
	return shown
}

func byPTS(a, b *coded) int { return cmp.Compare(a.pts, b.pts) }

// leads reports whether a picture needs the group before its own.
func (g *group) leads(c *coded) bool {
	return g.packets[0].entry != closedEntry && c.pts < g.packets[0].pts
}

// follows reports whether every picture has a timestamp of its own that is later than pts.
func (g *group) follows(pts int64) bool {
	for _, c := range g.shown() {
		if c.pts <= pts {
			return false
		}
		pts = c.pts
	}
	return !g.unclear
}

func (g *group) free() {
	if g == nil {
		return
	}
	for _, c := range g.packets {
		c.Free()
	}
	g.packets = nil
}

// grouper cuts a stream's packets into groups.
type grouper struct {
	demuxer   *demuxer
	inspector *inspector
	// ahead is the packet that starts the next group.
	ahead *coded
	ended bool
}

// packet returns nil at the end.
func (r *grouper) packet() (*coded, error) {
	if c := r.ahead; c != nil || r.ended {
		r.ahead = nil
		return c, nil
	}
	packet, err := r.demuxer.read()
	if r.ended = errors.Is(err, io.EOF); r.ended {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &coded{
		Packet: packet, packetTraits: r.inspector.inspect(packet), pts: packet.Pts(),
		hidden: packet.Flags().Has(astiav.PacketFlagDiscard),
	}, nil
}

// group returns nil at the end. Packets before the stream's first entry join that entry's group.
func (r *grouper) group() (*group, error) {
	g, bytes, entered := new(group), 0, false
	for !g.unclear {
		c, err := r.packet()
		if err != nil {
			g.free()
			return nil, err
		}
		if c == nil || entered && c.entry.exact() {
			r.ahead = c
			break
		}
		g.packets, bytes, entered = append(g.packets, c), bytes+c.Size(), entered || c.entry.exact()
		g.unclear = c.unclear || bytes > maxGroupBytes || len(g.packets) > maxGroupPackets
	}
	if len(g.packets) == 0 {
		return nil, nil
	}
	return g, nil
}

func (r *grouper) dropAhead() {
	if r.ahead != nil {
		r.ahead.Free()
		r.ahead = nil
	}
}
