package infer

import (
	"context"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/model/hub"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
)

// Model is what a model's files say of it. No engine is needed to read a Model.
type Model struct {
	// Name is the name that was given to [Open], and Path is the .onnx or .xml file.
	Name, Path string
	// Input takes the pictures.
	Input Port
	// ExtraInputs are the other inputs, such as orig_target_sizes and pixel_mask. A [Runner] makes their values.
	ExtraInputs []Port
	Outputs     []Port
	// Labels is nil where the files name no classes.
	Labels []string
	// Files lists every file that the model is read from: Path, the weights and the configs.
	Files []string

	// opened also holds the metadata and the preprocessing, which are not public.
	opened modelfile.Model
}

// Port is an input or an output of a model.
type Port struct {
	Name  string
	DType interop.DType
	// Shape has −1 for an axis that the model leaves open.
	Shape []int
}

// String returns text such as "images f32 [?,3,640,640]".
func (p Port) String() string { return modelio.Port(p).String() }

// Progress is told how many bytes of a file have been downloaded. The total is −1 if it is unknown.
type Progress func(file string, done, total int64)

// Open reads an ONNX file, an OpenVINO .xml, a folder that holds either, or hf:OWNER/REPO[/FILE]. A model on the
// Hugging Face Hub is downloaded once, into the user's cache. progress may be nil.
func Open(ctx context.Context, name string, progress Progress) (*Model, error) {
	opened, err := modelfile.Open(ctx, name, hub.Progress(progress))
	if err != nil {
		return nil, modelError(name, err)
	}
	return &Model{
		Name: name, Path: opened.Path, Input: Port(opened.Input), Labels: opened.Labels, Files: opened.Files,
		ExtraInputs: publicPorts(opened.ExtraInputs), Outputs: publicPorts(opened.Outputs),
		opened: *opened,
	}, nil
}

// ReadLabels reads the names of classes. A .json or .yaml file holds a list or a map from index to name, at its top
// or under "names" or "id2label". Any other file has one name on each line.
func ReadLabels(path string) ([]string, error) { return modelfile.ReadLabels(path) }

// IsONNX is false for OpenVINO's own format.
func (m *Model) IsONNX() bool { return !modelfile.IsIR(m.Path) }

// description returns what the model's files say, with any changes that the caller has made to the public fields.
func (m *Model) description() *modelfile.Model {
	described := m.opened
	described.Path = m.Path
	described.Labels = m.Labels
	described.Input = modelio.Port(m.Input)
	described.ExtraInputs = innerPorts(m.ExtraInputs)
	described.Outputs = innerPorts(m.Outputs)
	return &described
}

func publicPorts(inner []modelio.Port) (ports []Port) {
	for _, port := range inner {
		ports = append(ports, Port(port))
	}
	return ports
}

func innerPorts(public []Port) (ports []modelio.Port) {
	for _, port := range public {
		ports = append(ports, modelio.Port(port))
	}
	return ports
}

func modelError(name string, err error) error { return fmt.Errorf("model %s: %w", name, err) }
