// Package pipeline joins typed stages with bounded channels under one errgroup.
//
// A stage owns each item that it receives: it passes the item on or releases it. An item is released by calling
// its Release method, if it has one. The first error, a cancellation, or a consumer leaving its loop stops every
// stage, and whatever is then in flight is released.
//
// Building a pipeline starts nothing. Stages run while [Stream.All] is ranged over.
package pipeline

import (
	"context"
	"errors"
	"iter"

	"golang.org/x/sync/errgroup"
)

// Stream is the output of a stage. It feeds exactly one later stage, or one call of [Stream.All].
type Stream[T any] struct {
	items chan T
	graph *graph
}

// graph holds the stages behind a stream. Streams that meet in [Merge] join their graphs.
type graph struct {
	stages []func(context.Context) error
	drains []func()
	joined *graph
	ran    bool
}

func (g *graph) root() *graph {
	for g.joined != nil {
		g = g.joined
	}
	return g
}

func (g *graph) join(other *graph) {
	g, other = g.root(), other.root()
	if g != other {
		g.stages, g.drains = append(g.stages, other.stages...), append(g.drains, other.drains...)
		other.joined = g
	}
}

// addStage adds a stage that writes to a new stream. The stream closes only when the stage succeeds, so that a later
// stage never mistakes a failure for the end of its input.
func addStage[T any](g *graph, buffer int, run func(ctx context.Context, out chan T) error) Stream[T] {
	g = g.root()
	out := make(chan T, buffer)
	g.stages = append(g.stages, func(ctx context.Context) error {
		if err := run(ctx, out); err != nil {
			return err
		}
		close(out)
		return nil
	})
	g.drains = append(g.drains, func() {
		for len(out) > 0 {
			release(<-out)
		}
	})
	return Stream[T]{items: out, graph: g}
}

// All runs the pipeline and yields its items, which the loop's body then owns. A failure or a cancellation comes
// last, with the zero item. However the loop ends, every stage has returned and every item in flight is released
// by then.
func (s Stream[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		g := s.graph.root()
		if g.ran {
			yield(zero, errors.New("pipeline: a stream runs only once"))
			return
		}
		g.ran = true

		ctx, cancel := context.WithCancel(ctx)
		group, ctx := errgroup.WithContext(ctx)
		defer func() {
			cancel()
			_ = group.Wait() // already yielded, or caused by the consumer leaving
			for _, drain := range g.drains {
				drain()
			}
		}()
		for _, stage := range g.stages {
			group.Go(func() error { return stage(ctx) })
		}

		left := errors.New("consumer left")
		err := each(ctx, s.items, func(item T) error {
			if !yield(item, nil) {
				return left
			}
			return nil
		})
		if errors.Is(err, left) {
			return
		}
		if failure := group.Wait(); failure != nil {
			err = failure
		}
		if err != nil {
			yield(zero, err)
		}
	}
}

func release(item any) {
	if r, ok := item.(interface{ Release() }); ok {
		r.Release()
	}
}

// send passes an item on, or releases it if the pipeline has stopped.
func send[T any](ctx context.Context, out chan<- T, item T) error {
	if ctx.Err() == nil {
		select {
		case out <- item:
			return nil
		case <-ctx.Done():
		}
	}
	release(item)
	return context.Cause(ctx)
}

// each hands use every item until the channel closes, use fails or the pipeline stops.
func each[T any](ctx context.Context, in <-chan T, use func(T) error) error {
	for ctx.Err() == nil {
		select {
		case item, open := <-in:
			if !open {
				return nil
			}
			if err := use(item); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
