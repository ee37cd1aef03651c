// Package onnx reads what an ONNX file says of itself, and rewrites its batch and precision.
package onnx

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The codes of element types. ONNX Runtime's are the same.
const (
	codeF32, codeI64, codeF16 = 1, 7, 10
)

// Types names the element types as package interop does.
var Types = map[int32]string{
	codeF32: "f32", 2: "u8", 3: "i8", 4: "u16", 5: "i16", 6: "i32", codeI64: "i64", 9: "bool", codeF16: "f16", 11: "f64", 12: "u32", 13: "u64", 16: "bf16",
}

// Info is a model's outside.
type Info struct {
	Inputs, Outputs []Port
	Metadata        map[string]string
	// External names the files that hold weights, relative to the model's.
	External []string
}

// Port is an input or an output.
type Port struct {
	Name string
	// Type is empty for what is not a tensor of numbers.
	Type string
	// Shape has −1 for a free axis.
	Shape []int
	// Op made the values of an output, which may have been reshaped since.
	Op string
}

// read maps a file for as long as use runs.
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
	model, err := parse(data)
	switch graph, graphErr := parse(last(model.values(modelGraph))); {
	case strings.HasPrefix(string(data[:min(len(data), 64)]), "version https://git-lfs"):
		return errors.New("it is a Git LFS pointer, not the model: run `git lfs pull`")
	case err != nil || graphErr != nil || graph.values(graphOutput) == nil:
		return errors.New("it is not an ONNX model, or is cut short or damaged")
	default:
		return use(model, graph)
	}
}

// Read describes a model without reading its weights.
func Read(path string) (info Info, err error) {
	err = read(path, func(model, graph message) error {
		info = Info{Inputs: ports(inputs(graph)), Outputs: ports(graph.children(graphOutput)), Metadata: entries(model.children(modelMetadata))}
		makers := makersOf(graph.children(graphNode))
		for i, output := range info.Outputs {
			info.Outputs[i].Op = lastOp(makers, output.Name)
		}
		for _, weights := range graph.children(graphInitializer) {
			if file := entries(weights.children(tensorExternal))["location"]; file != "" && !slices.Contains(info.External, file) {
				info.External = append(info.External, file)
			}
		}
		return nil
	})
	return info, err
}

// inputs leaves out the weights, which old files list as inputs too.
func inputs(graph message) []message {
	weights := map[string]bool{}
	for _, tensor := range graph.children(graphInitializer) {
		weights[tensor.text(tensorName)] = true
	}
	return slices.DeleteFunc(graph.children(graphInput), func(value message) bool { return weights[value.text(valueName)] })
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

// makersOf finds nodes by their last output.
func makersOf(nodes []message) map[string]message {
	makers := map[string]message{}
	for _, node := range nodes {
		makers[node.text(nodeOutput)] = node
	}
	return makers
}

func lastOp(makers map[string]message, value string) (op string) {
	for range len(makers) { // a damaged graph may have a cycle
		op = makers[value].text(nodeOp)
		from := makers[value].texts(nodeInput)
		if len(from) == 0 || !slices.Contains([]string{"Reshape", "Flatten", "Squeeze", "Cast", "Identity", "Clip"}, op) {
			break
		}
		value = from[0]
	}
	return op
}
