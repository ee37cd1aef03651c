package onnx

import "google.golang.org/protobuf/encoding/protowire"

// proto is a type of message in onnx.proto.
type proto int

const (
	modelProto proto = iota
	functionProto
	graphProto
	nodeProto
	attributeProto
	sparseTensorProto
	tensorProto
)

// branch is a field that holds messages of another type.
type branch struct {
	number protowire.Number
	holds  proto
}

// branches lists, for each type of message, every field that can lead to a node or a tensor.
var branches = map[proto][]branch{
	modelProto:    {{modelGraph, graphProto}, {modelFunction, functionProto}},
	functionProto: {{functionNode, nodeProto}, {functionDefault, attributeProto}},
	graphProto:    {{graphInitializer, tensorProto}, {graphSparseInitializer, sparseTensorProto}, {graphNode, nodeProto}},
	nodeProto:     {{nodeAttribute, attributeProto}},
	attributeProto: {
		{attributeTensor, tensorProto},
		{attributeTensors, tensorProto},
		{attributeSparseTensor, sparseTensorProto},
		{attributeSparseTensors, sparseTensorProto},
		{attributeGraph, graphProto},
		{attributeGraphs, graphProto},
	},
	sparseTensorProto: {{sparseValues, tensorProto}, {sparseIndices, tensorProto}},
}

// maxDepth is protobuf's own limit on nested messages. An engine refuses a file that goes deeper.
const maxDepth = 100

// visit calls see with each message of the wanted type inside root, in subgraphs and functions too.
func visit(root message, rootType, wanted proto, see func(message)) {
	var descend func(m message, t proto, depth int)
	descend = func(m message, t proto, depth int) {
		if t == wanted {
			see(m)
		}
		if depth == maxDepth {
			return
		}
		for _, b := range branches[t] {
			for _, child := range m.children(b.number) {
				descend(child, b.holds, depth+1)
			}
		}
	}
	descend(root, rootType, 0)
}

// editAll returns a copy of root in which each message that [visit] would see has been changed.
func editAll(root message, rootType, wanted proto, change func(message) message) message {
	var descend func(m message, t proto, depth int) message
	descend = func(m message, t proto, depth int) message {
		if t == wanted {
			m = change(m)
		}
		if depth == maxDepth {
			return m
		}
		for _, b := range branches[t] {
			m = m.edit(b.number, func(child message) message { return descend(child, b.holds, depth+1) })
		}
		return m
	}
	return descend(root, rootType, 0)
}
