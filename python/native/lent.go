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

// lent is bytes or a file object, which Python keeps alive until its call has stopped or its video is closed.
type lent struct {
	// ID is the same wherever a request names the same object.
	ID   int    `json:"id"`
	Name []byte `json:"name"`
	Size int64  `json:"size"`
	// Address is 0 for a file object.
	Address uintptr `json:"address"`
}

// lender serves the loans of one request. It has Python read a file object on the thread that waits for the call, where
// its exceptions and Ctrl-C belong.
type lender struct {
	readers map[int]io.ReaderAt
	// call is the one that Python is waiting for. asking allows one read at a time.
	call   atomic.Pointer[call]
	asking sync.Mutex
}

func newLender(c *call) *lender {
	l := &lender{readers: map[int]io.ReaderAt{}}
	l.call.Store(c)
	return l
}

func (l *lender) inputOf(loan lent) source.Input {
	switch {
	case l.readers[loan.ID] != nil:
	case loan.Address != 0:
		l.readers[loan.ID] = bytes.NewReader(unsafe.Slice((*byte)(C.pointer_to(C.uintptr_t(loan.Address))), loan.Size))
	default:
		l.readers[loan.ID] = fileObject{l, loan.ID}
	}
	return source.Input{Name: string(loan.Name), ReaderAt: l.readers[loan.ID], Size: loan.Size}
}

type fileObject struct {
	*lender
	id int
}

// answer is the bytes that a file object has given, or the text of what it has raised.
type answer struct {
	data   []byte
	raised bool
}

func (f fileObject) ReadAt(p []byte, offset int64) (int, error) {
	f.asking.Lock()
	defer f.asking.Unlock()
	c := f.call.Load()
	if c.ctx.Err() != nil || !c.emit(event{Kind: "read", Value: []int64{int64(f.id), offset, int64(len(p))}}) {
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

//export vidinfer_answer
func vidinfer_answer(handle C.uintptr_t, data *C.char, size C.size_t, raised C.int) {
	given := bytes.Clone(unsafe.Slice((*byte)(unsafe.Pointer(data)), size))
	cgo.Handle(handle).Value().(*call).answers <- answer{given, raised != 0}
}
