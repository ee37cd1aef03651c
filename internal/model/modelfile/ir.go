package modelfile

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/onnx"
)

// IsIR reports whether a file's name is that of a model in OpenVINO's own format, the intermediate representation.
func IsIR(file string) bool { return strings.EqualFold(path.Ext(file), ".xml") }

// irWeights returns the name of the file that holds an IR model's weights.
func irWeights(file string) string { return strings.TrimSuffix(file, path.Ext(file)) + ".bin" }

// irFile holds the parts of an IR model's XML that describe its ports and its labels.
type irFile struct {
	XMLName xml.Name  `xml:"net"`
	Layers  []irLayer `xml:"layers>layer"`
	Edges   []irEdge  `xml:"edges>edge"`
	Labels  struct {
		Value string `xml:"value,attr"`
	} `xml:"rt_info>model_info>labels"`
}

type irEdge struct {
	From     int `xml:"from-layer,attr"`
	FromPort int `xml:"from-port,attr"`
	To       int `xml:"to-layer,attr"`
	ToPort   int `xml:"to-port,attr"`
}

type irLayer struct {
	ID      int    `xml:"id,attr"`
	Name    string `xml:"name,attr"`
	Type    string `xml:"type,attr"`
	Outputs []struct {
		ID        int    `xml:"id,attr"`
		Precision string `xml:"precision,attr"`
		Names     string `xml:"names,attr"`
		Shape     []int  `xml:"dim"`
	} `xml:"output>port"`
}

// port describes one of the layer's outputs.
func (l irLayer) port(id int) onnx.Port {
	for _, output := range l.Outputs {
		if output.ID != id {
			continue
		}
		for i, length := range output.Shape {
			if length < 1 {
				output.Shape[i] = -1
			}
		}
		return onnx.Port{
			Name:  cmp.Or(chooseTensorName(output.Names), l.Name),
			Type:  strings.ToLower(strings.Replace(output.Precision, "FP", "F", 1)),
			Shape: output.Shape,
			Op:    l.Type,
		}
	}
	return onnx.Port{Name: l.Name}
}

// chooseTensorName picks the name that a person gave. A tensor in IR keeps every name that it had during conversion,
// and the names that exporters generate are numbers or paths.
func chooseTensorName(list string) string {
	names := strings.Split(list, ",")
	for _, name := range names {
		isNumber := strings.Trim(name, "0123456789") == ""
		if !isNumber && !strings.Contains(name, "/") {
			return name
		}
	}
	return names[0]
}

// portsInto returns the ports that feed a layer.
func (ir *irFile) portsInto(layer irLayer) (ports []onnx.Port) {
	for _, edge := range ir.Edges {
		if edge.To != layer.ID {
			continue
		}
		from := slices.IndexFunc(ir.Layers, func(l irLayer) bool { return l.ID == edge.From })
		if from >= 0 {
			ports = append(ports, ir.Layers[from].port(edge.FromPort))
		}
	}
	return ports
}

func parseIR(file string) (*irFile, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	ir := new(irFile)
	if err := xml.Unmarshal(data, ir); err != nil {
		return nil, fmt.Errorf("it is not an OpenVINO model, or is damaged: %w", err)
	}
	return ir, nil
}

// readIR describes an IR model as [onnx.Read] describes an ONNX model.
func readIR(file string) (onnx.Info, error) {
	ir, err := parseIR(file)
	if err != nil {
		return onnx.Info{}, err
	}
	info := onnx.Info{Metadata: map[string]string{}}
	if names := strings.Fields(ir.Labels.Value); len(names) > 0 {
		info.Metadata["labels"] = strings.Join(names, "\n")
	}
	for _, layer := range ir.Layers {
		switch layer.Type {
		case "Const":
			info.External = []string{irWeights(filepath.Base(file))}
		case "Parameter":
			info.Inputs = append(info.Inputs, layer.port(0))
			if !slices.ContainsFunc(ir.Edges, func(edge irEdge) bool { return edge.From == layer.ID }) {
				info.UnusedInputs = append(info.UnusedInputs, layer.port(0).Name)
			}
		case "Result":
			info.Outputs = append(info.Outputs, ir.portsInto(layer)...)
		}
	}
	if info.Outputs == nil {
		return info, errors.New("it has no outputs")
	}
	return info, nil
}
