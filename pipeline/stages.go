package pipeline

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Generate starts a pipeline with the items that produce emits, of which up to buffer may wait for the next stage.
// emit may be called from several goroutines. It takes ownership of its item, blocks while the buffer is full, and
// fails once the pipeline has stopped.
func Generate[T any](buffer int, produce func(ctx context.Context, emit func(T) error) error) Stream[T] {
	return addStage(new(graph), buffer, func(ctx context.Context, out chan T) error {
		return produce(ctx, func(item T) error { return send(ctx, out, item) })
	})
}

// FanIn is [Generate] with one producer for each input. They start in order, and at most workers run at once.
// Each input's items stay in order; those of different inputs interleave.
func FanIn[In, Out any](inputs []In, workers, buffer int,
	produce func(ctx context.Context, input In, emit func(Out) error) error,
) Stream[Out] {
	return Generate(buffer, func(ctx context.Context, emit func(Out) error) error {
		return concurrently(ctx, inputs, workers, func(ctx context.Context, input In) error {
			return produce(ctx, input, emit)
		})
	})
}

// Merge interleaves streams, each in its own order.
func Merge[T any](streams ...Stream[T]) Stream[T] {
	if len(streams) == 1 {
		return streams[0]
	}
	g := new(graph)
	for _, s := range streams {
		g.join(s.graph)
	}
	return addStage(g, 0, func(ctx context.Context, out chan T) error {
		return concurrently(ctx, streams, len(streams), func(ctx context.Context, s Stream[T]) error {
			return each(ctx, s.items, func(item T) error { return send(ctx, out, item) })
		})
	})
}

func concurrently[T any](ctx context.Context, inputs []T, workers int, run func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(workers, 1))
	for _, input := range inputs {
		group.Go(func() error {
			if groupCtx.Err() != nil {
				return context.Cause(groupCtx)
			}
			return run(groupCtx, input)
		})
	}
	return group.Wait()
}

// FanOut gives every item to n streams, at the pace of the slowest. share returns another owned reference to an
// item. The streams must meet again in [Merge].
func FanOut[T any](in Stream[T], n int, share func(T) T) []Stream[T] {
	branches := make([]Stream[T], n)
	rest := in
	for i := range n - 1 {
		from, onward := rest.items, make(chan T)
		branches[i] = addStage(in.graph, 0, func(ctx context.Context, out chan T) error {
			err := each(ctx, from, func(item T) error {
				if err := send(ctx, out, share(item)); err != nil {
					release(item)
					return err
				}
				return send(ctx, onward, item)
			})
			if err == nil {
				close(onward)
			}
			return err
		})
		rest = Stream[T]{items: onward, graph: in.graph}
	}
	if n > 0 {
		branches[n-1] = rest
	}
	return branches
}

// Map transforms items, up to workers at once, and keeps their order. transform owns its item, also when it fails.
func Map[In, Out any](in Stream[In], workers int, transform func(context.Context, In) (Out, error)) Stream[Out] {
	return addStage(in.graph, 0, func(ctx context.Context, out chan Out) error {
		group, ctx := errgroup.WithContext(ctx)
		free := make(chan struct{}, max(workers, 1))
		turn := make(chan struct{})
		close(turn)
		group.Go(func() error {
			return each(ctx, in.items, func(item In) error {
				select {
				case free <- struct{}{}:
				case <-ctx.Done():
					release(item)
					return context.Cause(ctx)
				}
				mine, next := turn, make(chan struct{})
				turn = next
				group.Go(func() error {
					result, err := transform(ctx, item)
					if err != nil {
						return err
					}
					select {
					case <-mine:
					case <-ctx.Done():
					}
					if err := send(ctx, out, result); err != nil {
						return err
					}
					close(next)
					<-free
					return nil
				})
				return nil
			})
		})
		return group.Wait()
	})
}

// DropOldest never makes the earlier stage wait: it keeps the newest size items and releases older ones.
// dropped, if not nil, sees each of those just before its release.
func DropOldest[T any](in Stream[T], size int, dropped func(T)) Stream[T] {
	return addStage(in.graph, max(size, 1), func(ctx context.Context, out chan T) error {
		return each(ctx, in.items, func(item T) error {
			if len(out) == cap(out) {
				select {
				case oldest := <-out:
					if dropped != nil {
						dropped(oldest)
					}
					release(oldest)
				default: // the consumer has just made room
				}
			}
			return send(ctx, out, item)
		})
	})
}

// Items is a group of items, released together.
type Items[T any] []T

// Release releases every item.
func (items Items[T]) Release() {
	for _, item := range items {
		release(item)
	}
}
