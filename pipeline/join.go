package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// Positioned is an item that [Join] can match. Within one input, numbers must not fall.
type Positioned interface {
	Position() (input, number int)
}

// Joined holds what two branches gave for one position. Where a branch gave nothing, its field is the zero value.
type Joined[L, R Positioned] struct {
	Left              L
	Right             R
	HasLeft, HasRight bool
}

// Position lets a third branch be joined.
func (j Joined[L, R]) Position() (input, number int) {
	if j.HasLeft {
		return j.Left.Position()
	}
	return j.Right.Position()
}

// Release releases both items.
func (j Joined[L, R]) Release() {
	if j.HasLeft {
		release(j.Left)
	}
	if j.HasRight {
		release(j.Right)
	}
}

// Join brings two branches of one [FanOut] together again, and matches their items by position. Either branch may
// drop items: an item without a partner comes alone. Each input's items stay in order.
//
// Partners are looked for only between two flushes. The FanOut flushes its branches after every 128 items, and a live
// source after every batch. So an item that a [Processor] holds back past a flush, as a clip holds its first frame,
// comes alone, and so does its partner.
func Join[L, R Positioned](left Stream[L], right Stream[R]) Stream[Joined[L, R]] {
	inputs := []*link{left.link(), right.link()}
	out := addStage(0, func(ctx context.Context, out Output[Joined[L, R]]) error {
		j := joiner[L, R]{out: out, marks: newMarkCounter(inputs), unmatched: map[int]*unmatched[L, R]{}}
		j.left.messages, j.right.messages = left.edge.messages, right.edge.messages
		defer j.release()
		return j.run(ctx)
	}, inputs...)
	out.edge.from.prepare = func() error { return tellFanOuts(left.link(), right.link()) }
	return out
}

// tellFanOuts has the fan-outs that both links come from flush their branches.
func tellFanOuts(left, right *link) error {
	err := errors.New("pipeline: Join needs two branches of one FanOut")
	for origin := range left.origins {
		if right.origins[origin] && origin.onJoined != nil {
			origin.onJoined()
			err = nil
		}
	}
	return err
}

type joiner[L, R Positioned] struct {
	out   Output[Joined[L, R]]
	left  joinSide[L]
	right joinSide[R]
	marks *markCounter
	// unmatched holds, by input, the items whose partners may still come.
	unmatched map[int]*unmatched[L, R]
}

// unmatched holds one input's items. Between messages, only one of the two lists has any.
type unmatched[L, R Positioned] struct {
	left  Items[L]
	right Items[R]
}

type joinSide[T any] struct {
	// messages is nil once the branch has ended.
	messages chan message[T]
	// atFlush is set while the branch waits for the other to reach the same flush.
	atFlush bool
}

// readable returns nil, which a select passes over, while the branch is not to be read.
func (s *joinSide[T]) readable() chan message[T] {
	if s.atFlush {
		return nil
	}
	return s.messages
}

func (j *joiner[L, R]) run(ctx context.Context) (err error) {
	for err == nil && (j.left.messages != nil || j.right.messages != nil) {
		select {
		case m, open := <-j.left.readable():
			err = take(j, &j.left, m, open, func(u *unmatched[L, R]) { u.left = append(u.left, m.item) })
		case m, open := <-j.right.readable():
			err = take(j, &j.right, m, open, func(u *unmatched[L, R]) { u.right = append(u.right, m.item) })
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		return err
	}
	return j.flush()
}

// take handles what was received from one side. add puts the message's item into that side's list.
func take[L, R, T Positioned](j *joiner[L, R], side *joinSide[T], m message[T], open bool,
	add func(*unmatched[L, R]),
) error {
	switch {
	case !open:
		side.messages = nil
		return nil
	case m.isMark():
		return j.takeMark(m.mark, &side.atFlush)
	}
	input, _ := m.item.Position()
	if j.unmatched[input] == nil {
		j.unmatched[input] = new(unmatched[L, R])
	}
	add(j.unmatched[input])
	return j.match(input, false)
}

func (j *joiner[L, R]) takeMark(mark markCopy, atFlush *bool) (err error) {
	switch {
	case j.marks.expected(mark) == 1: // it started inside one branch, and says nothing of the other
	case !j.marks.arrive(mark):
		*atFlush = mark.isFlush
		return nil
	case mark.isFlush:
		j.left.atFlush, j.right.atFlush = false, false
		err = j.flush()
	case j.unmatched[mark.endedInput] != nil:
		err = j.match(mark.endedInput, true)
	}
	if err != nil {
		return err
	}
	return j.out.pass(mark)
}

// match sends an input's items as far as their partners are known. If final is set, no more partners can come.
func (j *joiner[L, R]) match(input int, final bool) error {
	u := j.unmatched[input]
	for len(u.left) > 0 || len(u.right) > 0 {
		if !final && (len(u.left) == 0 || len(u.right) == 0) {
			return nil
		}
		if err := j.out.Send(u.pop()); err != nil {
			return err
		}
	}
	delete(j.unmatched, input)
	return nil
}

// pop removes the item or the two items with the lowest number.
func (u *unmatched[L, R]) pop() Joined[L, R] {
	joined := Joined[L, R]{HasLeft: len(u.left) > 0, HasRight: len(u.right) > 0}
	if joined.HasLeft && joined.HasRight {
		_, left := u.left[0].Position()
		_, right := u.right[0].Position()
		joined.HasLeft, joined.HasRight = left <= right, right <= left
	}
	if joined.HasLeft {
		joined.Left, u.left = u.left[0], u.left[1:]
	}
	if joined.HasRight {
		joined.Right, u.right = u.right[0], u.right[1:]
	}
	return joined
}

func (j *joiner[L, R]) flush() error {
	for _, input := range slices.Sorted(maps.Keys(j.unmatched)) {
		if err := j.match(input, true); err != nil {
			return err
		}
	}
	return nil
}

func (j *joiner[L, R]) release() {
	for _, u := range j.unmatched {
		u.left.Release()
		u.right.Release()
	}
}
