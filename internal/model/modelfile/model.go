// Package modelfile finds a model and reads what its files say: the ports and the metadata in the model itself, and
// the labels and the preprocessing in the companion files beside it. It needs no inference engine.
package modelfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/extra"
	"github.com/vidinfer/vidinfer/internal/model/hub"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
)

// Model is what a model's files say of it.
type Model struct {
	// Path is the .onnx or .xml file.
	Path string
	// Input takes the pictures, and ExtraInputs take what follows from them.
	Input       modelio.Port
	ExtraInputs []modelio.Port
	Outputs     []modelio.Port
	// UnusedInputs names the inputs that no operator reads.
	UnusedInputs []string
	// Labels is nil where the files name no classes.
	Labels []string
	// Files lists every file that the model is read from: Path, the weights and the companions.
	Files []string

	// Metadata holds the model's own entries, such as Ultralytics' "task" and "imgsz".
	Metadata map[string]string
	// LastOps maps an output's name to the operator that computed its values, where that is known.
	LastOps map[string]string
	// ModelType and ProblemType are from the config.json of the transformers library.
	ModelType, ProblemType string
	Preprocessing          preprocess.Declared
	// Notes tell the user of companions that could not be read.
	Notes []string
}

// Open reads an ONNX file, an OpenVINO .xml, a folder that holds either, or hf:OWNER/REPO[/FILE]. A model on the hub
// is downloaded once, into the user's cache. progress may be nil. The caller adds the model's name to an error.
func Open(ctx context.Context, name string, progress hub.Progress) (*Model, error) {
	model, err := open(ctx, name, progress)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		return nil, pathErr.Err // the name would be in the message twice
	}
	return model, err
}

func open(ctx context.Context, name string, progress hub.Progress) (*Model, error) {
	if reference, onHub := strings.CutPrefix(name, "hf:"); onHub {
		root, file, err := download(ctx, reference, progress)
		if err != nil {
			return nil, err
		}
		path := filepath.Join(root, file)
		return read(path, []string{filepath.Dir(path), root})
	}
	path, err := locate(name)
	if err != nil {
		return nil, err
	}
	return read(path, companionFolders(path))
}

// read reads a model's file, and the companions that lie in the folders.
func read(path string, folders []string) (*Model, error) {
	info, err := readInfo(path)
	if err != nil {
		return nil, err
	}
	m := &Model{
		Path: path, Files: []string{path}, Outputs: portsOf(info.Outputs),
		Metadata: info.Metadata, LastOps: map[string]string{}, UnusedInputs: info.UnusedInputs,
	}
	for _, name := range info.External {
		weights := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Stat(weights); err != nil {
			return nil, fmt.Errorf("its weights are missing: %w", err)
		}
		m.Files = append(m.Files, weights)
	}
	m.Input, m.ExtraInputs, err = extra.Split(portsOf(info.Inputs))
	if err != nil {
		return nil, err
	}
	for _, output := range info.Outputs {
		m.LastOps[output.Name] = output.Op
	}
	if err := m.readCompanions(folders); err != nil {
		return nil, err
	}
	return m, nil
}

func readInfo(path string) (onnx.Info, error) {
	if IsIR(path) {
		return readIR(path)
	}
	return onnx.Read(path)
}

func portsOf(declared []onnx.Port) (ports []modelio.Port) {
	for _, p := range declared {
		ports = append(ports, modelio.Port{Name: p.Name, DType: interop.DType(p.Type), Shape: p.Shape})
	}
	return ports
}
