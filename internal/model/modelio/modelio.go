// Package modelio describes a model's inputs and outputs, and holds outputs on the host.
package modelio

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Port is an input or an output of a model.
type Port struct {
	Name  string
	DType interop.DType
	// Shape has −1 for an axis that the model leaves open.
	Shape []int
}

// String returns text such as "images f32 [?,3,640,640]".
func (p Port) String() string {
	shape := strings.NewReplacer(" ", ",", "-1", "?").Replace(fmt.Sprint(p.Shape))
	words := strings.Fields(fmt.Sprint(p.Name, " ", p.DType, " ", shape)) // the name and the type may be empty
	return strings.Join(words, " ")
}

// Find returns the index of the port that has a name, or −1.
func Find(ports []Port, name string) int {
	return slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
}

// Describe lists ports for a message, and cuts a long list short.
func Describe(ports []Port) string {
	const maxListed = 12
	var texts []string
	for _, port := range ports[:min(len(ports), maxListed)] {
		texts = append(texts, port.String())
	}
	if len(ports) > maxListed {
		texts = append(texts, fmt.Sprint("and ", len(ports)-maxListed, " more"))
	}
	return strings.Join(texts, ", ")
}

// Elements returns the number of elements in an array of a shape.
func Elements(shape []int) int {
	product := 1
	for _, length := range shape {
		product *= length
	}
	return product
}

// Array is a model's output, on the host.
type Array struct {
	Name  string
	DType interop.DType
	Shape []int
	// Data is dense and little-endian.
	Data []byte
}

// Port returns the array's name, type and shape.
func (a Array) Port() Port { return Port{a.Name, a.DType, a.Shape} }

// PortsOf returns the port of each array.
func PortsOf(arrays []Array) []Port {
	ports := make([]Port, len(arrays))
	for i, array := range arrays {
		ports[i] = array.Port()
	}
	return ports
}

// Floats returns the elements as float32. For an f32 array the result shares the array's memory.
func (a Array) Floats() []float32 {
	if a.DType == interop.F32 {
		return compute.Cast[float32](a.Data)
	}
	return a.DType.Float32s(a.Data)
}

// HasRows reports whether the array's first axis has the given length, as a batch axis would.
func (a Array) HasRows(rows int) bool { return len(a.Shape) > 0 && a.Shape[0] == rows }

// Row returns one picture's part of a batch's output. The result shares the array's memory.
func (a Array) Row(i int) Array {
	size := len(a.Data) / a.Shape[0]
	return Array{a.Name, a.DType, a.Shape[1:], a.Data[i*size:][:size:size]}
}

// Validate returns an error unless the data's length agrees with the type and the shape.
func (a Array) Validate() error {
	elementSize := a.DType.ByteSize()
	if elementSize == 0 || len(a.Data) != Elements(a.Shape)*elementSize {
		return fmt.Errorf("output %s has %d bytes", a.Port(), len(a.Data))
	}
	return nil
}
