// Package foreign passes tensors to and from the engines' libraries.
package foreign

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/interop"
)

// Tensor is memory of ours that a library uses where it lies.
type Tensor struct {
	// Handle is a host address, or with OnDevice a CUDA pointer or a cl_mem, or with USM too an address in that.
	Handle        uintptr
	OnDevice, USM bool
	Size          int
	DType         interop.DType
	Shape         []int
}

// Code finds the tensor's type among a library's.
func (t Tensor) Code(types map[int32]string) int32 {
	for code, name := range types {
		if name == string(t.DType) {
			return code
		}
	}
	return 0
}

// Array is a copy of what a library made.
type Array struct {
	Name  string
	DType interop.DType
	Shape []int
	Data  []byte
}

// Copy reads a dense array from a library's memory.
func Copy(dtype string, shape []int, data unsafe.Pointer) (Array, error) {
	a := Array{DType: interop.DType(dtype), Shape: slices.Clone(shape)}
	size := a.DType.ByteSize()
	if size == 0 {
		return a, errors.New("its type of element is not supported")
	}
	for _, n := range shape {
		size *= n
	}
	a.Data = slices.Clone(unsafe.Slice((*byte)(data), size))
	return a, nil
}
