package motion

import (
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Estimator searches for motion on one device. It is safe for concurrent use, and needs no closing.
//
// Its methods return as soon as the work is queued, and the methods of the returned tensors wait for the work. The
// caller keeps its frames and may release them at once, because the work retains them until it is done.
type Estimator struct {
	device *compute.Device
	// module is nil on the Go device, which runs the reference implementation instead of kernels.
	module compute.Module
}

// New compiles the kernels for a device, or loads them from the disk cache.
func New(device *interop.Device) (*Estimator, error) {
	e := &Estimator{device: (*compute.Device)(device)}
	if device.Kind() == interop.Go {
		return e, nil
	}
	module, err := e.device.Build(program)
	if err != nil {
		return nil, err
	}
	e.module = module
	return e, nil
}

// operation is the work behind one of the Estimator's methods.
type operation struct {
	outputs []output
	// kernels and reference are the two implementations. Each fills a buffer for every output, in order.
	kernels   func(*launcher, []*compute.Buffer)
	reference func(*referenceImpl, []*compute.Buffer)
}

// output describes a tensor that an operation returns.
type output struct {
	dtype interop.DType
	shape []int
}

// run queues the preparation of the batch's pictures and then the operation, and returns the operation's outputs.
func (e *Estimator) run(b *batch, op operation) ([]*interop.Tensor, error) {
	var (
		tensors []*interop.Tensor
		buffers []*compute.Buffer
	)
	for _, o := range op.outputs {
		tensor, err := (*interop.Device)(e.device).NewTensor(o.dtype, o.shape...)
		if err != nil {
			release(tensors...)
			return nil, err
		}
		tensors = append(tensors, tensor)
		buffers = append(buffers, (*compute.Array)(tensor).Buffer())
	}

	work := e.device.Begin()
	for _, picture := range b.pictures {
		planes.Use(work, picture.Frame)
	}
	// The kernels' wide loads may run a little past the padding of the last plane.
	const overread = 64
	prepared := work.Scratch(len(b.pictures)*int(b.pictureBytes) + overread)
	if e.module != nil {
		l := newLauncher(e, work, b, prepared)
		l.prepare()
		op.kernels(l, buffers)
	} else {
		work.Do(func(compute.Queue) error {
			r := &referenceImpl{batch: b, prepared: prepared.Host}
			if err := r.prepare(); err != nil {
				return err
			}
			op.reference(r, buffers)
			return nil
		})
	}
	if err := work.Submit(); err != nil {
		release(tensors...)
		return nil, err
	}
	for _, tensor := range tensors {
		(*compute.Array)(tensor).SetReady(work)
	}
	return tensors, nil
}

func release(tensors ...*interop.Tensor) {
	for _, tensor := range tensors {
		if tensor != nil {
			tensor.Release()
		}
	}
}
