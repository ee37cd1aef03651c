// Package pipeline joins typed stages with bounded channels under one errgroup.
//
// A stage owns each item that it receives: it passes the item on or releases it. An item is released by calling
// its Release method, if it has one. The first error, a cancellation, or a consumer leaving its loop stops every
// stage, and whatever is then in flight is released.
//
// Besides items, a stream carries two kinds of mark: the end of an input, and a flush. Every stage passes them on in
// order, so a stage that drops or holds items needs no code for them. See [Output.EndInput] and [Output.Flush].
//
// Joining stages starts nothing. They run during [Stream.All] or [Stream.Run].
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"
)

// Stream is the output of a stage. It feeds exactly one later stage, or one call of [Stream.All] or [Stream.Run].
type Stream[T any] struct{ edge *edge[T] }

// message is an item or, if mark is set, one copy of a mark.
type message[T any] struct {
	item T
	mark markCopy
}

func (m message[T]) isMark() bool { return m.mark.marker != nil }

func (m message[T]) release() {
	if !m.isMark() {
		release(m.item)
	}
}

// All runs the pipeline and yields its items, which the loop's body then owns. A failure or a cancellation comes
// last, with the zero item. However the loop ends, every stage has returned and every item in flight is released
// by then.
func (s Stream[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		errLeft := errors.New("the consumer left")
		err := s.Run(ctx, func(item T) error {
			if !yield(item, nil) {
				return errLeft
			}
			return nil
		}, nil)
		if err != nil && !errors.Is(err, errLeft) {
			var zero T
			yield(zero, err)
		}
	}
}

// Run runs the pipeline, and calls onItem and onInputEnd on the caller's goroutine. onItem owns its item.
// onInputEnd may be nil. An error of either stops the pipeline, and is returned.
//
// When Run returns, every stage has returned and every item in flight is released.
func (s Stream[T]) Run(ctx context.Context, onItem func(T) error, onInputEnd func(input int) error) error {
	if err := s.Build(); err != nil {
		return err
	}
	stages, links, err := claim(&s.edge.link)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	defer func() {
		cancel()
		_ = group.Wait() // its error has been returned, or comes of the consumer's leaving
		for _, link := range links {
			link.drain()
		}
	}()
	for _, stage := range stages {
		if stage.run != nil {
			group.Go(func() error { return stage.run(ctx) })
		}
	}

	c := consumer[T]{onItem: onItem, onInputEnd: onInputEnd, batched: s.edge.batched}
	err = s.each(ctx, c.take)
	if c.err != nil {
		return c.err
	}
	if failure := group.Wait(); failure != nil {
		return failure
	}
	return err
}

// consumer is the end of a running pipeline.
type consumer[T any] struct {
	onItem     func(T) error
	onInputEnd func(int) error
	batched    bool
	// busy is the time spent in onItem since the last measured flush.
	busy time.Duration
	err  error
}

func (c *consumer[T]) take(m message[T]) error {
	if !m.isMark() {
		start := time.Now()
		c.err = c.onItem(m.item)
		c.busy += time.Since(start)
		return c.err
	}
	if c.onInputEnd != nil && !m.mark.isFlush {
		c.err = c.onInputEnd(m.mark.endedInput)
	}
	if m.mark.isMeasured() {
		m.mark.noteConsumer(c.busy, c.batched)
		c.busy = 0
	}
	m.mark.retire()
	return c.err
}

// each hands use every message until the stream closes, use fails or the pipeline stops.
func (s Stream[T]) each(ctx context.Context, use func(message[T]) error) error {
	for ctx.Err() == nil {
		select {
		case m, open := <-s.edge.messages:
			if !open {
				return nil
			}
			if err := use(m); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Output is the sending end of a stream. Its methods may be called from several goroutines. They block while the
// stream is full, and fail once the pipeline has stopped.
type Output[T any] struct {
	ctx  context.Context
	edge *edge[T]
}

// Send takes ownership of the item, also when it fails.
func (o Output[T]) Send(item T) error { return o.send(message[T]{item: item}) }

// EndInput tells the later stages that an input has given its last item, so that they can drop its state. The mark
// never overtakes an item of that input. [Merge] and [Join] pass it on once, when it has come down every branch.
func (o Output[T]) EndInput(input int) error {
	return o.pass(newMark(&marker{origin: o.edge.from, endedInput: input}))
}

// Flush makes every later [Batch] pass on what it has gathered, so that no item waits for one that is yet to be sent.
//
// onPassed, if not nil, is called once the flush has reached the pipeline's end, or a [DropOldest], on every branch.
// All earlier items have then been consumed or dropped. A live source paces itself by that call.
func (o Output[T]) Flush(onPassed func(Cost)) error { return o.pass(newFlush(o.edge.from, onPassed)) }

func (o Output[T]) pass(mark markCopy) error { return o.send(message[T]{mark: mark}) }

func (o Output[T]) send(m message[T]) error {
	if !m.isMark() && isNilOwner(m.item) {
		return fmt.Errorf("pipeline: a stage gave a nil %T: to drop an item, use Filter or Process", m.item)
	}
	if o.ctx.Err() == nil {
		select {
		case o.edge.messages <- m:
			return nil
		case <-o.ctx.Done():
		}
	}
	m.release()
	return context.Cause(o.ctx)
}

// isNilOwner reports whether an item is a nil pointer that would crash the stage that releases it.
func isNilOwner(item any) bool {
	_, isOwner := item.(interface{ Release() })
	value := reflect.ValueOf(item)
	return isOwner && value.Kind() == reflect.Pointer && value.IsNil()
}

func release(item any) {
	if r, ok := item.(interface{ Release() }); ok && !isNilOwner(item) {
		r.Release()
	}
}
