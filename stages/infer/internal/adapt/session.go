package adapt

import (
	"cmp"
	"runtime"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/model/foreign"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Run is a library's way to run a model. The inputs are the pictures, and then any extra inputs. It writes the outputs
// into the given tensors. If there are none, it returns copies of the outputs on the host.
type Run func(inputs []foreign.Tensor, into []foreign.Tensor) ([]modelio.Array, error)

// Session returns a session for the tensors of a device. context is the device's CUcontext or cl_context, if the
// library works in that context too. If context is 0, tensors are mapped to the host. Mapping copies nothing where
// both the device and the engine are on the CPU.
func Session(run Run, place Place, device *interop.Device, context uintptr, requests int, free func()) infer.Session {
	s := &session{run: run, context: context, requests: requests, free: free}
	if context != 0 || place.Kind == CPU && device.IsCPU() {
		return deviceSession{s}
	}
	return s
}

type session struct {
	run      Run
	context  uintptr
	requests int
	free     func()
	// extra holds the inputs that each run passes after the pictures. They are small, and stay on the host.
	extra []infer.Array
}

func (s *session) with(extra []infer.Array) *session {
	bound := *s
	bound.extra = extra
	return &bound
}

func (s *session) WithInputs(extra []infer.Array) infer.Session { return s.with(extra) }

func (s *session) Requests() int { return s.requests }
func (s *session) Close()        { s.free() }

// bindAndRun gives the tensors to the library for the length of one run.
func (s *session) bindAndRun(input *interop.Tensor, outputs []*interop.Tensor) (arrays []modelio.Array, err error) {
	b := binder{context: s.context}
	defer func() { err = cmp.Or(err, b.unmap()) }()
	boundInput, err := b.bind(input, interop.Read)
	if err != nil {
		return nil, err
	}
	inputs := []foreign.Tensor{boundInput}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for _, array := range s.extra {
		data := unsafe.SliceData(array.Data)
		pinner.Pin(data)
		inputs = append(inputs, foreign.Tensor{
			Handle: uintptr(unsafe.Pointer(data)), Size: len(array.Data), DType: array.DType, Shape: array.Shape,
		})
	}
	var into []foreign.Tensor
	for _, output := range outputs {
		bound, err := b.bind(output, interop.Write)
		if err != nil {
			return nil, err
		}
		into = append(into, bound)
	}
	return s.run(inputs, into)
}

func (s *session) Run(input *interop.Tensor) (outputs []infer.Array, err error) {
	arrays, err := s.bindAndRun(input, nil)
	for _, array := range arrays {
		outputs = append(outputs, infer.Array(array))
	}
	return outputs, err
}

// deviceSession adds the method of an [infer.DeviceSession].
type deviceSession struct{ *session }

func (s deviceSession) WithInputs(extra []infer.Array) infer.Session {
	return deviceSession{s.with(extra)}
}

func (s deviceSession) RunInto(input *interop.Tensor, outputs []*interop.Tensor) error {
	_, err := s.bindAndRun(input, outputs)
	return err
}

// binder describes tensors to a library, and remembers the tensors that it had to map to the host.
type binder struct {
	// context is the CUcontext or cl_context that the library works in, or 0.
	context uintptr
	mapped  []*interop.Tensor
}

// bind waits for the device's work on the tensor. That wait is what orders the engine's work after ours.
func (b *binder) bind(t *interop.Tensor, access interop.Access) (foreign.Tensor, error) {
	bound := foreign.Tensor{Size: t.ByteSize(), DType: t.DType(), Shape: t.Shape()}
	if b.context != 0 && t.Device().Context() == b.context {
		handle, err := t.Handle()
		if err != nil {
			return bound, err
		}
		bound.Handle = handle
		bound.OnDevice = true
		bound.USM = (*compute.Array)(t).Buffer().Pointer
		return bound, nil
	}
	bytes, err := t.Map(access)
	if err != nil {
		return bound, err
	}
	b.mapped = append(b.mapped, t)
	bound.Handle = uintptr(unsafe.Pointer(&bytes[0])) // mappings are never in Go's heap
	return bound, nil
}

func (b *binder) unmap() (err error) {
	for _, t := range b.mapped {
		err = cmp.Or(err, t.Unmap())
	}
	return err
}
