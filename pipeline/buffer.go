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
// A slow stage after it therefore holds up neither the other branches of a [FanOut] nor a live source.
func DropOldest[T any](in Stream[T], size int, dropped func(T)) Stream[T] {
	return addStage(0, func(ctx context.Context, out Output[T]) error {
		q := droppingQueue[T]{size: max(size, 1), dropped: dropped}
		defer q.release()
		incoming := in.edge.messages
		for incoming != nil || len(q.messages) > 0 {
			// A nil channel takes its case out of the select.
			var outgoing chan message[T]
			var oldest message[T]
			if len(q.messages) > 0 {
				outgoing, oldest = out.edge.messages, q.messages[0]
			}
			select {
			case m, open := <-incoming:
				if open {
					q.add(m)
				} else {
					incoming = nil
				}
			case outgoing <- oldest:
				q.remove(0)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}, in.link())
}

type droppingQueue[T any] struct {
	size     int
	dropped  func(T)
	messages []message[T]
	// items counts the messages that are not marks.
	items int
}

func (q *droppingQueue[T]) add(m message[T]) {
	if m.isMark() {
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
