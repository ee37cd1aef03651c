package cu

import (
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	eventBlockingSync  = 1
	eventDisableTiming = 2
	// eventsAtOnce covers the frames that a job has on their way.
	eventsAtOnce = 256
)

// idleEvents are recorded again and again. While a decoder opens, making or destroying one waits for the driver's lock,
// for milliseconds, and there is one for each frame.
type idleEvents struct {
	mu      sync.Mutex
	handles []uintptr
}

// stockEvents makes some whose waits sleep rather than spin. The caller holds their lock, or the only reference.
func (c *Context) stockEvents() error {
	return c.call("cuEventCreate", func() result {
		for range eventsAtOnce {
			var handle uintptr
			if status := api.EventCreate(&handle, eventBlockingSync|eventDisableTiming); status != 0 {
				return status
			}
			c.events.handles = append(c.events.handles, handle)
		}
		return 0
	})
}

func (c *Context) newEvent() (*event, error) {
	idle := &c.events
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if len(idle.handles) == 0 {
		if err := c.stockEvents(); err != nil {
			return nil, err
		}
	}
	last := len(idle.handles) - 1
	e := &event{c, idle.handles[last]}
	idle.handles = idle.handles[:last]
	return e, nil
}

// WrapEvent uses a caller's CUevent, which is not to be freed here.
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
	e.context.free(func() result {
		status = api.EventQuery(e.handle)
		return 0
	})
	return status != errNotReady
}

func (e *event) Handle() uintptr { return e.handle }

// Free does not disturb a stream that waits for the event: that goes by the record that was there when it was told to.
func (e *event) Free() {
	idle := &e.context.events
	idle.mu.Lock()
	defer idle.mu.Unlock()
	idle.handles = append(idle.handles, e.handle)
}
