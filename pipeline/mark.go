package pipeline

import (
	"sync"
	"time"
)

// Cost is the time that went into the items between two calls of [Output.Flush] that have an onPassed.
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
	origin *stage
	// A mark is either a flush, which may have an onPassed, or the end of an input.
	isFlush    bool
	onPassed   func(Cost)
	endedInput int

	mu sync.Mutex
	// awaited counts the copies that onPassed still waits for.
	awaited int
	cost    Cost
}

// markCopy is a mark on one branch.
type markCopy struct {
	*marker
	// isAwaited is false after a DropOldest, beyond which no stage holds up the source.
	isAwaited bool
}

func newMark(m *marker) markCopy {
	m.awaited = 1
	return markCopy{marker: m, isAwaited: true}
}

func newFlush(origin *stage, onPassed func(Cost)) markCopy {
	return newMark(&marker{origin: origin, isFlush: true, onPassed: onPassed})
}

func (c markCopy) isMeasured() bool { return c.onPassed != nil }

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
	if !c.isAwaited || c.onPassed == nil {
		return
	}
	c.mu.Lock()
	c.awaited--
	isLast, cost := c.awaited == 0, c.cost
	c.mu.Unlock()
	if isLast {
		c.onPassed(cost)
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
