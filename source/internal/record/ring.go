package record

import (
	"bytes"
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
)

// maxFramesInGraph is how many of a pipe's frames may be between the reader and a call of Save. A pipe is read faster
// than real time, so no span of time would cover them.
const maxFramesInGraph = 1024

var errEvicted = errors.New("its packets are no longer in memory: the bound on memory is too low, or the disk too slow")

// Ring keeps an input's latest packets, in whole GOPs. The recorder's lock guards it.
//
// A ring has two kinds of time. Its units have the ring's own, and requests have that of the input's stamps. The two
// differ only for a live input, whose decoder may miss pictures.
type Ring struct {
	recorder *Recorder
	isLive   bool
	// stream is that of the current connection, whose first unit has the number base.
	stream *demux.Stream
	base   int
	// units starts at a keyframe, whose number is first. The units before the number settled have their times, of which
	// reached is the latest.
	units          []heldUnit
	first, settled int
	reached        time.Duration
	bytes          int
	// isBroken is set if the next unit does not follow on from the last. isPaused is set between connections.
	isBroken, isPaused, hasEnded bool
	// isCramped is set if the latest GOP to leave the ring left for want of memory.
	isCramped bool
	// hasDropped is set once any GOP has left the ring.
	hasDropped bool
	// hasHadNonKey is set once a packet has not claimed to be a keyframe.
	hasHadNonKey bool
	// offsets says how the stamps' time has differed from the ring's, in order of time.
	offsets []offset
	// emitted holds the times of a pipe's latest frames.
	emitted []time.Duration
	// requests holds the requests that no writer has taken. isReleased is set once no more can come.
	requests   []*request
	isReleased bool
}

// heldUnit is a unit, with what matches it to a live input's decoded picture.
type heldUnit struct {
	unit
	// arrival is in Unix microseconds.
	arrival int64
	// stampTime is the time in the picture's stamp, if hasStamp.
	stampTime time.Duration
	hasStamp  bool
}

// size allows for the list of units, which may have room for twice as many.
func (u *heldUnit) size() int { return cap(u.data) + 2*int(unsafe.Sizeof(*u)) }

// offset is what must be added to a stamp's time, from some time on, to give the ring's time.
type offset struct{ from, by time.Duration }

// Begin starts a connection, or the one reading of a pipe.
func (r *Ring) Begin(stream *demux.Stream) {
	defer r.recorder.lock()()
	r.stream, r.base = stream, r.first+len(r.units)
	r.isBroken, r.isPaused = true, false
}

// Pause ends a connection.
func (r *Ring) Pause() {
	defer r.recorder.lock()()
	r.isPaused = true
	r.settle(r.first + len(r.units))
}

// End says that no more packets will come.
func (r *Ring) End() {
	defer r.recorder.lock()()
	r.hasEnded = true
	r.queueDueRequests()
}

// OnPacket implements [index.Listener].
func (r *Ring) OnPacket(packet index.Packet) { r.Add(packet, time.Time{}) }

// Add copies the next packet.
func (r *Ring) Add(packet index.Packet, arrival time.Time) {
	u := heldUnit{arrival: arrival.UnixMicro()}
	u.isKey, u.access = packet.IsKey(), packet.RandomAccess
	u.payload = payload{data: bytes.Clone(ffmpeg.PacketBytes(packet.Packet)), sets: packet.ParameterSets}

	defer r.recorder.lock()()
	r.hasHadNonKey = r.hasHadNonKey || !u.isKey && len(u.data) > 0
	if len(r.units) == 0 && !u.isKey || r.isReleased && len(r.requests) == 0 {
		r.first++
		return
	}
	u.stream, u.followsBreak = r.stream, r.isBroken && len(r.units) > 0
	r.isBroken = false
	r.units = append(r.units, u)
	r.grow(u.size())
	if u.isKey {
		r.dropOldGOPs()
	}
	for r.isLive && r.bytes > r.recorder.config.InputBytes {
		r.evict()
	}
	r.recorder.fitRings()
}

func (r *Ring) grow(bytes int) {
	r.bytes += bytes
	r.recorder.bytes += bytes
}

// OnFrame implements [index.Listener].
func (r *Ring) OnFrame(frame index.Frame, settled int) {
	defer r.recorder.lock()()
	for _, number := range []int{frame.FirstUnit, frame.LastUnit} {
		if place := r.base + number - r.first; place >= 0 && place < len(r.units) {
			r.units[place].take(frame, number)
			r.noteOffset(&r.units[place])
		}
	}
	r.settle(r.base + settled)
}

func (r *Ring) settle(before int) {
	for r.settled = max(r.settled, r.first); r.settled < before; r.settled++ {
		r.reached = max(r.reached, r.units[r.settled-r.first].time)
	}
	r.queueDueRequests()
}

// NoteShown takes the time in the stamp of a live input's picture, whose packet is known by its arrival.
func (r *Ring) NoteShown(arrival time.Time, stampTime time.Duration) {
	defer r.recorder.lock()()
	for place := len(r.units) - 1; place >= max(r.base-r.first, 0); place-- {
		if u := &r.units[place]; u.arrival == arrival.UnixMicro() && !u.hasStamp {
			u.stampTime, u.hasStamp = stampTime, true
			r.noteOffset(u)
			return
		}
	}
}

