package demux

import (
	"errors"
	"io"
	"slices"

	"github.com/asticode/go-astiav"
)

// Place is where a packet was found.
type Place struct {
	// Number counts the packets before this packet.
	Number int
	// Position is the packet's offset in the file, or negative if unknown. Timestamp is its DTS, or its PTS if it has no
	// DTS.
	Position, Timestamp int64
}

// byteSeekers lists the containers that are seeked by byte offset. They can be read from any offset, and their
// timestamps may jump or wrap.
var byteSeekers = []string{"mpegts", "mpeg"}

// SeeksExactly reports whether Seek lands on exactly the requested packet, as it does in an image sequence.
func (d *Demuxer) SeeksExactly() bool { return d.input.sequence != nil }

// Seek goes to a packet that has been read before, or to a slightly earlier packet. The caller must check the packets
// that follow to know whether the seek has worked.
func (d *Demuxer) Seek(to Place) error {
	d.dropAhead()
	d.packets = to.Number
	d.hasSeeked = true
	d.embedded = 0
	if errors.Is(d.ended, io.EOF) {
		d.ended = nil
	}
	seeksByByte := d.Stream.IsUntimed || slices.Contains(byteSeekers, d.formatName())
	switch {
	case d.ended != nil || d.SeeksExactly():
		return d.ended
	case d.Stream.IsSeekable && to.Position >= 0 && seeksByByte:
		return d.format.SeekFrame(-1, to.Position, astiav.NewSeekFlags(astiav.SeekFlagByte))
	case d.Stream.IsSeekable && to.Timestamp != astiav.NoPtsValue:
		return d.format.SeekFrame(d.stream.Index(), to.Timestamp, astiav.NewSeekFlags(astiav.SeekFlagBackward))
	}
	return errors.ErrUnsupported
}
