package onnx

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of onnx.proto that are used.
const (
	modelGraph, modelMetadata = 7, 14

	graphNode, graphInitializer, graphInput, graphOutput, graphValueInfo = 1, 5, 11, 12, 13

	nodeInput, nodeOutput, nodeOp, nodeAttribute = 1, 2, 4, 5

	attributeName, attributeInt, attributeTensor, attributeInts, attributeKind = 1, 3, 5, 8, 20
	kindInt, kindTensor, kindInts                                              = 2, 4, 7

	tensorDims, tensorType, tensorFloats, tensorInt64s, tensorName, tensorRaw, tensorExternal = 1, 2, 4, 7, 8, 9, 13

	valueName, valueType, typeTensor, typeElement, typeShape, shapeDim, dimValue = 1, 2, 1, 1, 2, 1, 1

	entryKey, entryValue = 1, 2
)

// message is a protobuf message whose fields still lie in the file, so that weights are never copied to be skipped.
type message []field

type field struct {
	number protowire.Number
	kind   protowire.Type
	// value has no length before it.
	value []byte
}

// parse ends a damaged message with a field of number 0, which no reader takes. So rewriting cannot hide the damage.
func parse(data []byte) (m message, err error) {
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return append(m, field{}), protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(data)
		value := data[tag:length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		m, data = append(m, field{number, kind, value}), data[length:]
	}
	return m, nil
}

func (m message) encode() (data []byte) {
	for _, f := range m {
		if data = protowire.AppendTag(data, f.number, f.kind); f.kind == protowire.BytesType {
			data = protowire.AppendVarint(data, uint64(len(f.value)))
		}
		data = append(data, f.value...)
	}
	return data
}

func (m message) values(number protowire.Number) (values [][]byte) {
	for _, f := range m {
		if f.number == number {
			values = append(values, f.value)
		}
	}
	return values
}

// children leaves damage inside a message for the engine to report.
func (m message) children(number protowire.Number) (children []message) {
	for _, value := range m.values(number) {
		child, _ := parse(value)
		children = append(children, child)
	}
	return children
}

func (m message) child(path ...protowire.Number) message {
	for _, number := range path {
		m, _ = parse(last(m.values(number)))
	}
	return m
}

func (m message) text(number protowire.Number) string { return string(last(m.values(number))) }

func (m message) texts(number protowire.Number) (texts []string) {
	for _, value := range m.values(number) {
		texts = append(texts, string(value))
	}
	return texts
}

// ints reads a repeated field, packed or not.
func (m message) ints(number protowire.Number) (ints []int64) {
	for data := slices.Concat(m.values(number)...); ; {
		n, length := protowire.ConsumeVarint(data)
		if length < 0 {
			return ints
		}
		ints, data = append(ints, int64(n)), data[length:]
	}
}

func (m message) int(number protowire.Number) int64 { return last(m.ints(number)) }

func last[T any](values []T) (value T) {
	if len(values) > 0 {
		value = values[len(values)-1]
	}
	return value
}

// replace returns the message with new fields in place of all those of a number.
func (m message) replace(number protowire.Number, fields ...field) message {
	return append(slices.DeleteFunc(slices.Clone(m), func(f field) bool { return f.number == number }), fields...)
}

// edit returns the message with each child of a number changed.
func (m message) edit(number protowire.Number, change func(message) message) message {
	var fields []field
	for _, child := range m.children(number) {
		fields = append(fields, nested(number, change(child)...))
	}
	return m.replace(number, fields...)
}

func nested(number protowire.Number, fields ...field) field {
	return blob(number, message(fields).encode())
}

func blob[T string | []byte](number protowire.Number, value T) field {
	return field{number, protowire.BytesType, []byte(value)}
}

func integer(number protowire.Number, value int64) field {
	return field{number, protowire.VarintType, protowire.AppendVarint(nil, uint64(value))}
}
