package onnx

import "github.com/vidinfer/vidinfer/interop"

// These are the field numbers of onnx.proto that this package uses, grouped by message.
const (
	// ModelProto
	modelGraph    = 7
	modelMetadata = 14
	modelFunction = 25

	// FunctionProto
	functionNode    = 7
	functionDefault = 11

	// GraphProto
	graphNode              = 1
	graphInitializer       = 5
	graphInput             = 11
	graphOutput            = 12
	graphValueInfo         = 13
	graphSparseInitializer = 15

	// NodeProto
	nodeInput     = 1
	nodeOutput    = 2
	nodeOp        = 4
	nodeAttribute = 5

	// AttributeProto
	attributeName          = 1
	attributeInt           = 3
	attributeTensor        = 5
	attributeGraph         = 6
	attributeInts          = 8
	attributeTensors       = 10
	attributeGraphs        = 11
	attributeKind          = 20
	attributeSparseTensor  = 22
	attributeSparseTensors = 23

	// TensorProto
	tensorDims     = 1
	tensorType     = 2
	tensorFloats   = 4
	tensorInt32s   = 5
	tensorInt64s   = 7
	tensorName     = 8
	tensorRaw      = 9
	tensorExternal = 13
	tensorLocation = 14

	// SparseTensorProto
	sparseValues  = 1
	sparseIndices = 2

	// ValueInfoProto, and the messages inside it that lead to an element type and a shape
	valueName   = 1
	valueType   = 2
	typeTensor  = 1
	typeElement = 1
	typeShape   = 2
	shapeDim    = 1
	dimValue    = 1

	// StringStringEntryProto
	entryKey   = 1
	entryValue = 2
)

// These are values of AttributeProto.AttributeType.
const (
	kindInt    = 2
	kindTensor = 4
	kindInts   = 7
)

// These are values of TensorProto.DataType. ONNX Runtime has the same codes for element types.
const (
	codeF32 = 1
	codeU8  = 2
	codeI8  = 3
	codeI32 = 6
	codeI64 = 7
	codeF16 = 10
)

// Types maps the codes of element types to the names that package interop uses.
var Types = map[int32]string{
	codeF32: "f32", codeU8: "u8", codeI8: "i8", 4: "u16", 5: "i16", codeI32: "i32", codeI64: "i64",
	9: "bool", codeF16: "f16", 11: "f64", 12: "u32", 13: "u64", 16: "bf16",
}

// typeOf returns the type of a tensor's elements, or "" for a type that [Types] lacks.
func typeOf(tensor message) interop.DType { return interop.DType(Types[int32(tensor.int(tensorType))]) }
