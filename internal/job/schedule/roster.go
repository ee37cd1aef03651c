package schedule

import (
	"context"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/source"
)

// Roster queues the changes to a running job's inputs. The zero value is ready, and its methods never block.
type Roster struct {
	mu sync.Mutex
	// early holds the changes from before the job has started. From then on, queues has them for each device.
	early    []change
	queues   [][]change
	isClosed bool
	// updates holds the latest update of each input that has had any, by the input's index.
	updates map[int]*Update
	// changed is nil until a job waits.
	changed chan struct{}
}

// Update has new lines, zones and classes for the inputs that have the same source.
type Update struct {
	Input source.Input
	// OnRefused may be nil.
	OnRefused func(error)
}

// change adds an input, updates inputs or, if both of those are nil, removes the inputs that have a name.
type change struct {
	add    *source.Input
	update *Update
	remove string
}

// Add starts an input, unless the roster is closed.
func (r *Roster) Add(in source.Input) {
	r.update(func() {
		if !r.isClosed {
			r.queue(change{add: &in})
		}
	})
}

// Remove stops the inputs that have the name.
func (r *Roster) Remove(name string) {
	r.update(func() { r.queue(change{remove: name}) })
}

// Update changes open inputs without stopping them.
func (r *Roster) Update(update Update) {
	r.update(func() { r.queue(change{update: &update}) })
}

// UpdateOf returns an input's latest update. It returns nil if there has been none, and for a nil roster.
func (r *Roster) UpdateOf(input int) *Update {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.updates[input]
}

func (r *Roster) setUpdate(input int, update *Update) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.updates == nil {
		r.updates = map[int]*Update{}
	}
	r.updates[input] = update
}

// queue needs the lock. Every device gets every change, so that all of them number the inputs alike.
func (r *Roster) queue(c change) {
	if r.queues == nil {
		r.early = append(r.early, c)
	}
	for i := range r.queues {
		r.queues[i] = append(r.queues[i], c)
	}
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

// take removes a device's queued changes. The channel is closed at the next change.
func (r *Roster) take(shard Shard) (changes []change, isClosed bool, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queues == nil {
		r.queues = slices.Repeat([][]change{slices.Clip(r.early)}, max(shard.Count, 1))
		r.early = nil
	}
	changes = r.queues[shard.Index]
	r.queues[shard.Index] = nil
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return changes, r.isClosed, r.changed
}

// members are the inputs of a job with a roster. One goroutine adds and removes them.
type members struct {
	*scheduler
	byIndex map[int]member
	// count and dealtFiles include the inputs of other devices.
	count, dealtFiles int
	// liveDevices holds the device of each live input by name, so that an input follows the one that it replaces.
	liveDevices map[string]int
	// leaving holds the closed channels of the inputs that have been removed and have not ended, by name.
	leaving map[string][]chan struct{}
	// ended gets the index of each input that has ended.
	ended chan int
	// lastFileStarted is closed once the latest file has its place. Files take their places in order.
	lastFileStarted chan struct{}
}

type member struct {
	name string
	stop context.CancelCauseFunc
	// closed is closed once the input has been.
	closed chan struct{}
}

// followRoster runs the job's inputs and the roster's, until there can be no more.
func (s *scheduler) followRoster(ctx context.Context) {
	m := members{
		scheduler: s, byIndex: map[int]member{}, leaving: map[string][]chan struct{}{}, ended: make(chan int),
		liveDevices: map[string]int{}, lastFileStarted: make(chan struct{}),
	}
	close(m.lastFileStarted)
	for _, in := range s.Inputs {
		m.add(ctx, in)
	}
	for {
		changes, isClosed, changed := s.Roster.take(s.Shard)
		for _, c := range changes {
			m.apply(ctx, c)
		}
		if isClosed && len(m.byIndex) == 0 {
			return
		}
		select {
		case index := <-m.ended:
			m.forget(index)
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *members) apply(ctx context.Context, c change) {
	switch {
	case c.add != nil:
		m.add(ctx, *c.add)
	case c.update != nil:
		for index, member := range m.byIndex {
			if member.name == c.update.Input.Source() {
				m.Roster.setUpdate(index, c.update)
			}
		}
	default:
		m.remove(c.remove)
	}
}

// deal returns the index of the device that reads the next input. Devices take files in turn, and live inputs in turn.
func (m *members) deal(in source.Input, isFile bool) (device int) {
	switch {
	case m.Shard.Count <= 1, isFile && in.NamesPicture(): // the order of pictures would be lost between devices
		return 0
	case isFile:
		m.dealtFiles++
		return (m.dealtFiles - 1) % m.Shard.Count
	}
	device, isKnown := m.liveDevices[in.Source()]
	if !isKnown {
		device = len(m.liveDevices) % m.Shard.Count
		m.liveDevices[in.Source()] = device
	}
	return device
}

func (m *members) add(ctx context.Context, in source.Input) {
	run := &inputRun{scheduler: m.scheduler, index: m.count, input: in}
	m.count++
	isFile := !m.parent.MayBeLive(in)
	if m.deal(in, isFile) != m.Shard.Index {
		return
	}
	inputCtx, stop := context.WithCancelCause(ctx)
	closed, leaving := make(chan struct{}), m.leaving[in.Source()]
	m.byIndex[run.index] = member{in.Source(), stop, closed}

	previousStarted, started := m.lastFileStarted, make(chan struct{})
	if isFile {
		m.lastFileStarted = started
	}
	m.running.Go(func() {
		defer stop(nil)
		// An input that replaces another waits for it, and so gets its name on the monitor, and its V4L2 device.
		for _, other := range leaving {
			<-other
		}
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
		close(closed)
		select {
		case m.ended <- run.index:
		case <-ctx.Done():
		}
	})
}

func (m *members) forget(index int) {
	ended := m.byIndex[index]
	delete(m.byIndex, index)
	// Added inputs may be reading the old slice.
	others := slices.Clone(m.leaving[ended.name])
	others = slices.DeleteFunc(others, func(closed chan struct{}) bool { return closed == ended.closed })
	m.leaving[ended.name] = others
	if len(others) == 0 {
		delete(m.leaving, ended.name)
	}
}

func (m *members) remove(name string) {
	m.parent.Removed(name)
	for _, member := range m.byIndex {
		if member.name == name {
			member.stop(ErrRemoved)
			m.leaving[name] = append(m.leaving[name], member.closed)
		}
	}
}
