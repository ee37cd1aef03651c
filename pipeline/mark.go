package pipeline

import (
	"sync"
	"time"
)

// Mark travels down a stream among the items, and never overtakes an item. [FanOut] gives it to every branch, and
// [Merge] and [Join] pass it on once, when it has come down all of them.
type Mark struct {
	// Value, if not nil, is shown to each [Processor] and to [Stream.Run].
	Value any
	// Flush makes every [Batch] pass on what it has gathered, so that no item before the mark waits for a later item.
	Flush bool
	// OnPassed, if set, is called once the mark has reached the pipeline's end, or a [DropOldest], on every branch.
	// All items before the mark have then been consumed or dropped. A live source paces itself by that call.
	OnPassed func(Cost)
}

// Cost is the time that went into the items between two marks that have an OnPassed.
type Cost struct {
	// Stage is the busy time of the slowest stage that takes items singly, over its number of Workers. Stages that take
	// batches do not count, since a larger batch need not take them longer.
	Stage   time.Duration
	Workers int
	// Consumer is the busy time of the pipeline's consumer, and Batched says whether its items are batches.
	Consumer time.Duration
	Batched  bool
}

// marker is the state that all copies of a mark share.
type marker struct {
	Mark
	origin *stage

	mu sync.Mutex
	// awaited counts the copies that OnPassed still waits for.
	awaited int
	cost    Cost
}

// markCopy is a mark on one branch.
type markCopy struct {
	*marker
	// isAwaited is false after a DropOldest, beyond which no stage holds up the source.
	isAwaited bool
}

func newMark(mark Mark, origin *stage) markCopy {
	return markCopy{&marker{Mark: mark, origin: origin, awaited: 1}, true}
}

func (c markCopy) isMeasured() bool { return c.OnPassed != nil }

// multiply accounts for the copy's being sent down that many branches.
func (c markCopy) multiply(branches int) {
	if c.isAwaited {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.awaited += branches - 1
	}
}

// retire ends the wait for this copy.
func (c markCopy) retire() {
	if !c.isAwaited || c.OnPassed == nil {
		return
	}
	c.mu.Lock()
	c.awaited--
	isLast, cost := c.awaited == 0, c.cost
	c.mu.Unlock()
	if isLast {
		c.OnPassed(cost)
	}
}

func (c markCopy) noteConsumer(busy time.Duration, batched bool) {
	if c.isAwaited {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cost.Consumer, c.cost.Batched = busy, batched
	}
}

// meter adds up a stage's busy time, and tells the marks that pass the stage. One goroutine uses it at a time.
type meter struct {
	workers int
	batched bool
	busy    time.Duration
}

func (m *meter) tell(mark markCopy) {
	if !mark.isMeasured() {
		return
	}
	busy := m.busy / time.Duration(m.workers)
	m.busy = 0
	if m.batched || !mark.isAwaited {
		return
	}
	mark.mu.Lock()
	defer mark.mu.Unlock()
	if busy > mark.cost.Stage {
		mark.cost.Stage, mark.cost.Workers = busy, m.workers
	}
}

// markCounter finds the last copy of each mark, where branches meet.
type markCounter struct {
	inputs []*link

	mu      sync.Mutex
	arrived map[*marker]int
}

func newMarkCounter(inputs []*link) *markCounter {
	return &markCounter{inputs: inputs, arrived: map[*marker]int{}}
}

// expected is the number of inputs that bring a copy of the mark.
func (c *markCounter) expected(mark markCopy) (copies int) {
	for _, input := range c.inputs {
		if input.origins[mark.origin] {
			copies++
		}
	}
	return copies
}

// arrive reports whether this copy is the last, which goes on. It retires the earlier copies.
func (c *markCounter) arrive(mark markCopy) (isLast bool) {
	c.mu.Lock()
	c.arrived[mark.marker]++
	isLast = c.arrived[mark.marker] == c.expected(mark)
	if isLast {
		delete(c.arrived, mark.marker)
	}
	c.mu.Unlock()
	if !isLast {
		mark.retire()
	}
	return isLast
}
