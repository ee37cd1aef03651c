package demux

import (
	"errors"
	"io"
	"slices"

	"github.com/asticode/go-astiav"
)

// Place is where a packet was found.
type Place struct {
	// Number counts the packets before it.
	Number int
	// Position is its offset in the file, or negative. Timestamp is its decoding time, or else that of its showing.
	Position, Timestamp int64
}

// byteSeekers are the containers that can be entered anywhere, and whose timestamps may jump or wrap.
var byteSeekers = []string{"mpegts", "mpeg"}

// IsExact reports whether Seek lands on the very packet.
func (d *Demuxer) IsExact() bool { return d.input.sequence != nil }

// Seek goes to a packet that has been read before, or to one a little before it. Only the packets that follow can tell
// whether that has worked.
func (d *Demuxer) Seek(to Place) error {
	d.dropAhead()
	d.packets, d.hasSeeked, d.embedded = to.Number, true, 0
	if errors.Is(d.ended, io.EOF) {
		d.ended = nil
	}
	switch {
	case d.ended != nil || d.IsExact():
		return d.ended
	case d.Stream.IsSeekable && to.Position >= 0 && (d.Stream.IsUntimed || slices.Contains(byteSeekers, d.formatName())):
		return d.format.SeekFrame(-1, to.Position, astiav.NewSeekFlags(astiav.SeekFlagByte))
	case d.Stream.IsSeekable && to.Timestamp != astiav.NoPtsValue:
		return d.format.SeekFrame(d.stream.Index(), to.Timestamp, astiav.NewSeekFlags(astiav.SeekFlagBackward))
	}
	return errors.ErrUnsupported
}
