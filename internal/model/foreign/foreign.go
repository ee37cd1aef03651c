// Package foreign passes tensors to and from the engines' libraries.
package foreign

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
)

// Tensor describes our own memory to a library, which reads or writes that memory in place.
type Tensor struct {
	// Handle is a host address. With OnDevice it is a CUDA pointer or a cl_mem. With USM too, it is an address in
	// OpenCL's unified shared memory.
	Handle        uintptr
	OnDevice, USM bool
	// Size counts bytes.
	Size  int
	DType interop.DType
	Shape []int
}

// TypeCode returns a library's code for the tensor's type, or 0 if the library's table of types lacks that type.
func (t Tensor) TypeCode(types map[int32]string) int32 {
	for code, name := range types {
		if name == string(t.DType) {
			return code
		}
	}
	return 0
}

// Copy copies a dense array out of a library's memory.
func Copy(dtype string, shape []int, data unsafe.Pointer) (modelio.Array, error) {
	a := modelio.Array{DType: interop.DType(dtype), Shape: slices.Clone(shape)}
	if a.DType.ByteSize() == 0 {
		return a, errors.New("its type of element is not supported")
	}
	size := modelio.Elements(shape) * a.DType.ByteSize()
	a.Data = slices.Clone(unsafe.Slice((*byte)(data), size))
	return a, nil
}
