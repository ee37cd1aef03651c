package infer

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/onnx"
)

// irFile is what is read of OpenVINO's own format.
type irFile struct {
	XMLName xml.Name  `xml:"net"`
	Layers  []irLayer `xml:"layers>layer"`
	Edges   []struct {
		From     int `xml:"from-layer,attr"`
		FromPort int `xml:"from-port,attr"`
		To       int `xml:"to-layer,attr"`
	} `xml:"edges>edge"`
	Labels struct {
		Value string `xml:"value,attr"`
	} `xml:"rt_info>model_info>labels"`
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

func (l irLayer) port(id int) onnx.Port {
	for _, p := range l.Outputs {
		if p.ID == id {
			// A tensor has all the names that it had on its way here. An exporter's own are numbers and paths.
			names := strings.Split(p.Names, ",")
			chosen := slices.IndexFunc(names, func(name string) bool { return strings.Trim(name, "0123456789") != "" && !strings.Contains(name, "/") })
			for i, length := range p.Shape {
				if length < 1 {
					p.Shape[i] = -1
				}
			}
			return onnx.Port{Name: cmp.Or(names[max(chosen, 0)], l.Name), Type: strings.ToLower(strings.Replace(p.Precision, "FP", "F", 1)), Shape: p.Shape, Op: l.Type}
		}
	}
	return onnx.Port{Name: l.Name}
}

func readIR(path string) (onnx.Info, error) {
	var ir irFile
	data, err := os.ReadFile(path)
	if err != nil {
		return onnx.Info{}, err
	}
	if err := xml.Unmarshal(data, &ir); err != nil {
		return onnx.Info{}, fmt.Errorf("it is not an OpenVINO model, or is damaged: %w", err)
	}
	info := onnx.Info{Metadata: map[string]string{}}
	if names := strings.Fields(ir.Labels.Value); len(names) > 0 {
		info.Metadata["labels"] = strings.Join(names, "\n")
	}
	for _, layer := range ir.Layers {
		switch layer.Type {
		case "Const":
			info.External = []string{weightsOf(filepath.Base(path))}
		case "Parameter":
			info.Inputs = append(info.Inputs, layer.port(0))
		case "Result":
			for _, edge := range ir.Edges {
				if edge.To != layer.ID {
					continue
				}
				if from := slices.IndexFunc(ir.Layers, func(l irLayer) bool { return l.ID == edge.From }); from >= 0 {
					info.Outputs = append(info.Outputs, ir.Layers[from].port(edge.FromPort))
				}
			}
		}
	}
	if info.Outputs == nil {
		return info, errors.New("it has no outputs")
	}
	return info, nil
}
