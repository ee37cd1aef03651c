package pipeline

import (
	"context"
	"time"
)

// BatchConfig says when a batch goes out. The last one goes out at the end of the stream, however small.
type BatchConfig[T any] struct {
	// Size is the weight at which a batch is full. The default is 1.
	Size int
	// Deadline is the longest that a batch's first item waits for the others. The default is no limit.
	Deadline time.Duration
	// Weight is how much of a batch an item fills. The default is 1.
	Weight func(T) int
	// Fits says whether an item may join a batch. One that may not starts the next. By default all may.
	Fits func(batch Items[T], item T) bool
}

// Batch gathers items, in order.
func Batch[T any](in Stream[T], config BatchConfig[T]) Stream[Items[T]] {
	return addStage(in.graph, 0, func(ctx context.Context, out chan Items[T]) error {
		b := batcher[T]{BatchConfig: config, out: out}
		defer func() { b.items.Release() }()
		for {
			var err error
			select {
			case item, open := <-in.items:
				if !open {
					return b.flush(ctx)
				}
				err = b.add(ctx, item)
			case <-b.due:
				err = b.flush(ctx)
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
			if err != nil {
				return err
			}
		}
	})
}

type batcher[T any] struct {
	BatchConfig[T]
	out    chan<- Items[T]
	items  Items[T]
	weight int
	due    <-chan time.Time
}

func (b *batcher[T]) add(ctx context.Context, item T) error {
	if len(b.items) > 0 && b.Fits != nil && !b.Fits(b.items, item) {
		if err := b.flush(ctx); err != nil {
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
		return b.flush(ctx)
	}
	return nil
}

func (b *batcher[T]) flush(ctx context.Context) error {
	items := b.items
	b.items, b.weight, b.due = nil, 0, nil
	if len(items) == 0 {
		return nil
	}
	return send(ctx, b.out, items)
}
