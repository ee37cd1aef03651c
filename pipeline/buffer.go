package pipeline

import (
	"context"
	"slices"
)

// Buffer lets the earlier stage run up to size items ahead of the next.
func Buffer[T any](in Stream[T], size int) Stream[T] {
	// The stage itself holds one item while it waits to send.
	return addStage(max(size-1, 0), func(ctx context.Context, out Output[T]) error {
		return in.each(ctx, out.send)
	}, in.link())
}

// DropOldest never makes the earlier stage wait: it keeps the newest size items and releases older ones.
// dropped, if not nil, sees each of those just before its release. Marks are never dropped.
//
// A slow stage after it therefore holds up neither the other branches of a [FanOut] nor a live source. Behind a source
// that paces itself by flushes, DropOldest takes over the pacing: it sends what it has kept only when the items that it
// sent before have left the pipeline. So no item grows stale between the later stages.
func DropOldest[T any](in Stream[T], size int, dropped func(T)) Stream[T] {
	out := addStage(0, func(ctx context.Context, out Output[T]) error {
		q := droppingQueue[T]{size: max(size, 1), dropped: dropped, origin: out.edge.from, passed: make(chan struct{}, 1)}
		defer q.release()
		incoming := in.edge.messages
		for incoming != nil || len(q.messages) > 0 {
			// A nil channel takes its case out of the select.
			var outgoing chan message[T]
			next, mayGo := q.next()
			if mayGo {
				outgoing = out.edge.messages
			}
			select {
			case m, open := <-incoming:
				if open {
					q.add(m)
				} else {
					incoming = nil
				}
			case outgoing <- next:
				q.sent(next)
			case <-q.passed:
				q.inFlight, q.isWaiting = 0, false
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}, in.link())
	out.edge.from.makesMarks = true
	return out
}

type droppingQueue[T any] struct {
	size     int
	dropped  func(T)
	messages []message[T]
	// items counts the messages that are not marks.
	items int

	// isPaced is set once the source has asked to hear of a flush.
	isPaced bool
	origin  *stage
	// inFlight counts the items that were sent since the queue's own last flush passed.
	inFlight int
	// ownFlush is set from when the queue's own flush is due until it is sent. isWaiting holds back items from then
	// until passed hears of that flush.
	ownFlush  markCopy
	isWaiting bool
	passed    chan struct{}
}

// next returns the message to send, if any may go now.
func (q *droppingQueue[T]) next() (_ message[T], mayGo bool) {
	isBurstOver := q.inFlight > 0 && (q.items == 0 || q.inFlight >= q.size)
	if q.isPaced && isBurstOver && !q.isWaiting {
		q.isWaiting = true
		q.ownFlush = newFlush(q.origin, func(Cost) { q.passed <- struct{}{} })
	}
	if q.ownFlush.marker != nil {
		return message[T]{mark: q.ownFlush}, true
	}
	if len(q.messages) == 0 {
		return message[T]{}, false
	}
	return q.messages[0], q.messages[0].isMark() || !q.isWaiting
}

func (q *droppingQueue[T]) sent(m message[T]) {
	if q.ownFlush.marker != nil {
		q.ownFlush = markCopy{}
		return
	}
	if !m.isMark() {
		q.inFlight++
	}
	q.remove(0)
}

func (q *droppingQueue[T]) add(m message[T]) {
	if m.isMark() {
		q.isPaced = q.isPaced || m.mark.isMeasured()
		m.mark.retire()
		m.mark.isAwaited = false
		q.messages = append(q.messages, m)
		return
	}
	if q.items == q.size {
		at := slices.IndexFunc(q.messages, func(m message[T]) bool { return !m.isMark() })
		if q.dropped != nil {
			q.dropped(q.messages[at].item)
		}
		q.messages[at].release()
		q.remove(at)
	}
	q.messages = append(q.messages, m)
	q.items++
}

func (q *droppingQueue[T]) remove(at int) {
	if !q.messages[at].isMark() {
		q.items--
	}
	q.messages = slices.Delete(q.messages, at, at+1)
}

func (q *droppingQueue[T]) release() {
	for _, m := range q.messages {
		m.release()
	}
}
