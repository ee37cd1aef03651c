package main

// #include "dlpack.h"
import "C"

import (
	"runtime/cgo"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/vidinfer/vidinfer/interop"
)

// tensor is a tensor that Python holds. The work that fills it is complete, so a consumer's stream need not wait.
type tensor struct {
	Handle  cgo.Handle    `json:"handle"`
	Address uintptr       `json:"address"`
	Shape   []int         `json:"shape"`
	DType   interop.DType `json:"dtype"`
	// GPU is the CUDA device's number, or −1 for the host.
	GPU int `json:"gpu"`

	inner *interop.Tensor
	// bytes is the memory of a tensor on the host.
	bytes  []byte
	owners atomic.Int32
	// These flags say on which CUDA streams consumers may have queued work that uses the tensor.
	onDefaultStream, onOtherStreams atomic.Bool
}

// share gives Python its own reference to a borrowed tensor. The data is brought to the host unless staysOnCUDA is set.
func share(inner *interop.Tensor, staysOnCUDA bool) (*tensor, error) {
	if !staysOnCUDA {
		host, bytes, err := onHost(inner)
		if err != nil {
			return nil, err
		}
		return hostTensor(host, bytes), nil
	}
	address, err := inner.Handle()
	if err != nil {
		return nil, err
	}
	gpu, _ := strconv.Atoi(strings.TrimPrefix(inner.Device().Name(), "cuda:"))
	return newTensor(inner.Retain(), address, gpu), nil
}

// hostTensor takes ownership of a tensor whose memory is those bytes.
func hostTensor(inner *interop.Tensor, bytes []byte) *tensor {
	t := newTensor(inner, uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), -1)
	t.bytes = bytes
	return t
}

func newTensor(inner *interop.Tensor, address uintptr, gpu int) *tensor {
	t := &tensor{Address: address, Shape: inner.Shape(), DType: inner.DType(), GPU: gpu, inner: inner}
	t.owners.Store(1)
	t.Handle = cgo.NewHandle(t)
	return t
}

// onHost returns a host tensor that the caller owns, and its bytes. A GPU's tensor is copied out of its mapping, for
// two reasons. Keeping the mapping would keep the GPU's memory too. The mapping is also pinned, so a consumer's
// asynchronous copy could still be reading it after the tensor is released.
func onHost(inner *interop.Tensor) (*interop.Tensor, []byte, error) {
	mapped, err := inner.Map(interop.Read)
	if err != nil {
		return nil, nil, err
	}
	if inner.Device().IsCPU() {
		return inner.Retain(), mapped, nil
	}
	return newHostTensor(inner, mapped)
}

// newHostTensor returns a tensor in plain memory, and its bytes. It has the type and shape of another tensor, and a
// copy of the contents.
func newHostTensor(like *interop.Tensor, contents []byte) (*interop.Tensor, []byte, error) {
	host, err := deviceNamed(string(interop.Go))
	if err != nil {
		return nil, nil, err
	}
	plain, err := host.NewTensor(like.DType(), like.Shape()...)
	if err != nil {
		return nil, nil, err
	}
	bytes, err := plain.Map(interop.Write)
	if err != nil {
		plain.Release()
		return nil, nil, err
	}
	const bytesPerCopy = 16 << 20
	var copies sync.WaitGroup
	for at := 0; at < len(bytes); at += bytesPerCopy {
		copies.Go(func() { copy(bytes[at:min(at+bytesPerCopy, len(bytes))], contents[at:]) })
	}
	copies.Wait()
	return plain, bytes, nil
}

var typeCodes = map[interop.DType]C.uint8_t{
	interop.U8: C.DL_UINT, interop.U16: C.DL_UINT, interop.I16: C.DL_INT,
	interop.F16: C.DL_FLOAT, interop.F32: C.DL_FLOAT, interop.BF16: C.DL_BFLOAT,
}

// vidinfer_lend adds an owner to a tensor, and describes the tensor for DLPack. dlpack.h has the values of user.
//
//export vidinfer_lend
func vidinfer_lend(handle C.uintptr_t, user C.int, layout *C.Layout) {
	t := cgo.Handle(handle).Value().(*tensor)
	t.owners.Add(1)
	*layout = C.Layout{
		data: C.uintptr_t(t.Address), device_type: C.DL_CPU, axes: C.int32_t(len(t.Shape)),
		code: typeCodes[t.DType], bits: C.uint8_t(8 * t.DType.ByteSize()),
	}
	for axis, stride := range t.inner.Strides() {
		layout.shape[axis], layout.strides[axis] = C.int64_t(t.Shape[axis]), C.int64_t(stride)
	}
	if t.GPU < 0 {
		return
	}
	layout.device_type, layout.device_id = C.DL_CUDA, C.int32_t(t.GPU)
	switch user {
	case C.DEFAULT_STREAM:
		t.onDefaultStream.Store(true)
	case C.OTHER_STREAM:
		t.onOtherStreams.Store(true)
	}
}

//export vidinfer_release
func vidinfer_release(handle C.uintptr_t) { cgo.Handle(handle).Value().(*tensor).release() }

func (t *tensor) mayHaveQueuedWork() bool { return t.onDefaultStream.Load() || t.onOtherStreams.Load() }

func (t *tensor) release() {
	if t.owners.Add(-1) > 0 {
		return
	}
	t.Handle.Delete()
	if !t.mayHaveQueuedWork() {
		t.inner.Release()
		return
	}
	reclaimer.add(t)
}
