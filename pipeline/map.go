package pipeline

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxWaitingMarks bounds the marks that wait in a Map behind an item that is being transformed.
const maxWaitingMarks = 64

// Map transforms items, up to workers at once, and keeps their order. transform owns its item, also when it fails.
func Map[In, Out any](in Stream[In], workers int, transform func(context.Context, In) (Out, error)) Stream[Out] {
	workers = max(workers, 1)
	return addStage(0, func(ctx context.Context, out Output[Out]) error {
		group, ctx := errgroup.WithContext(ctx)
		m := mapper[In, Out]{
			transform: transform,
			out:       Output[Out]{ctx, out.edge},
			group:     group,
			meter:     meter{workers: workers, batched: in.edge.batched},
			itemSlots: make(chan struct{}, workers),
			markSlots: make(chan struct{}, maxWaitingMarks),
			lastSent:  make(chan struct{}),
		}
		close(m.lastSent)
		group.Go(func() error { return in.each(ctx, m.start) })
		return group.Wait()
	}, in.link())
}

type mapper[In, Out any] struct {
	transform func(context.Context, In) (Out, error)
	out       Output[Out]
	group     *errgroup.Group
	// meter belongs to the goroutine whose turn it is to send.
	meter meter
	// The slots hold a token for each message that has been started and not yet sent.
	itemSlots, markSlots chan struct{}
	// lastSent is closed once the message that was started last has been sent.
	lastSent chan struct{}
}

// start gives a message a goroutine, which sends it after the message before.
func (m *mapper[In, Out]) start(in message[In]) error {
	ctx, slots := m.out.ctx, m.itemSlots
	if in.isMark() {
		slots = m.markSlots
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		in.release()
		return context.Cause(ctx)
	}
	previousSent, sent := m.lastSent, make(chan struct{})
	m.lastSent = sent
	m.group.Go(func() error {
		if err := m.finish(in, previousSent); err != nil {
			return err
		}
		close(sent)
		<-slots
		return nil
	})
	return nil
}

func (m *mapper[In, Out]) finish(in message[In], previousSent <-chan struct{}) (err error) {
	ctx, result, start := m.out.ctx, message[Out]{mark: in.mark}, time.Now()
	if !in.isMark() {
		result.item, err = m.transform(ctx, in.item)
		if err != nil {
			return err
		}
	}
	busy := time.Since(start)
	select {
	case <-previousSent:
	case <-ctx.Done():
		result.release()
		return context.Cause(ctx)
	}
	if in.isMark() {
		m.meter.tell(in.mark)
	} else {
		m.meter.busy += busy
	}
	return m.out.send(result)
}
