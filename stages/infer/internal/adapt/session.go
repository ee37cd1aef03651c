package adapt

import (
	"cmp"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/model/foreign"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Run is a library's way to run a model: into the given memory, or without any to the host.
type Run func(input foreign.Tensor, into []foreign.Tensor) ([]foreign.Array, error)

// Session makes one for a device's tensors. context is the device's CUcontext or cl_context if the library works in it
// too. If it is 0, tensors are mapped to the host, which copies nothing where both are on the CPU.
func Session(run Run, place Place, device *interop.Device, context uintptr, requests int, free func()) infer.Session {
	s := &session{run, context, requests, free}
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
}

func (s *session) Requests() int { return s.requests }
func (s *session) Close()        { s.free() }

// bindAndRun waits for the input's event, which is what orders the engine's work after ours.
func (s *session) bindAndRun(input *interop.Tensor, outputs []*interop.Tensor) (arrays []foreign.Array, err error) {
	var (
		into   []foreign.Tensor
		mapped []*interop.Tensor
	)
	bind := func(t *interop.Tensor, access interop.Access) foreign.Tensor {
		bound := foreign.Tensor{OnDevice: s.context != 0 && t.Device().Context() == s.context, Size: t.ByteSize(), DType: t.DType(), Shape: t.Shape()}
		if err == nil && bound.OnDevice {
			bound.Handle, err = t.Handle()
			bound.USM = err == nil && (*compute.Array)(t).Buffer().Pointer
		} else if err == nil {
			var bytes []byte
			if bytes, err = t.Map(access); err == nil {
				bound.Handle, mapped = uintptr(unsafe.Pointer(&bytes[0])), append(mapped, t) // mappings are never in Go's heap
			}
		}
		return bound
	}
	bound := bind(input, interop.Read)
	for _, output := range outputs {
		into = append(into, bind(output, interop.Write))
	}
	if err == nil {
		arrays, err = s.run(bound, into)
	}
	for _, t := range mapped {
		err = cmp.Or(err, t.Unmap())
	}
	return arrays, err
}

func (s *session) Run(input *interop.Tensor) (outputs []infer.Array, err error) {
	arrays, err := s.bindAndRun(input, nil)
	for _, array := range arrays {
		outputs = append(outputs, infer.Array(array))
	}
	return outputs, err
}

type deviceSession struct{ *session }

func (s deviceSession) RunInto(input *interop.Tensor, outputs []*interop.Tensor) error {
	_, err := s.bindAndRun(input, outputs)
	return err
}
