package admission

import (
	"time"

	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
)

// A queue rides out a burst of up to maxWaiting frames, or maxWait long. Past that it keeps only the newest frame.
const (
	maxWait    = 200 * time.Millisecond
	maxWaiting = 32
)

// Input describes a live input to the controller.
type Input struct {
	Index int
	// Limit, if not 0, is the number of frames to admit. Dropped frames do not count. OnLimit is called when it is met.
	Limit   int
	OnLimit func()
	// OnAdmit hears of each admitted frame. Like OnLimit, it is called under the controller's lock.
	OnAdmit func(interop.Stamp)
}

// Queue holds a live input's frames until the job has room. The controller's lock guards it.
type Queue struct {
	controller *Controller
	input      Input
	waiting    []waitingFrame
	// isLate is set from when the job falls behind until it next takes a frame.
	isLate   bool
	isClosed bool

	admitted, dropped int
	losses            window.Losses
}

type waitingFrame struct {
	frame *interop.Frame
	since time.Time
}

// OpenQueue starts a live input. Close or Withdraw must follow.
func (c *Controller) OpenQueue(input Input) *Queue {
	c.change(func() { c.openQueues++ })
	return &Queue{controller: c, input: input, losses: window.Losses{}}
}

// Put owns its frame, and never waits.
func (q *Queue) Put(frame *interop.Frame) {
	c := q.controller
	c.change(func() {
		if q.isAtLimit() {
			c.discarded = append(c.discarded, frame)
			return
		}
		if len(q.waiting) == 0 {
			c.turns = append(c.turns, q)
		}
		q.waiting = append(q.waiting, waitingFrame{frame, time.Now()})
		q.dropStale()
	})
}

// Close puts the input's end after its last frame.
func (q *Queue) Close() {
	c := q.controller
	c.change(func() {
		q.isClosed = true
		if len(q.waiting) == 0 {
			c.turns = append(c.turns, q)
		}
	})
}

// Withdraw removes a queue that has had no frame, without ending its input.
func (q *Queue) Withdraw() { q.controller.change(func() { q.controller.openQueues-- }) }

func (q *Queue) isAtLimit() bool { return q.input.Limit > 0 && q.admitted == q.input.Limit }

// dropStale keeps only the newest frame, if the job is not keeping up.
func (q *Queue) dropStale() {
	if len(q.waiting) < 2 {
		return
	}
	if len(q.waiting) > maxWaiting || q.controller.pacer.isSlow() || time.Since(q.waiting[0].since) > maxWait {
		q.isLate = true
	}
	if q.isLate {
		stale := len(q.waiting) - 1
		q.dropped += stale
		q.discard(stale)
	}
}

// take removes the next frame, or gives the end of a closed queue that has none.
func (q *Queue) take() entry {
	q.dropStale()
	if len(q.waiting) == 0 {
		return entry{endedInput: q.input.Index}
	}
	frame := q.waiting[0].frame
	q.waiting = q.waiting[1:]
	q.isLate = false
	q.admitted++

	stamp := frame.Stamp
	stamp.DroppedSoFar += q.dropped
	stamp = q.losses.Restore(stamp)
	q.input.OnAdmit(stamp)
	if q.isAtLimit() {
		q.input.OnLimit()
		q.discardAll()
	}
	return entry{frame: window.Restamp(frame, stamp)}
}

func (q *Queue) discardAll() { q.discard(len(q.waiting)) }

// discard removes the oldest frames.
func (q *Queue) discard(count int) {
	for _, w := range q.waiting[:count] {
		q.controller.discarded = append(q.controller.discarded, w.frame)
	}
	q.waiting = q.waiting[count:]
}
