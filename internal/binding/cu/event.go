package cu

import (
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	eventBlockingSync  = 1
	eventDisableTiming = 2
	// eventPoolStep is how many events are created at a time. It covers the frames that a job has in flight.
	eventPoolStep = 256
)

// eventPool keeps events for reuse. Every frame needs an event, and while a decoder is opening, creating or destroying
// an event waits milliseconds for the driver's lock.
type eventPool struct {
	mu   sync.Mutex
	idle []uintptr
}

// growEventPool adds events whose waits sleep rather than spin. The caller must hold the pool's lock, unless nothing
// else refers to the context yet.
func (c *Context) growEventPool() error {
	return c.call("cuEventCreate", func() result {
		for range eventPoolStep {
			var handle uintptr
			if status := api.EventCreate(&handle, eventBlockingSync|eventDisableTiming); status != 0 {
				return status
			}
			c.events.idle = append(c.events.idle, handle)
		}
		return 0
	})
}

func (c *Context) newEvent() (*event, error) {
	pool := &c.events
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		if err := c.growEventPool(); err != nil {
			return nil, err
		}
	}
	last := len(pool.idle) - 1
	e := &event{c, pool.idle[last]}
	pool.idle = pool.idle[:last]
	return e, nil
}

// WrapEvent wraps a caller's CUevent. Free must not be called on the result, since that would put the caller's event
// into the pool.
func (c *Context) WrapEvent(handle uintptr) compute.Event { return &event{c, handle} }

type event struct {
	context *Context
	handle  uintptr
}

func (e *event) Wait() error {
	return e.context.call("cuEventSynchronize", func() result { return api.EventSynchronize(e.handle) })
}

func (e *event) Done() bool {
	var status result
	e.context.tryCall(func() result {
		status = api.EventQuery(e.handle)
		return 0
	})
	return status != errNotReady
}

func (e *event) Handle() uintptr { return e.handle }

// Free returns the event to the pool. Recording the event again does not disturb a stream that is waiting for it,
// because cuStreamWaitEvent waits for the recording that was current when it was called.
func (e *event) Free() {
	pool := &e.context.events
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, e.handle)
}
