// Command native is the C library under the Python package. Its interface is private to that.
//
// Each call runs by itself and gives events, as JSON. Python waits for them a moment at a time, so Ctrl-C works.
package main

// #include <stdint.h>
// #include <stdlib.h>
import "C"

import (
	"context"
	"encoding/json"
	"errors"
	"runtime/cgo"
	"time"
	"unsafe"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop/discover"
)

const patience = 50 * time.Millisecond

// event has a kind, and that kind's fields.
type event struct {
	Kind    string `json:"kind"`
	Message string `json:"message,omitempty"`
	// Names are bytes, since a file's need not be text.
	Source  []byte    `json:"source,omitempty"`
	Tensors []*tensor `json:"tensors,omitempty"`
	Value   any       `json:"value,omitempty"`
	// Video is one that has just been opened.
	Video int64 `json:"video,omitempty"`
}

func (e event) release() {
	for _, t := range e.Tensors {
		t.release()
	}
	closeVideo(e.Video)
}

// wrongCall is an error in the asking.
type wrongCall struct{ error }

func failureOf(err error) event {
	e := event{Kind: "failure", Message: redact.Text(err.Error())}
	if input, ok := errors.AsType[*vidinfer.InputError](err); ok {
		e.Kind, e.Source = "input failure", []byte(input.Source)
	} else if _, ok := errors.AsType[wrongCall](err); ok || errors.Is(err, discover.ErrName) {
		e.Kind = "wrong call"
	}
	return e
}

type call struct {
	ctx    context.Context
	cancel func()
	events chan event
	// answers has Python's to an event "read".
	answers chan answer
}

// emit owns its event, and reports whether more are wanted.
func (c *call) emit(e event) bool {
	select {
	case c.events <- e:
		return true
	case <-c.ctx.Done():
		e.release()
		return false
	}
}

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

func newCall(events int) *call {
	c := &call{events: make(chan event, events), answers: make(chan answer, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *call) run(asked request, malformed error) {
	defer close(c.events)
	var err error = wrongCall{malformed}
	if malformed == nil {
		err = c.serve(asked)
	}
	if err != nil && c.ctx.Err() == nil {
		c.emit(failureOf(err))
	}
}

// vidinfer_next returns text for vidinfer_free, or null if nothing has happened yet.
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
		text, err := json.Marshal(e)
		if err != nil {
			e.release()
			text, _ = json.Marshal(failureOf(err))
		}
		return C.CString(string(text))
	case <-time.After(patience):
		return nil
	}
}

//export vidinfer_free
func vidinfer_free(text *C.char) { C.free(unsafe.Pointer(text)) }

// vidinfer_stop waits until nothing is left running.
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

// vidinfer_exit closes idle decoders, lest one expire while the process is taking CUDA down.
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
