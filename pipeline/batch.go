package pipeline

import (
	"context"
	"time"
)

// Items is a group of items, released together.
type Items[T any] []T

// Release releases every item.
func (items Items[T]) Release() {
	for _, item := range items {
		release(item)
	}
}

// SendEach gives emit the items in order, and releases the rest if emit fails.
func (items Items[T]) SendEach(emit func(T) error) error {
	for i, item := range items {
		if err := emit(item); err != nil {
			items[i+1:].Release()
			return err
		}
	}
	return nil
}

// BatchConfig says when a batch goes out. A batch also goes out, however small, at the end of the stream and at an
// [Output.Flush].
type BatchConfig[T any] struct {
	// Size is the weight at which a batch is full. The default is 1.
	Size int
	// Deadline is the longest that a batch's first item waits for the others. The default is no limit.
	Deadline time.Duration
	// Weight is how much of a batch an item fills. The default is 1.
	Weight func(T) int
	// Fits says whether an item may join a batch. An item that may not starts the next batch. By default all may.
	Fits func(batch Items[T], item T) bool
}

// Batch gathers items, in order.
func Batch[T any](in Stream[T], config BatchConfig[T]) Stream[Items[T]] {
	return addStage(0, func(ctx context.Context, out Output[Items[T]]) error {
		b := batcher[T]{BatchConfig: config, out: out}
		defer func() { b.items.Release() }()
		for {
			var err error
			select {
			case m, open := <-in.edge.messages:
				switch {
				case !open:
					return b.flush()
				case m.isMark():
					err = b.addMark(m.mark)
				default:
					err = b.addItem(m.item)
				}
			case <-b.due:
				err = b.flush()
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
			if err != nil {
				return err
			}
		}
	}, in.link()).setBatched(true)
}

// Flatten undoes [Batch].
func Flatten[T any](in Stream[Items[T]]) Stream[T] {
	each := func(_ context.Context, items Items[T], emit func(T) error) error { return items.SendEach(emit) }
	return Process(in, Processor[Items[T], T]{Item: each}).setBatched(false)
}

type batcher[T any] struct {
	BatchConfig[T]
	out    Output[Items[T]]
	items  Items[T]
	weight int
	// marks came after the first of the items, and so go out after the batch.
	marks []markCopy
	due   <-chan time.Time
}

func (b *batcher[T]) addItem(item T) error {
	if len(b.items) > 0 && b.Fits != nil && !b.Fits(b.items, item) {
		if err := b.flush(); err != nil {
			release(item)
			return err
		}
	}
	if len(b.items) == 0 && b.Deadline > 0 {
		b.due = time.After(b.Deadline)
	}
	b.items = append(b.items, item)
	if b.Weight != nil {
		b.weight += b.Weight(item)
	} else {
		b.weight++
	}
	if b.weight >= b.Size {
		return b.flush()
	}
	return nil
}

func (b *batcher[T]) addMark(mark markCopy) error {
	b.marks = append(b.marks, mark)
	if mark.isFlush || len(b.items) == 0 {
		return b.flush()
	}
	return nil
}

func (b *batcher[T]) flush() error {
	items, marks := b.items, b.marks
	b.items, b.marks, b.weight, b.due = nil, nil, 0, nil
	if len(items) > 0 {
		if err := b.out.Send(items); err != nil {
			return err
		}
	}
	for _, mark := range marks {
		if err := b.out.pass(mark); err != nil {
			return err
		}
	}
	return nil
}
