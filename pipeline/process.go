package pipeline

import (
	"context"
	"time"
)

// Processor is a stage that has state, or that gives any number of items for each that it takes. One goroutine makes
// all the calls. emit is [Output.Send]. Only Item is needed.
type Processor[In, Out any] struct {
	// Item owns its item, also when it fails.
	Item func(ctx context.Context, item In, emit func(Out) error) error
	// InputEnded is called after an input's last item. What it emits goes on before the news of that end.
	InputEnded func(input int, emit func(Out) error) error
	// End is called after the last item, unless the pipeline has stopped.
	End func(emit func(Out) error) error
	// Close releases what the processor still holds. It is called last, however a pipeline that has started ends.
	Close func()
}

// Process runs a processor on a stream.
func Process[In, Out any](in Stream[In], p Processor[In, Out]) Stream[Out] {
	return addStage(0, func(ctx context.Context, out Output[Out]) error {
		if p.Close != nil {
			defer p.Close()
		}
		meter := meter{workers: 1, batched: in.edge.batched}
		emit := func(item Out) error {
			// Waiting for the next stage is not this stage's work.
			start := time.Now()
			err := out.Send(item)
			meter.busy -= time.Since(start)
			return err
		}
		err := in.each(ctx, func(m message[In]) error {
			start := time.Now()
			err := p.handle(ctx, m, emit)
			meter.busy += time.Since(start)
			if err != nil || !m.isMark() {
				return err
			}
			meter.tell(m.mark)
			return out.pass(m.mark)
		})
		if err != nil || p.End == nil {
			return err
		}
		return p.End(emit)
	}, in.link())
}

func (p Processor[In, Out]) handle(ctx context.Context, m message[In], emit func(Out) error) error {
	switch {
	case !m.isMark():
		return p.Item(ctx, m.item, emit)
	case p.InputEnded != nil && !m.mark.isFlush:
		return p.InputEnded(m.mark.endedInput, emit)
	}
	return nil
}

// Filter passes on the items for which keep returns true, and releases the others. keep borrows its item.
func Filter[T any](in Stream[T], keep func(context.Context, T) (bool, error)) Stream[T] {
	return Process(in, Processor[T, T]{Item: func(ctx context.Context, item T, emit func(T) error) error {
		kept, err := keep(ctx, item)
		if err != nil || !kept {
			release(item)
			return err
		}
		return emit(item)
	}})
}

// Discard releases every item. It ends a branch whose work is done, so that [Merge] can join branches of any types.
func Discard[T any](in Stream[T]) Stream[struct{}] {
	return Process(in, Processor[T, struct{}]{Item: func(_ context.Context, item T, _ func(struct{}) error) error {
		release(item)
		return nil
	}})
}
