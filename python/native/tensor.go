package main

// #include "dlpack.h"
import "C"

import (
	"runtime/cgo"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/cu"
	"github.com/vidinfer/vidinfer/interop"
)

// tensor is one that Python holds. It is complete, so no consumer's stream has anything to wait for.
type tensor struct {
	Handle  cgo.Handle    `json:"handle"`
	Address uintptr       `json:"address"`
	Shape   []int         `json:"shape"`
	DType   interop.DType `json:"dtype"`
	// GPU is −1 for the host.
	GPU int `json:"gpu"`

	inner  *interop.Tensor
	owners atomic.Int32
	// These say where consumers may have queued work on it.
	onDefaultStream, onOtherStreams atomic.Bool
}

// reclaiming counts the tensors that wait for their consumers' queued work.
var reclaiming atomic.Int32

// share retains a tensor. Unless it is to stay on its CUDA device, it is brought to the host.
func share(inner *interop.Tensor, staysOnCUDA bool) (t *tensor, err error) {
	t = &tensor{inner: inner, Shape: inner.Shape(), DType: inner.DType(), GPU: -1}
	if staysOnCUDA {
		t.GPU, _ = strconv.Atoi(strings.TrimPrefix(inner.Device().Name(), "cuda:"))
		t.Address, err = inner.Handle()
	} else {
		var bytes []byte
		bytes, err = inner.Map(interop.Read)
		t.Address = uintptr(unsafe.Pointer(unsafe.SliceData(bytes)))
	}
	if err != nil {
		return nil, err
	}
	inner.Retain()
	t.owners.Store(1)
	t.Handle = cgo.NewHandle(t)
	return t, nil
}

var typeCodes = map[interop.DType]C.uint8_t{
	interop.U8: C.DL_UINT, interop.U16: C.DL_UINT, interop.I16: C.DL_INT, interop.F16: C.DL_FLOAT, interop.F32: C.DL_FLOAT, interop.BF16: C.DL_BFLOAT,
}

//export vidinfer_lend
func vidinfer_lend(handle C.uintptr_t, onDefaultStream C.int, layout *C.Layout) {
	t := cgo.Handle(handle).Value().(*tensor)
	t.owners.Add(1)
	*layout = C.Layout{
		data: C.uintptr_t(t.Address), device_type: C.DL_CPU, axes: C.int32_t(len(t.Shape)), code: typeCodes[t.DType], bits: C.uint8_t(8 * t.DType.Size()),
	}
	for axis, stride := range t.inner.Strides() {
		layout.shape[axis], layout.strides[axis] = C.int64_t(t.Shape[axis]), C.int64_t(stride)
	}
	if t.GPU < 0 {
		return
	}
	layout.device_type, layout.device_id = C.DL_CUDA, C.int32_t(t.GPU)
	if onDefaultStream != 0 {
		t.onDefaultStream.Store(true)
	} else {
		t.onOtherStreams.Store(true)
	}
}

//export vidinfer_release
func vidinfer_release(handle C.uintptr_t) { cgo.Handle(handle).Value().(*tensor).release() }

func (t *tensor) release() {
	if t.owners.Add(-1) > 0 {
		return
	}
	if t.Handle.Delete(); !t.onDefaultStream.Load() && !t.onOtherStreams.Load() {
		t.inner.Release()
		return
	}
	reclaiming.Add(1)
	go func() {
		defer reclaiming.Add(-1)
		context := (*compute.Device)(t.inner.Device()).Driver().(*cu.Context)
		// Any other stream may have been destroyed by now, with its work still queued.
		wait := context.AwaitDefaultStream
		if t.onOtherStreams.Load() {
			wait = context.AwaitAll
		}
		if wait() == nil { // otherwise nobody can say when the memory is safe to reuse
			t.inner.Release()
		}
	}()
}
