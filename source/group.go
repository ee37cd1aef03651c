package source

import (
	"bytes"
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
	// unwanted is set once it is known that the picture is neither selected nor referred to.
	unwanted bool
	// headersBefore counts the entries of the header log that came before it.
	headersBefore int
}

// isSpare is true of a packet that the decoder can do without.
func (c *coded) isSpare() bool { return c.unwanted && !c.headers }

// mostHeaders is far more changes than a stream has whose encoder was not restarted.
const mostHeaders = 64

// headerLog keeps what a decoder needs that joins in the middle: the first packet, which can name the encoder, and
// each that changes the parameter sets. It is full, and no use, past mostHeaders.
type headerLog struct {
	packets []*astiav.Packet
	last    []byte
}

func (h *headerLog) note(c *coded, inspector *inspector) {
	if c.headersBefore = len(h.packets); h.full() || !c.headers && h.packets != nil {
		return
	}
	if sets := inspector.parameterSets(c.Packet); h.packets == nil || !bytes.Equal(sets, h.last) {
		h.packets, h.last = append(h.packets, c.Clone()), sets
	}
}

func (h *headerLog) full() bool { return len(h.packets) > mostHeaders }

func (h *headerLog) upTo(c *coded) []*astiav.Packet { return h.packets[:c.headersBefore] }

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

// standsAlone is true if none of its pictures needs an earlier group.
func (g *group) standsAlone() bool {
	return g.packets[0].entry.exact() && !slices.ContainsFunc(g.shown(), g.leads)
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
	ahead   *coded
	ended   bool
	headers headerLog
	// topLayer is the highest temporal layer so far.
	topLayer uint8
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
	c := &coded{
		Packet: packet, packetTraits: r.inspector.inspect(packet), pts: packet.Pts(),
		hidden: packet.Flags().Has(astiav.PacketFlagDiscard),
	}
	r.headers.note(c, r.inspector)
	r.topLayer = max(r.topLayer, c.layer)
	return c, nil
}

// group returns nil at the end. Packets before the stream's first entry join that entry's group.
func (r *grouper) group() (*group, error) {
	g, bytes, entered := new(group), 0, false
	for !g.unclear {
		c, err := r.packet()
		// What was read before a failure is left to the pass, which meets that again.
		if g.unclear = err != nil && len(g.packets) > 0; g.unclear {
			break
		}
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
