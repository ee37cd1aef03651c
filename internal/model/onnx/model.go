// Package onnx reads what an ONNX file says of itself, and rewrites the model's batch size, precision, focus layer
// and quantisation. It works on the protobuf wire format, and knows only the fields that it needs.
package onnx

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Info is what a model shows to its caller: its ports, its metadata, and the other files that it needs.
type Info struct {
	Inputs, Outputs []Port
	Metadata        map[string]string
	// External names the files that hold the data of any tensor, relative to the model's folder.
	External []string
	// UnusedInputs names the inputs that no operator reads.
	UnusedInputs []string
}

// Port is an input or an output.
type Port struct {
	Name string
	// Type is empty for a port that is not a tensor of numbers.
	Type string
	// Shape has −1 for an axis that the model leaves open.
	Shape []int
	// Op is the operator that computed an output's values. Later operators may have reshaped, cast or clipped them.
	Op string
}

// read parses a model's file. The messages point into a mapping of the file, and are valid only while use runs.
func read(path string, use func(model, graph message) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	if stat.Size() == 0 {
		return errors.New("the file is empty")
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(stat.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(data) }()
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return errors.New("it is a Git LFS pointer, not the model: run `git lfs pull`")
	}
	model, modelErr := parse(data)
	graph, graphErr := parse(last(model.values(modelGraph)))
	if modelErr != nil || graphErr != nil || graph.values(graphOutput) == nil {
		return errors.New("it is not an ONNX model, or is cut short or damaged")
	}
	return use(model, graph)
}

// Read describes a model without reading its weights.
func Read(path string) (info Info, err error) {
	err = read(path, func(model, graph message) error {
		info.Inputs = ports(inputs(graph))
		info.Outputs = ports(graph.children(graphOutput))
		info.Metadata = entries(model.children(modelMetadata))
		producers := producersOf(graph.children(graphNode))
		for i, output := range info.Outputs {
			info.Outputs[i].Op = lastOp(producers, output.Name)
		}
		info.External = externalFiles(model)
		info.UnusedInputs = unusedInputs(graph)
		return nil
	})
	return info, err
}

// inputs returns a graph's real inputs. Old files list the weights as inputs too.
func inputs(graph message) []message {
	weights := map[string]bool{}
	for _, tensor := range graph.children(graphInitializer) {
		weights[tensor.text(tensorName)] = true
	}
	for _, sparse := range graph.children(graphSparseInitializer) {
		weights[sparse.child(sparseValues).text(tensorName)] = true
	}
	isWeights := func(value message) bool { return weights[value.text(valueName)] }
	return slices.DeleteFunc(graph.children(graphInput), isWeights)
}

func unusedInputs(graph message) (unused []string) {
	isRead := map[string]bool{}
	visit(graph, graphProto, nodeProto, func(node message) {
		for _, name := range node.texts(nodeInput) {
			isRead[name] = true
		}
	})
	for _, input := range inputs(graph) {
		if name := input.text(valueName); !isRead[name] {
			unused = append(unused, name)
		}
	}
	return unused
}

func ports(values []message) (ports []Port) {
	for _, value := range values {
		tensor := value.child(valueType, typeTensor)
		port := Port{Name: value.text(valueName), Type: Types[int32(tensor.int(typeElement))]}
		for _, dim := range tensor.child(typeShape).children(shapeDim) {
			length := int(dim.int(dimValue))
			if length < 1 {
				length = -1
			}
			port.Shape = append(port.Shape, length)
		}
		ports = append(ports, port)
	}
	return ports
}

func entries(pairs []message) map[string]string {
	all := map[string]string{}
	for _, pair := range pairs {
		all[pair.text(entryKey)] = pair.text(entryValue)
	}
	return all
}

// producersOf maps the name of each node's last output to the node.
func producersOf(nodes []message) map[string]message {
	producers := map[string]message{}
	for _, node := range nodes {
		producers[node.text(nodeOutput)] = node
	}
	return producers
}

// passThroughOps are the operators that leave the meaning of a value as it is.
var passThroughOps = []string{"Reshape", "Flatten", "Squeeze", "Cast", "Identity", "Clip"}

// lastOp returns the operator that computed a value, looking back through passThroughOps.
func lastOp(producers map[string]message, value string) (op string) {
	for range len(producers) { // a damaged graph may have a cycle
		op = producers[value].text(nodeOp)
		from := producers[value].texts(nodeInput)
		if len(from) == 0 || !slices.Contains(passThroughOps, op) {
			break
		}
		value = from[0]
	}
	return op
}
