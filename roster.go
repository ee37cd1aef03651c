package vidinfer

import (
	"context"
	"sync"

	"github.com/vidinfer/vidinfer/source"
)

// Roster adds inputs to a running job, and removes them. The job goes on until the roster is closed and its inputs have
// ended. The zero value is ready, and serves one job. Its methods never block, and may be called from any goroutine,
// the loop's body too.
type Roster struct {
	mu     sync.Mutex
	orders []order
	closed bool
	// changed is nil until a job waits.
	changed chan struct{}
}

// order removes the inputs that have its name, if it has no input.
type order struct {
	add  *source.Input
	name string
}

// Add starts an input, unless the roster is closed. Inputs are numbered on from the job's own.
func (r *Roster) Add(in source.Input) {
	r.change(func() {
		if !r.closed {
			r.orders = append(r.orders, order{add: &in})
		}
	})
}

// Remove ends the inputs whose results have that source, the job's own too. Frames that are on their way still come,
// and then the report, which for an unfinished file is [Skipped].
func (r *Roster) Remove(name string) {
	r.change(func() { r.orders = append(r.orders, order{name: name}) })
}

// Close says that no more will be added. It may be repeated.
func (r *Roster) Close() { r.change(func() { r.closed = true }) }

func (r *Roster) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if do(); r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

func (r *Roster) take() (orders []order, closed bool, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	orders, r.orders, r.changed = r.orders, nil, make(chan struct{})
	return orders, r.closed, r.changed
}

// follow runs the job's inputs and the roster's, until there can be no more.
func (r *Roster) follow(ctx context.Context, s *scheduler) {
	type member struct {
		name string
		stop context.CancelCauseFunc
	}
	members, ended, count := map[int]member{}, make(chan int), 0
	// lastFile is closed once the latest file has had its turn. Files take theirs in order.
	lastFile := make(chan struct{})
	close(lastFile)
	add := func(in source.Input) {
		index, before, started := count, lastFile, make(chan struct{})
		if !s.mayBeLive(in) {
			lastFile = started
		}
		own, stop := context.WithCancelCause(ctx)
		members[index], count = member{in.Source(), stop}, count+1
		s.running.Go(func() {
			defer stop(nil)
			turn := s.turnFor(in)
			if turn == s.files {
				<-before
			}
			var still *stillTurn
			if turn.Acquire(own, 1) != nil {
				turn = nil
			} else if turn == s.files {
				still = s.stills.join()
			}
			close(started)
			s.run(own, index, in, turn, still)
			select {
			case ended <- index:
			case <-ctx.Done():
			}
		})
	}
	for _, in := range s.inputs {
		add(in)
	}
	for {
		orders, closed, changed := r.take()
		for _, o := range orders {
			if o.add != nil {
				add(*o.add)
				continue
			}
			s.watch().Forget(o.name)
			for _, m := range members {
				if m.name == o.name {
					m.stop(errRemoved)
				}
			}
		}
		if closed && len(members) == 0 {
			return
		}
		select {
		case index := <-ended:
			delete(members, index)
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
