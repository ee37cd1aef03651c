package live

import (
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/record"
)

// Tap copies a live input's packets to a ring as they arrive, including those that the decoder will skip. It times them
// with a clock of its own, because only decoded pictures pass the player's clock.
//
// A nil *Tap does nothing.
type Tap struct {
	ring     *record.Ring
	clock    clock
	follower *index.Follower
	// arrivals holds the arrival times of the connection's latest units, which number more than reordering can delay.
	arrivals [256]time.Time
	// units counts the connection's units, and shownUnits those whose frames have been timed.
	units, shownUnits int
}

// NewTap returns a tap that fills a ring.
func NewTap(ring *record.Ring) *Tap { return &Tap{ring: ring} }

// begin starts a connection.
func (t *Tap) begin(d *demux.Demuxer) {
	if t == nil {
		return
	}
	t.follower = index.NewFollower(d, t)
	t.units, t.shownUnits = 0, 0
	t.clock.hasPTS = false
	t.ring.Begin(d.Stream)
}

// add takes a packet whose arrival has been set.
func (t *Tap) add(packet *astiav.Packet) {
	if t != nil {
		t.arrivals[t.units%len(t.arrivals)] = ffmpeg.PacketArrival(packet)
		t.follower.Add(packet)
	}
}

// end ends a connection.
func (t *Tap) end() {
	if t != nil {
		t.follower.Finish()
		t.ring.Pause()
	}
}

// noteShown tells the ring which time the player has given a picture.
func (t *Tap) noteShown(stamp interop.Stamp) {
	if t != nil {
		t.ring.NoteShown(stamp.Received, stamp.Time)
	}
}

// OnPacket implements [index.Listener].
func (t *Tap) OnPacket(packet index.Packet) {
	t.ring.Add(packet, t.arrivals[t.units%len(t.arrivals)])
	t.units++
}

// OnFrame implements [index.Listener].
func (t *Tap) OnFrame(frame index.Frame, settled int) {
	// Frames take the arrivals in turn, which keeps reordered frames evenly spaced. Units that show nothing are passed by.
	const maxReorder = 16
	t.shownUnits = min(max(t.shownUnits, frame.FirstUnit-maxReorder), t.units-1)
	stamp := interop.Stamp{PTS: frame.PTS, HasPTS: frame.HasPTS, Received: t.arrivals[t.shownUnits%len(t.arrivals)]}
	t.shownUnits++
	if frame.LastUnit != frame.FirstUnit {
		t.shownUnits++
	}
	t.clock.next(&stamp, 0)
	frame.Time = stamp.Time
	t.ring.OnFrame(frame, settled)
}
