package main

import (
	"math/bits"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// array says where a dense array lies among the bytes of its result.
type array struct {
	DType  interop.DType `json:"dtype"`
	Shape  []int         `json:"shape"`
	Offset int           `json:"offset"`
}

// arrays gathers the arrays of one result. They cross to Python as one block of bytes, since a raw output can have
// millions of numbers.
type arrays struct {
	parts [][]byte
	size  int
}

// add keeps the data, which must not change afterwards.
func (a *arrays) add(dtype interop.DType, data []byte, shape ...int) *array {
	placed := &array{DType: dtype, Shape: append([]int{}, shape...), Offset: a.size}
	a.parts = append(a.parts, data)
	a.size += len(data)
	return placed
}

func (a *arrays) addFloats(values []float64, shape ...int) *array {
	narrowed := make([]float32, len(values))
	for i, value := range values {
		narrowed[i] = float32(value)
	}
	return a.add(interop.F32, compute.Cast[byte](narrowed), shape...)
}

func (a *arrays) addInts(values []int) *array {
	return a.add(interop.I64, compute.Cast[byte](values), len(values))
}

// share returns a host tensor that starts with the arrays' bytes. Its size is a power of two, so that results of many
// sizes reuse a few of the pool's buffers.
func (a *arrays) share() (*tensor, error) {
	host, err := deviceNamed(string(interop.Go))
	if err != nil {
		return nil, err
	}
	block, err := host.NewTensor(interop.U8, 1<<bits.Len(uint(a.size)))
	if err != nil {
		return nil, err
	}
	defer block.Release()
	rest, err := block.Map(interop.Write)
	if err != nil {
		return nil, err
	}
	for _, part := range a.parts {
		rest = rest[copy(rest, part):]
	}
	if err := block.Unmap(); err != nil {
		return nil, err
	}
	return share(block, false)
}