// NoteEmitted takes the time of a pipe's frame that has gone to the consumer.
func (r *Ring) NoteEmitted(stampTime time.Duration) {
	defer r.recorder.lock()()
	r.emitted = append(r.emitted[max(len(r.emitted)+1-maxFramesInGraph, 0):], stampTime)
}

func (r *Ring) noteOffset(u *heldUnit) {
	if u.hasStamp && u.hasTime && (r.ownTime(u.stampTime)-u.time).Abs() > slack/2 {
		r.offsets = append(r.offsets, offset{from: u.stampTime, by: u.time - u.stampTime})
	}
}

// ownTime turns a stamp's time into the ring's.
func (r *Ring) ownTime(stampTime time.Duration) time.Duration {
	for _, o := range slices.Backward(r.offsets) {
		if o.from <= stampTime {
			return stampTime + o.by
		}
	}
	return stampTime
}

func (r *Ring) spanOf(q *request) span { return q.spanAt(r.ownTime(q.Stamp.Time)) }

// codecAt returns the codec that the input had at a stamp's time.
func (r *Ring) codecAt(stampTime time.Duration) string {
	for place := len(r.units) - 1; place >= 0 && r.isLive; place-- {
		if u := &r.units[place]; u.hasStamp && u.stampTime <= stampTime {
			return u.stream.Codec
		}
	}
	if r.stream == nil {
		return ""
	}
	return r.stream.Codec
}

// secondGOP returns the place of the second keyframe, or the number of units if there is none.
func (r *Ring) secondGOP() int {
	for place := 1; place < len(r.units); place++ {
		if r.units[place].isKey {
			return place
		}
	}
	return len(r.units)
}

// dropOldGOPs drops the GOPs that no request needs, and that no later request can need.
func (r *Ring) dropOldGOPs() {
	now := r.reached
	if !r.isLive {
		now = 0
		if len(r.emitted) > 0 {
			now = r.emitted[0]
		}
	}
	needed := now - r.recorder.config.Keep
	for _, q := range r.requests {
		needed = min(needed, r.spanOf(q).from)
	}
	for {
		next := r.secondGOP()
		if next == len(r.units) || !r.units[next].hasTime || r.units[next].time > needed {
			return
		}
		r.drop(next)
		r.isCramped = false
	}
}

// evict drops the oldest GOP to make room, even if it is needed or is the only GOP.
func (r *Ring) evict() {
	r.drop(r.secondGOP())
	r.isCramped = true
	r.queueDueRequests()
}

func (r *Ring) drop(count int) {
	for place := range count {
		r.grow(-r.units[place].size())
	}
	clear(r.units[:count])
	r.units = r.units[count:]
	r.first += count
	r.hasDropped = true
	for len(r.offsets) > 1 && (len(r.units) == 0 || r.offsets[1].from+r.offsets[1].by < r.units[0].time) {
		r.offsets = r.offsets[1:]
	}
}

// queueDueRequests gives the writers the requests that need no more packets.
func (r *Ring) queueDueRequests() {
	for _, q := range r.requests {
		if !q.isQueued && r.isDue(q) {
			q.isQueued = true
			r.recorder.ringQueue.push(q)
		}
	}
}

func (r *Ring) isDue(q *request) bool {
	s := r.spanOf(q)
	if r.hasEnded || r.reached > s.to || r.isPaused && q.isOverdue {
		return true
	}
	if !r.isCramped || len(r.units) == 0 || r.reached < s.event {
		return false
	}
	// A clip that does not fit is cut short, before the event itself leaves the ring.
	oldest, next := r.units[0].time, r.secondGOP()
	isInOldestGOP := next == len(r.units) || s.event < r.units[next].time
	return isInOldestGOP || s.event-oldest < (r.reached-oldest)/4
}

// cut takes a request out of the ring, with its units. The clip shares the packets' bytes with the ring.
func (r *Ring) cut(q *request) (c clip, isShort bool, _ error) {
	c.span = r.spanOf(q)
	units := make([]unit, max(r.settled-r.first, 0))
	for place := range units {
		units[place] = r.units[place].unit
	}
	hasLostStart := r.hasDropped && (len(units) == 0 || units[0].time > c.from+slack)
	hasLostEvent := hasLostStart && (len(units) == 0 || units[0].time > c.event+slack)
	isShort = hasLostStart || r.reached <= c.to && !r.hasEnded && !r.isPaused

	r.requests = slices.DeleteFunc(r.requests, func(other *request) bool { return other == q })
	r.freeIfUnused()
	first, end := selectUnits(units, c.span)
	if hasLostEvent || first == end {
		return c, false, errEvicted
	}
	if !r.hasHadNonKey {
		if err := checkAllKeyframes(units[first].stream); err != nil {
			return c, false, err
		}
	}
	c.units = slices.Clone(units[first:end])
	return c, isShort, nil
}

// release says that no more requests will come. No more packets are waited for either.
func (r *Ring) release() {
	r.isReleased, r.hasEnded = true, true
	r.queueDueRequests()
	r.freeIfUnused()
}

func (r *Ring) freeIfUnused() {
	if r.isReleased && len(r.requests) == 0 {
		r.drop(len(r.units))
		delete(r.recorder.rings, r)
	}
}
