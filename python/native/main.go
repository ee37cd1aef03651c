// Command native is the C library under the Python package. Only that package may use its interface.
//
// Each call runs in its own goroutine, and sends events to Python as JSON. Python waits for an event only briefly
// before it asks again, so that Ctrl-C works.
package main

// #include <stdint.h>
// #include <stdlib.h>
import "C"

import (
	"context"
	"encoding/json"
	"runtime/cgo"
	"time"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// pollTimeout is the longest that vidinfer_next keeps Python from handling signals.
const pollTimeout = 50 * time.Millisecond

// call is one request from Python, while it runs.
type call struct {
	ctx    context.Context
	cancel func()
	events chan event
	// answers carries Python's reply to an event of the kind "read".
	answers chan answer
}

// emit takes ownership of the event. It returns false if the call has been stopped.
func (c *call) emit(e event) bool {
	select {
	case c.events <- e:
		return true
	case <-c.ctx.Done():
		e.release()
		return false
	}
}

// vidinfer_start starts a call from the JSON of a request, and returns a handle for vidinfer_next and vidinfer_stop.
//
//export vidinfer_start
func vidinfer_start(text *C.char) C.uintptr_t {
	var asked request
	malformed := json.Unmarshal([]byte(C.GoString(text)), &asked)
	if done := readAtOnce(asked); done != nil {
		return C.uintptr_t(cgo.NewHandle(done))
	}
	c := newCall(1)
	go c.run(asked, malformed)
	return C.uintptr_t(cgo.NewHandle(c))
}

func newCall(bufferedEvents int) *call {
	c := &call{events: make(chan event, bufferedEvents), answers: make(chan answer, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *call) run(asked request, malformed error) {
	defer close(c.events)
	var err error = usageError{malformed}
	if malformed == nil {
		err = c.serve(asked)
	}
	if err != nil && c.ctx.Err() == nil {
		c.emit(failureOf(err))
	}
}

// vidinfer_next returns the JSON of the call's next event, or null if there is none yet. Free it with vidinfer_free.
//
//export vidinfer_next
func vidinfer_next(handle C.uintptr_t) *C.char {
	if reclaimer.isBehind() {
		time.Sleep(time.Millisecond)
		return nil
	}
	select {
	case e, open := <-cgo.Handle(handle).Value().(*call).events:
		if !open {
			e.Kind = "end"
		}
		return C.CString(string(e.encode()))
	case <-time.After(pollTimeout):
		return nil
	}
}

//export vidinfer_free
func vidinfer_free(text *C.char) { C.free(unsafe.Pointer(text)) }

// vidinfer_stop cancels a call, waits until it has ended, and frees its handle.
//
//export vidinfer_stop
func vidinfer_stop(handle C.uintptr_t) {
	c := cgo.Handle(handle).Value().(*call)
	c.cancel()
	for e := range c.events {
		e.release()
	}
	cgo.Handle(handle).Delete()
}

// vidinfer_exit closes the idle decoders. Otherwise a decoder could expire while the process is shutting CUDA down.
//
//export vidinfer_exit
func vidinfer_exit() {
	devices.mu.Lock()
	defer devices.mu.Unlock()
	for _, device := range devices.values {
		(*compute.Device)(device).CloseDecoderCache()
	}
}

func main() {}
