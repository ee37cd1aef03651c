package main

// #include <stdint.h>
// static void *pointer_to(uintptr_t address) { return (void *)address; }
import "C"

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vidinfer/vidinfer/source"
)

// lent describes an input that Python owns: bytes or a file object. Python keeps the object alive until the call has
// stopped, or until the video that was opened from it is closed.
type lent struct {
	// ID is the same wherever a request names the same object.
	ID   int    `json:"id"`
	Name []byte `json:"name"`
	Size int64  `json:"size"`
	// Address is 0 for a file object.
	Address uintptr `json:"address"`
}

// lender makes readers for the lent inputs of one request. A file object is read by the Python thread that waits for
// the call, so that exceptions and Ctrl-C reach the caller.
type lender struct {
	readers map[int]io.ReaderAt
	// call is the call that Python is waiting for. An open video is used by many calls in turn.
	call atomic.Pointer[call]
	// asking allows one read at a time.
	asking sync.Mutex
}

func newLender(c *call) *lender {
	l := &lender{readers: map[int]io.ReaderAt{}}
	l.call.Store(c)
	return l
}

func (l *lender) inputOf(loan lent) source.Input {
	if l.readers[loan.ID] == nil {
		l.readers[loan.ID] = l.newReader(loan)
	}
	return source.Input{Name: string(loan.Name), ReaderAt: l.readers[loan.ID], Size: loan.Size}
}

func (l *lender) newReader(loan lent) io.ReaderAt {
	if loan.Address == 0 {
		return fileObject{l, loan.ID}
	}
	first := (*byte)(C.pointer_to(C.uintptr_t(loan.Address)))
	return bytes.NewReader(unsafe.Slice(first, loan.Size))
}

// fileObject reads a Python file object, by sending an event of the kind "read" and waiting for the answer.
type fileObject struct {
	*lender
	id int
}

// answer holds the bytes that a file object returned, or the text of the exception that it raised.
type answer struct {
	data   []byte
	raised bool
}

func (f fileObject) ReadAt(p []byte, offset int64) (int, error) {
	f.asking.Lock()
	defer f.asking.Unlock()
	c := f.call.Load()
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	if !c.emit(event{Kind: "read", Value: []int64{int64(f.id), offset, int64(len(p))}}) {
		return 0, context.Cause(c.ctx)
	}
	select {
	case <-c.ctx.Done():
		return 0, context.Cause(c.ctx)
	case a := <-c.answers:
		if a.raised {
			return 0, errors.New(string(a.data))
		}
		if n := copy(p, a.data); n < len(p) {
			return n, io.EOF
		}
		return len(p), nil
	}
}

// vidinfer_answer replies to an event of the kind "read".
//
//export vidinfer_answer
func vidinfer_answer(handle C.uintptr_t, data *C.char, size C.size_t, raised C.int) {
	given := bytes.Clone(unsafe.Slice((*byte)(unsafe.Pointer(data)), size))
	cgo.Handle(handle).Value().(*call).answers <- answer{given, raised != 0}
}
