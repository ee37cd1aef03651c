package index

import (
	"cmp"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// maxReorder is the capacity of the largest decoded picture buffer (DPB). At most this many frames can precede a frame
// in decoding order and follow it in display order.
const maxReorder = 16

// picture is a frame that has not been given its place in display order yet.
type picture struct {
	bitstream.AccessUnit
	firstUnit, lastUnit int
	// duration is in the stream's time base.
	duration int64
	stamp
	// isUndecodable is set if a probe run has shown that the picture does not decode.
	isUndecodable bool
}

// stamp is a packet's timestamp, and whether an edit list hides that time.
type stamp struct {
	pts      int64
	isHidden bool
}

// builder sorts pictures into display order, as a decoder's bumping process does, and numbers them.
//
// The bitstream decides the order. The timestamps are then assigned in rising order. In a well-formed file each picture
// gets its own timestamp back. If the container stores only decoding times, each picture still gets the right time.
type builder struct {
	clock *Clock
	// held holds the pictures that await output, in decoding order. stamps holds the timestamps of those that have one.
	held   []picture
	stamps []stamp
	// lastOrder is the order count of the latest picture that was output, if hasLastOrder.
	lastOrder    int64
	hasLastOrder bool
	// lastPTS is the latest timestamp that was assigned. It is NoPtsValue after the timestamps have restarted.
	lastPTS int64
	// entry is the latest random access point whose picture has been output. The leading pictures of an open GOP are
	// output before its random access point, and so get the previous GOP's entry.
	entry int
	// ready holds the complete frames.
	ready []Frame
}

func newBuilder(stream *demux.Stream) *builder {
	return &builder{clock: NewClock(stream), lastPTS: astiav.NoPtsValue}
}

func (b *builder) add(p picture) {
	if last := len(b.held) - 1; p.SecondField && last >= 0 {
		b.held[last].lastUnit = p.lastUnit
		b.held[last].duration += p.duration
		return
	}
	if p.NoPicture || p.SecondField {
		return
	}
	// A timestamp earlier than those already assigned belongs to another stream, which has been appended to this stream.
	stepsBack := p.pts != astiav.NoPtsValue && p.pts < b.lastPTS
	if p.StartsOrder || p.InOrder || stepsBack || b.restartsOrder(p) {
		b.flush()
	}
	if p.pts != astiav.NoPtsValue && p.pts < b.lastPTS {
		b.lastPTS = astiav.NoPtsValue
	}
	if len(b.held) > maxReorder {
		b.bump()
	}
	if p.RandomAccess == bitstream.Closed { // the leading pictures of a closed GOP need nothing before it
		b.entry = p.firstUnit
	}
	b.held = append(b.held, p)
	if p.pts != astiav.NoPtsValue {
		b.stamps = append(b.stamps, p.stamp)
	}
}

// restartsOrder reports whether a picture's order count cannot continue the earlier counts, as after a lost IDR
// picture.
func (b *builder) restartsOrder(p picture) bool {
	isRepeated := slices.ContainsFunc(b.held, func(other picture) bool {
		return other.HasOrder && other.Order == p.Order
	})
	return p.HasOrder && (isRepeated || b.hasLastOrder && p.Order <= b.lastOrder)
}

func (b *builder) flush() {
	for len(b.held) > 0 {
		b.bump()
	}
	b.hasLastOrder = false
}

// next returns the position in held of the picture that is shown first.
func (b *builder) next() int {
	byOrder, byPTS := -1, 0
	for i, p := range b.held {
		if p.HasOrder && (byOrder < 0 || p.Order < b.held[byOrder].Order) {
			byOrder = i
		}
		first := b.held[byPTS].pts
		if p.pts != astiav.NoPtsValue && first != astiav.NoPtsValue && p.pts < first {
			byPTS = i
		}
	}
	if !b.held[byPTS].HasOrder { // only its timestamp can place a damaged picture
		return byPTS
	}
	return byOrder
}

// bump outputs the held picture that is shown first.
func (b *builder) bump() {
	at := b.next()
	p := b.held[at]
	b.held = slices.Delete(b.held, at, at+1)
	if p.HasOrder {
		b.lastOrder, b.hasLastOrder = p.Order, true
	}
	if p.pts != astiav.NoPtsValue {
		minStamp := slices.MinFunc(b.stamps, func(a, b stamp) int { return cmp.Compare(a.pts, b.pts) })
		earliest := slices.Index(b.stamps, minStamp)
		p.stamp = minStamp
		b.lastPTS = minStamp.pts
		b.stamps = slices.Delete(b.stamps, earliest, earliest+1)
	}
	if p.RandomAccess.IsExact() {
		b.entry = max(b.entry, p.firstUnit)
	}
	if p.isHidden || p.isUndecodable {
		return
	}
	frame := Frame{Key: p.RandomAccess != bitstream.None, Entry: b.entry, FirstUnit: p.firstUnit, LastUnit: p.lastUnit}
	b.addReady(b.clock.Add(frame, p.pts, p.duration))
}

func (b *builder) addReady(f *Frame) {
	if f != nil {
		b.ready = append(b.ready, *f)
	}
}

func (b *builder) finish() {
	b.flush()
	b.addReady(b.clock.Finish())
}

// firstOpenUnit returns the earliest unit whose frame has not been taken from ready yet, or limit if limit is earlier.
func (b *builder) firstOpenUnit(limit int) int {
	for _, f := range b.ready {
		limit = min(limit, f.FirstUnit)
	}
	if waiting := b.clock.waiting; waiting != nil {
		limit = min(limit, waiting.FirstUnit)
	}
	if len(b.held) > 0 {
		limit = min(limit, b.held[0].firstUnit)
	}
	return limit
}
