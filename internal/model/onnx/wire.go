package onnx

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a protobuf message whose values still point into the mapped file, so that skipping weights copies nothing.
type message []field

type field struct {
	number protowire.Number
	kind   protowire.Type
	// value is the field's encoded value, without the length that precedes bytes.
	value []byte
}

// parse splits a message into its fields. It ends a damaged message with a field of number 0, which every protobuf
// reader refuses, so that rewriting a model cannot hide the damage from the engine.
func parse(data []byte) (m message, err error) {
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return append(m, field{}), protowire.ParseError(length)
		}
		_, _, tagLength := protowire.ConsumeTag(data)
		value := data[tagLength:length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		m = append(m, field{number, kind, value})
		data = data[length:]
	}
	return m, nil
}

func (m message) encode() (data []byte) {
	for _, f := range m {
		data = protowire.AppendTag(data, f.number, f.kind)
		if f.kind == protowire.BytesType {
			data = protowire.AppendVarint(data, uint64(len(f.value)))
		}
		data = append(data, f.value...)
	}
	return data
}

// values returns the value of each field of a number.
func (m message) values(number protowire.Number) (values [][]byte) {
	for _, f := range m {
		if f.number == number {
			values = append(values, f.value)
		}
	}
	return values
}

// children parses each field of a number as a message. Damage inside a child is left for the engine to report.
func (m message) children(number protowire.Number) (children []message) {
	for _, value := range m.values(number) {
		child, _ := parse(value)
		children = append(children, child)
	}
	return children
}

// child follows a path of field numbers into nested messages. It returns nil if a field is missing.
func (m message) child(path ...protowire.Number) message {
	for _, number := range path {
		m, _ = parse(last(m.values(number)))
	}
	return m
}

func (m message) text(number protowire.Number) string { return string(last(m.values(number))) }

// firstText returns the first value of a repeated field, or "".
func (m message) firstText(number protowire.Number) string {
	if values := m.values(number); len(values) > 0 {
		return string(values[0])
	}
	return ""
}

func (m message) texts(number protowire.Number) (texts []string) {
	for _, value := range m.values(number) {
		texts = append(texts, string(value))
	}
	return texts
}

// ints reads a repeated field of varints, packed or not.
func (m message) ints(number protowire.Number) (ints []int64) {
	data := slices.Concat(m.values(number)...)
	for {
		n, length := protowire.ConsumeVarint(data)
		if length < 0 {
			return ints
		}
		ints = append(ints, int64(n))
		data = data[length:]
	}
}

func (m message) int(number protowire.Number) int64 { return last(m.ints(number)) }

// last returns the last value, or the zero value. In protobuf, the last of several fields of one number wins.
func last[T any](values []T) (value T) {
	if len(values) > 0 {
		value = values[len(values)-1]
	}
	return value
}

// replace returns a copy of the message in which the given fields take the place of all the fields of a number.
func (m message) replace(number protowire.Number, fields ...field) message {
	return append(slices.DeleteFunc(slices.Clone(m), func(f field) bool { return f.number == number }), fields...)
}

// edit returns a copy of the message in which each child of a number has been changed.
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
