package pipeline

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Generate starts a pipeline with the items that produce emits, of which up to buffer may wait for the next stage.
// emit is [Output.Send].
func Generate[T any](buffer int, produce func(ctx context.Context, emit func(T) error) error) Stream[T] {
	return GenerateMarked(buffer, func(ctx context.Context, out Output[T]) error { return produce(ctx, out.Send) })
}

// GenerateMarked is [Generate] for a producer that also ends inputs or flushes.
func GenerateMarked[T any](buffer int, produce func(ctx context.Context, out Output[T]) error) Stream[T] {
	out := addStage(buffer, produce)
	out.edge.from.makesMarks = true
	return out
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

func concurrently[T any](ctx context.Context, inputs []T, workers int, run func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(workers, 1))
	for _, input := range inputs {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return run(ctx, input)
		})
	}
	return group.Wait()
}
