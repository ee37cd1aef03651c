package schedule

import (
	"context"
	"sync"

	"github.com/vidinfer/vidinfer/source"
)

// Roster queues the changes to a running job's inputs. The zero value is ready, and its methods never block.
type Roster struct {
	mu       sync.Mutex
	changes  []change
	isClosed bool
	// changed is nil until a job waits.
	changed chan struct{}
}

// change adds an input or, if add is nil, removes the inputs that have a name.
type change struct {
	add    *source.Input
	remove string
}

// Add starts an input, unless the roster is closed.
func (r *Roster) Add(in source.Input) {
	r.update(func() {
		if !r.isClosed {
			r.changes = append(r.changes, change{add: &in})
		}
	})
}

// Remove stops the inputs that have the name.
func (r *Roster) Remove(name string) {
	r.update(func() { r.changes = append(r.changes, change{remove: name}) })
}

// Close lets the job end with its last input.
func (r *Roster) Close() { r.update(func() { r.isClosed = true }) }

func (r *Roster) update(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// take removes the queued changes. The channel is closed at the next change.
func (r *Roster) take() (changes []change, isClosed bool, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes = r.changes
	r.changes = nil
	r.changed = make(chan struct{})
	return changes, r.isClosed, r.changed
}

// members are the inputs of a job with a roster. One goroutine adds and removes them.
type members struct {
	*scheduler
	byIndex map[int]member
	count   int
	// ended gets the index of each input that has ended.
	ended chan int
	// lastFileStarted is closed once the latest file has its place. Files take their places in order.
	lastFileStarted chan struct{}
}

type member struct {
	name string
	stop context.CancelCauseFunc
}

// followRoster runs the job's inputs and the roster's, until there can be no more.
func (s *scheduler) followRoster(ctx context.Context) {
	m := members{scheduler: s, byIndex: map[int]member{}, ended: make(chan int), lastFileStarted: make(chan struct{})}
	close(m.lastFileStarted)
	for _, in := range s.Inputs {
		m.add(ctx, in)
	}
	for {
		changes, isClosed, changed := s.Roster.take()
		for _, c := range changes {
			if c.add != nil {
				m.add(ctx, *c.add)
			} else {
				m.remove(c.remove)
			}
		}
		if isClosed && len(m.byIndex) == 0 {
			return
		}
		select {
		case index := <-m.ended:
			delete(m.byIndex, index)
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *members) add(ctx context.Context, in source.Input) {
	run := &inputRun{scheduler: m.scheduler, index: m.count, input: in}
	m.count++
	inputCtx, stop := context.WithCancelCause(ctx)
	m.byIndex[run.index] = member{in.Source(), stop}

	isFile := !m.parent.MayBeLive(in)
	previousStarted, started := m.lastFileStarted, make(chan struct{})
	if isFile {
		m.lastFileStarted = started
	}
	m.running.Go(func() {
		defer stop(nil)
		slots := m.openingSlots
		if isFile {
			slots = m.fileSlots
			<-previousStarted
		}
		// An input that is removed while it waits still runs, without a place, so that it is reported.
		if slots.Acquire(inputCtx, 1) == nil {
			run.slot = slots
		}
		if run.slot == m.fileSlots {
			run.still = m.stills.join()
		}
		close(started)
		run.run(inputCtx)
		select {
		case m.ended <- run.index:
		case <-ctx.Done():
		}
	})
}

func (m *members) remove(name string) {
	m.parent.Removed(name)
	for _, member := range m.byIndex {
		if member.name == name {
			member.stop(ErrRemoved)
		}
	}
}
