package index

import (
	"cmp"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// maxReorder is the most frames that a decoded picture buffer (DPB) holds, and so the most that can be decoded before a
// frame and shown after it.
const maxReorder = 16

// picture is a frame that has yet to be given its place in the order shown.
type picture struct {
	bitstream.AccessUnit
	firstUnit, lastUnit int
	// duration is in the stream's time base.
	duration int64
	stamp
	// isDead is set if it is known not to decode.
	isDead bool
}

// stamp is a packet's timestamp, and whether an edit list hides that time.
type stamp struct {
	pts      int64
	isHidden bool
}

// builder puts pictures into the order shown, as a decoder's bumping process would, and numbers them.
//
// The bitstream decides the order. The timestamps are then dealt out in rising order. In a sound file each picture so
// gets its own, and it also gets the right one where the container has only decoding times.
type builder struct {
	clock *Clock
	// held is in decoding order, and stamps are those of the held pictures that have one.
	held   []picture
	stamps []stamp
	// lastOrder is that of the last picture out, if hasLastOrder.
	lastOrder    int64
	hasLastOrder bool
	// lastPTS is the last timestamp that was dealt out, or none once they have started over.
	lastPTS int64
	// entry is the last random access point whose picture is out. Leading pictures come out before theirs.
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
	// A timestamp from before the pictures that are out belongs to another stream, which has been joined to this one.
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
	if p.RandomAccess == bitstream.Closed { // its leading pictures need nothing before it
		b.entry = p.firstUnit
	}
	b.held = append(b.held, p)
	if p.pts != astiav.NoPtsValue {
		b.stamps = append(b.stamps, p.stamp)
	}
}

// restartsOrder reports whether a picture's order count cannot belong with those before it, as after a lost IDR picture.
func (b *builder) restartsOrder(p picture) bool {
	isRepeated := slices.ContainsFunc(b.held, func(other picture) bool { return other.HasOrder && other.Order == p.Order })
	return p.HasOrder && (isRepeated || b.hasLastOrder && p.Order <= b.lastOrder)
}

func (b *builder) flush() {
	for len(b.held) > 0 {
		b.bump()
	}
	b.hasLastOrder = false
}

// next returns the place of the held picture that is shown first.
func (b *builder) next() int {
	byOrder, byPTS := -1, 0
	for i, p := range b.held {
		if p.HasOrder && (byOrder < 0 || p.Order < b.held[byOrder].Order) {
			byOrder = i
		}
		if first := b.held[byPTS].pts; p.pts != astiav.NoPtsValue && first != astiav.NoPtsValue && p.pts < first {
			byPTS = i
		}
	}
	if !b.held[byPTS].HasOrder { // only its timestamp can place a damaged picture
		return byPTS
	}
	return byOrder
}

func (b *builder) bump() {
	at := b.next()
	p := b.held[at]
	b.held = slices.Delete(b.held, at, at+1)
	if p.HasOrder {
		b.lastOrder, b.hasLastOrder = p.Order, true
	}
	if p.pts != astiav.NoPtsValue {
		earliest := slices.Index(b.stamps, slices.MinFunc(b.stamps, func(a, b stamp) int { return cmp.Compare(a.pts, b.pts) }))
		p.stamp, b.lastPTS = b.stamps[earliest], b.stamps[earliest].pts
		b.stamps = slices.Delete(b.stamps, earliest, earliest+1)
	}
	if p.RandomAccess.IsExact() {
		b.entry = max(b.entry, p.firstUnit)
	}
	if p.isHidden || p.isDead {
		return
	}
	frame := Frame{Key: p.RandomAccess != bitstream.None, Entry: b.entry, FirstUnit: p.firstUnit, LastUnit: p.lastUnit}
	b.give(b.clock.Add(frame, p.pts, p.duration))
}

func (b *builder) give(f *Frame) {
	if f != nil {
		b.ready = append(b.ready, *f)
	}
}

func (b *builder) finish() {
	b.flush()
	b.give(b.clock.Finish())
}

// firstOpenUnit is the earliest unit whose frame has not been taken from ready, or that limit if it is earlier.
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
