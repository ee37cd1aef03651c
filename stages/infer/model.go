package infer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/interop"
)

// Model is what a model's files say of it. No engine is needed to read that.
type Model struct {
	// Name is as it was given, and Path is the .onnx or .xml file.
	Name, Path string
	Input      Port
	Outputs    []Port
	// Labels is nil where the files name no classes.
	Labels []string
	// Files are all that it is read from: Path, its weights and its configs.
	Files []string

	// metadata holds Ultralytics' entries, among others.
	metadata map[string]string
	// lastOps made the outputs, where that is known.
	lastOps []string
	// folders may hold its companions, and notes say which of those could not be read.
	folders, notes []string
	hub            hubConfig
	// preprocessor is nil without a preprocessor_config.json.
	preprocessor *preprocessor
}

// Port is an input or an output.
type Port struct {
	Name  string
	DType interop.DType
	// Shape has −1 for an axis that the model leaves open.
	Shape []int
}

func (p Port) String() string {
	shape := strings.NewReplacer(" ", ",", "-1", "?").Replace(fmt.Sprint(p.Shape))
	return strings.Join(strings.Fields(fmt.Sprint(p.Name, " ", p.DType, " ", shape)), " ")
}

func describe(ports []Port) string {
	const most = 12
	var texts []string
	for _, port := range ports[:min(len(ports), most)] {
		texts = append(texts, port.String())
	}
	if len(ports) > most {
		texts = append(texts, fmt.Sprint("and ", len(ports)-most, " more"))
	}
	return strings.Join(texts, ", ")
}

// IsONNX is false for OpenVINO's own format.
func (m *Model) IsONNX() bool { return !isIR(m.Path) }

func isIR(file string) bool { return strings.EqualFold(path.Ext(file), ".xml") }

// Progress hears how much of a file has been downloaded. The total is −1 if unknown.
type Progress func(file string, done, total int64)

// Open reads an ONNX file, an OpenVINO .xml, a folder that holds either, or hf:OWNER/REPO[/FILE]. The last is
// downloaded once, into the user's cache. progress may be nil.
func Open(ctx context.Context, name string, progress Progress) (*Model, error) {
	m := &Model{Name: name}
	var err error
	if repo, onHub := strings.CutPrefix(name, "hf:"); onHub {
		var root, file string
		root, file, err = download(ctx, repo, progress)
		m.Path = filepath.Join(root, file)
		m.folders = []string{filepath.Dir(m.Path), root}
	} else {
		m.Path, err = locate(name)
		m.folders = companionFolders(m.Path)
	}
	if err == nil {
		err = m.read()
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == name {
		err = pathErr.Err
	}
	if err != nil {
		return nil, m.failure(err)
	}
	return m, nil
}

func (m *Model) failure(err error) error { return fmt.Errorf("model %s: %w", m.Name, err) }

func locate(name string) (string, error) {
	info, err := os.Stat(name)
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case errors.Is(err, fs.ErrNotExist) && extension == "" && strings.Count(name, "/") == 1 && filepath.IsLocal(name):
		return "", fmt.Errorf("%w: for a model on the hub, write hf:%s", fs.ErrNotExist, name)
	case err != nil:
		return "", err
	case info.IsDir():
		top, _ := fs.Glob(os.DirFS(name), "*")
		below, _ := fs.Glob(os.DirFS(name), "*/*")
		file, err := chooseFile(slices.Concat(top, below))
		return filepath.Join(name, file), err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case slices.Contains([]string{".pt", ".pth", ".safetensors", ".engine", ".tflite", ".h5", ".pb"}, extension):
		return "", fmt.Errorf("a %s file cannot be run: export the model to ONNX", extension)
	}
	return name, nil
}

// chooseFile finds the model among a folder's or a repository's files.
func chooseFile(files []string) (string, error) {
	models := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		hidden := strings.HasPrefix(file, ".") || strings.Contains(file, "/.")
		return hidden || !strings.EqualFold(path.Ext(file), ".onnx") && (!isIR(file) || !slices.Contains(files, weightsOf(file)))
	})
	for _, usual := range []string{"model.onnx", "onnx/model.onnx", "openvino_model.xml"} {
		if slices.Contains(models, usual) {
			return usual, nil
		}
	}
	switch len(models) {
	case 0:
		return "", errors.New("it holds no .onnx file, and no .xml with a .bin: export the model to ONNX")
	case 1:
		return models[0], nil
	}
	return "", fmt.Errorf("it holds several models, so add the name of one: %s", strings.Join(models[:min(len(models), 20)], ", "))
}

func weightsOf(xml string) string { return strings.TrimSuffix(xml, path.Ext(xml)) + ".bin" }

func readInfo(path string) (onnx.Info, error) {
	if isIR(path) {
		return readIR(path)
	}
	return onnx.Read(path)
}

func (m *Model) read() error {
	info, err := readInfo(m.Path)
	if err != nil {
		return err
	}
	m.Files = []string{m.Path}
	for _, file := range info.External {
		m.Files = append(m.Files, filepath.Join(filepath.Dir(m.Path), file))
		if _, err := os.Stat(filepath.Join(filepath.Dir(m.Path), file)); err != nil {
			return fmt.Errorf("its weights are missing: %w", err)
		}
	}
	ports := func(from []onnx.Port) (to []Port) {
		for _, p := range from {
			to = append(to, Port{p.Name, interop.DType(p.Type), p.Shape})
		}
		return to
	}
	inputs := ports(info.Inputs)
	if len(inputs) != 1 {
		return fmt.Errorf("only pictures can be given to a model, as its one input, and it needs %d: %s", len(inputs), describe(inputs))
	}
	m.Input, m.Outputs, m.metadata = inputs[0], ports(info.Outputs), info.Metadata
	for _, output := range info.Outputs {
		m.lastOps = append(m.lastOps, output.Op)
	}
	return m.readCompanions()
}
