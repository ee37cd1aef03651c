package main

// #include <stdint.h>
import "C"

import (
	"runtime/cgo"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// downloading lets one copy at a time map a GPU's tensor, since a tensor has only one mapping.
var downloading sync.Mutex

// vidinfer_copy copies a tensor, to the host or else on its own device. It returns the JSON of an event, which holds
// the copy or a failure. Free it with vidinfer_free.
//
//export vidinfer_copy
func vidinfer_copy(handle C.uintptr_t, toHost C.int) *C.char {
	copied, err := cgo.Handle(handle).Value().(*tensor).copy(toHost != 0)
	if err != nil {
		return C.CString(string(failureOf(err).encode()))
	}
	return C.CString(string(event{Kind: "result", Tensors: []*tensor{copied}}.encode()))
}

func (t *tensor) copy(toHost bool) (*tensor, error) {
	if t.GPU < 0 {
		return t.copyOnHost()
	}
	// A consumer may have queued work that writes to the tensor.
	if t.mayHaveQueuedWork() {
		if err := await(t.inner.Device(), t.onOtherStreams.Load()); err != nil {
			return nil, err
		}
	}
	if toHost {
		return t.download()
	}
	return t.copyOnGPU()
}

func (t *tensor) copyOnHost() (*tensor, error) {
	plain, bytes, err := newHostTensor(t.inner, t.bytes)
	if err != nil {
		return nil, err
	}
	return hostTensor(plain, bytes), nil
}

func (t *tensor) download() (*tensor, error) {
	downloading.Lock()
	defer downloading.Unlock()
	defer func() { _ = t.inner.Unmap() }() // a mapping for reading has nothing to write back
	return share(t.inner, false)
}

func (t *tensor) copyOnGPU() (*tensor, error) {
	device := t.inner.Device()
	fresh, err := device.NewTensor(t.DType, t.Shape...)
	if err != nil {
		return nil, err
	}
	defer fresh.Release()
	address, err := fresh.Handle()
	if err != nil {
		return nil, err
	}
	if err := contextOf(device).Copy(address, t.Address, fresh.ByteSize()); err != nil {
		return nil, err
	}
	return share(fresh, true)
}

func contextOf(device *interop.Device) *cu.Context {
	return (*compute.Device)(device).Driver().(*cu.Context)
}
