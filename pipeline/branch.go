package pipeline

import (
	"context"
	"slices"
)

// joinInterval is the most items that a FanOut passes between two flushes, if a Join waits for its branches. It
// bounds what the Join holds of one branch while the other drops items or gathers a batch.
const joinInterval = 128

// FanOut gives every item to n streams, at the pace of the slowest. share returns another owned reference to an
// item. The streams must meet again in [Merge] or [Join].
func FanOut[T any](in Stream[T], n int, share func(T) T) []Stream[T] {
	f := &fanOut[T]{share: share}
	f.stage = newStage(in.link())
	f.stage.makesMarks = true
	f.stage.onJoined = func() { f.isJoined = true }
	branches := make([]Stream[T], n)
	for i := range branches {
		branches[i] = addOutput[T](f.stage, 0)
	}
	f.stage.run = func(ctx context.Context) error {
		for _, branch := range branches {
			f.outputs = append(f.outputs, Output[T]{ctx, branch.edge})
		}
		if err := in.each(ctx, f.take); err != nil {
			return err
		}
		for _, branch := range branches {
			close(branch.edge.messages)
		}
		return nil
	}
	return slices.Clone(branches) // the caller may put later streams in their places
}

type fanOut[T any] struct {
	stage    *stage
	share    func(T) T
	outputs  []Output[T]
	isJoined bool
	// sinceFlush counts the items since the last flush.
	sinceFlush int
}

func (f *fanOut[T]) take(m message[T]) error {
	if m.isMark() {
		return f.sendMark(m.mark)
	}
	if err := f.sendItem(m.item); err != nil {
		return err
	}
	f.sinceFlush++
	if f.isJoined && f.sinceFlush == joinInterval {
		return f.sendMark(newFlush(f.stage, nil))
	}
	return nil
}

func (f *fanOut[T]) sendItem(item T) error {
	last := len(f.outputs) - 1
	for _, out := range f.outputs[:last] {
		if err := out.Send(f.share(item)); err != nil {
			release(item)
			return err
		}
	}
	return f.outputs[last].Send(item)
}

func (f *fanOut[T]) sendMark(mark markCopy) error {
	if mark.isFlush {
		f.sinceFlush = 0
	}
	mark.multiply(len(f.outputs))
	for _, out := range f.outputs {
		if err := out.pass(mark); err != nil {
			return err
		}
	}
	return nil
}

// Merge interleaves streams, each in its own order.
func Merge[T any](streams ...Stream[T]) Stream[T] {
	if len(streams) == 1 {
		return streams[0]
	}
	streams = slices.Clone(streams)
	inputs := make([]*link, len(streams))
	for i, s := range streams {
		inputs[i] = s.link()
	}
	return addStage(0, func(ctx context.Context, out Output[T]) error {
		marks := newMarkCounter(inputs)
		return concurrently(ctx, streams, len(streams), func(ctx context.Context, s Stream[T]) error {
			return s.each(ctx, func(m message[T]) error {
				if m.isMark() && !marks.arrive(m.mark) {
					return nil
				}
				return out.send(m)
			})
		})
	}, inputs...)
}
