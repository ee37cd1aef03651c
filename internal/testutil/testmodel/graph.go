// Package testmodel writes small ONNX models for tests. It shares no code with the product's reader.
package testmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ONNX's codes for element types.
const (
	F32 = 1
	U8  = 2
	I64 = 7
	F16 = 10
)

// Input is the name of a graph's first input.
const Input = "images"

// Graph is a model being built, in operator set 13.
type Graph struct {
	graph, metadata []byte
	values          int
}

// Attribute is an encoded attribute of an operator.
type Attribute []byte

// blob encodes a protobuf field of bytes, from parts. The field numbers in this file are those of onnx.proto.
func blob[T ~string | ~[]byte](number protowire.Number, parts ...T) []byte {
	var value []byte
	for _, part := range parts {
		value = append(value, part...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// numbers encodes a repeated protobuf field of integers.
func numbers(number protowire.Number, values ...int) (fields []byte) {
	for _, value := range values {
		fields = protowire.AppendVarint(protowire.AppendTag(fields, number, protowire.VarintType), uint64(value))
	}
	return fields
}

// Int makes an attribute that is an integer.
func Int(name string, value int) Attribute {
	return blob(5, blob(1, name), numbers(3, value), numbers(20, 2))
}

// Ints makes an attribute that is a list of integers.
func Ints(name string, values ...int) Attribute {
	return blob(5, blob(1, name), numbers(8, values...), numbers(20, 7))
}

// port encodes the ValueInfoProto of a graph's input or output.
func port(number protowire.Number, name string, dtype int, shape []int) []byte {
	var dims []byte
	for i, n := range shape {
		dim := numbers(1, n)
		if n < 0 {
			dim = blob(2, fmt.Sprint(name, i))
		}
		dims = append(dims, blob(1, dim)...)
	}
	return blob(number, blob(1, name), blob(2, blob(1, numbers(1, dtype), blob(2, dims))))
}

// New starts a graph whose input has the given type and shape. −1 stands for a dynamic axis.
func New(dtype int, shape ...int) *Graph { return new(Graph).AddInput(Input, dtype, shape...) }

// AddInput adds a further input.
func (g *Graph) AddInput(name string, dtype int, shape ...int) *Graph {
	g.graph = append(g.graph, port(11, name, dtype, shape)...)
	return g
}

func (g *Graph) name() string {
	g.values++
	return fmt.Sprint("value", g.values)
}

func (g *Graph) node(op, output string, arguments []any) string {
	node := slices.Concat(blob(4, op), blob(2, output))
	for _, argument := range arguments {
		if attribute, ok := argument.(Attribute); ok {
			node = append(node, attribute...)
		} else {
			node = append(node, blob(1, argument.(string))...)
		}
	}
	g.graph = append(g.graph, blob(1, node)...)
	return output
}

// Op adds an operator, and returns the name of its output. Each argument is an input's name or an [Attribute].
func (g *Graph) Op(op string, arguments ...any) string { return g.node(op, g.name(), arguments) }

func (g *Graph) constant(dtype int, data []byte, shape []int) string {
	name := g.name()
	g.graph = append(g.graph, blob(5, numbers(1, shape...), numbers(2, dtype), blob(8, name), blob(9, data))...)
	return name
}

// Floats adds a constant.
func (g *Graph) Floats(values []float32, shape ...int) string {
	return g.constant(F32, compute.Cast[byte](values), shape)
}

// List adds a constant list of integers.
func (g *Graph) List(values ...int) string {
	return g.constant(I64, compute.Cast[byte](values), []int{len(values)})
}

// Output makes a value an output.
func (g *Graph) Output(name, value string, dtype int, shape ...int) *Graph {
	g.node("Identity", name, []any{value})
	g.graph = append(g.graph, port(12, name, dtype, shape)...)
	return g
}

// Meta adds an entry of metadata.
func (g *Graph) Meta(key, value string) *Graph {
	g.metadata = append(g.metadata, blob(14, blob(1, key), blob(2, value))...)
	return g
}

// Bytes returns the contents of the ONNX file.
func (g *Graph) Bytes() []byte {
	return slices.Concat(numbers(1, 7), blob(8, numbers(2, 13)), blob(7, blob(2, "test"), g.graph), g.metadata)
}

// Save writes model.onnx into a new folder, and returns its path. Further arguments are pairs of a name and contents,
// for files beside the model.
func (g *Graph) Save(tb testing.TB, beside ...string) string {
	tb.Helper()
	folder := tb.TempDir()
	for file := range slices.Chunk(append(beside, "model.onnx", string(g.Bytes())), 2) {
		require.NoError(tb, os.WriteFile(filepath.Join(folder, file[0]), []byte(file[1]), 0o644))
	}
	return filepath.Join(folder, "model.onnx")
}
