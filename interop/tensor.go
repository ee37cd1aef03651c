package interop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// The misuses of a tensor or a frame.
var (
	// ErrReleased is returned by a use after the last release. Retain has no error to return, and panics with it.
	ErrReleased = compute.ErrReleased
	// ErrMapped is returned by mapping or clearing a tensor that is mapped.
	ErrMapped = compute.ErrMapped
	// ErrNotMapped is returned by unmapping a tensor that is not mapped, and by a mapping that has ended.
	ErrNotMapped = compute.ErrNotMapped
)

const maxTensorBytes = 1 << 40

// Tensor is a dense array in a device's memory. The memory comes from the device's pool, and the last release returns
// it there.
//
// A tensor may be handed out while the device is still writing it, and its methods wait where they must. It is
// reference-counted, starts with one owner, and is safe for concurrent use.
type Tensor compute.Array

// NewTensor returns a tensor whose contents are undefined.
func (d *Device) NewTensor(dtype DType, shape ...int) (*Tensor, error) {
	size := dtype.ByteSize()
	if size == 0 {
		return nil, fmt.Errorf("unknown element type %q", dtype)
	}
	for _, n := range shape {
		if n < 1 || n > maxTensorBytes/size {
			return nil, fmt.Errorf("a tensor of shape %v is empty or too large", shape)
		}
		size *= n
	}
	array, err := d.inner().NewArray(string(dtype), slices.Clone(shape), size)
	return (*Tensor)(array), err
}

func (t *Tensor) inner() *compute.Array { return (*compute.Array)(t) }

// Device returns the device that the tensor is on.
func (t *Tensor) Device() *Device {
	device, _, _, _ := t.inner().Describe()
	return (*Device)(device)
}

// DType returns the elements' type.
func (t *Tensor) DType() DType {
	_, dtype, _, _ := t.inner().Describe()
	return DType(dtype)
}

// Shape returns the length of each axis, outermost first.
func (t *Tensor) Shape() []int {
	_, _, shape, _ := t.inner().Describe()
	return slices.Clone(shape)
}

// Strides returns the distance between neighbours along each axis, in elements.
func (t *Tensor) Strides() []int {
	shape := t.Shape()
	strides := make([]int, len(shape))
	stride := 1
	for i, length := range slices.Backward(shape) {
		strides[i] = stride
		stride *= length
	}
	return strides
}

// ByteSize returns the tensor's size in bytes.
func (t *Tensor) ByteSize() int {
	_, _, _, size := t.inner().Describe()
	return size
}

// Handle waits for the tensor's contents, and returns its CUDA pointer, cl_mem, USM pointer or host address. Keep the
// tensor until your own work on the handle has finished.
func (t *Tensor) Handle() (uintptr, error) {
	if err := t.Wait(); err != nil {
		return 0, err
	}
	buffer := t.inner().Buffer()
	if buffer == nil {
		return 0, fmt.Errorf("the tensor is %w", ErrReleased)
	}
	return buffer.Handle, nil
}

// Wait blocks until the device has finished writing the tensor.
func (t *Tensor) Wait() error {
	work, err := t.inner().Ready()
	if err != nil {
		return err
	}
	return work.Wait()
}

// Access says what the host does with a mapping.
type Access int

// The kinds of access.
const (
	// Read gives the tensor's contents. Do not write to the mapping: on some devices it is the tensor's own memory.
	Read Access = 1 << iota
	// Write without Read leaves the mapping's initial contents undefined.
	Write
	ReadWrite = Read | Write
)

// Map gives the host the tensor's bytes, until Unmap or the last release. It copies only where the host cannot
// reach the device's memory. A tensor has one mapping at a time.
func (t *Tensor) Map(access Access) ([]byte, error) {
	mapping, err := t.StartMap(access)
	if err != nil {
		return nil, err
	}
	return mapping.Bytes()
}

// StartMap is like Map, but returns without waiting. The copy to the host runs beside the device's kernels.
func (t *Tensor) StartMap(access Access) (*Mapping, error) {
	if access < Read || access > ReadWrite {
		return nil, fmt.Errorf("unknown access %d", access)
	}
	bytes, work, err := t.inner().StartMap(access&Read != 0, access&Write != 0)
	if err != nil {
		return nil, err
	}
	return &Mapping{tensor: t, bytes: bytes, work: work}, nil
}

// Unmap ends the mapping. If the mapping was writable, the device gets what the host wrote.
func (t *Tensor) Unmap() error { return t.inner().Unmap() }

// Float32s returns a copy of the elements on the host, each converted to float32.
func (t *Tensor) Float32s() ([]float32, error) {
	bytes, err := t.Map(Read)
	if err != nil {
		return nil, err
	}
	return t.DType().Float32s(bytes), t.Unmap()
}

// Clear sets every byte to zero, on the device.
func (t *Tensor) Clear() error { return t.inner().Clear() }

// Retain adds an owner, and returns the tensor. It panics if the last owner has already released the tensor, because
// the memory may belong to another tensor by then. The value of the panic is an error that wraps [ErrReleased].
func (t *Tensor) Retain() *Tensor {
	t.inner().Retain()
	return t
}

// Release removes an owner. The last release waits for the device's work on the tensor and recycles its memory.
// Releases after the last do nothing.
func (t *Tensor) Release() { t.inner().Release() }

// Mapping is a tensor's contents on their way to the host. [Tensor.StartMap] returns it.
type Mapping struct {
	tensor *Tensor
	bytes  []byte
	work   *compute.Work
}

// Ready reports whether Bytes would return at once.
func (m *Mapping) Ready() bool { return m.work.Done() }

// Bytes waits for the contents. They are valid until Unmap or the tensor's last release.
func (m *Mapping) Bytes() ([]byte, error) {
	if err := errors.Join(m.work.Wait(), m.tensor.inner().Mapped(m.bytes)); err != nil {
		return nil, err
	}
	return m.bytes, nil
}
