package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// unsupportedExtensions are those of other frameworks' models, which users are likely to try.
	unsupportedExtensions = []string{".pt", ".pth", ".safetensors", ".engine", ".tflite", ".h5", ".pb"}
	// usualModels are the names that exporters give a repository's main model.
	usualModels = []string{"model.onnx", "onnx/model.onnx", "openvino_model.xml"}

	errNoModel = errors.New(noModel + ": export the model to ONNX")
)

const noModel = "it holds no .onnx file, and no .xml with a .bin"

// locate returns the model file that a local file's or folder's name stands for.
func locate(name string) (string, error) {
	extension := strings.ToLower(filepath.Ext(name))
	looksLikeRepo := extension == "" && strings.Count(name, "/") == 1 && filepath.IsLocal(name)
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && looksLikeRepo:
		return "", fmt.Errorf("%w: for a model on the hub, write hf:%s", fs.ErrNotExist, name)
	case err != nil:
		return "", err
	case info.IsDir():
		top, _ := fs.Glob(os.DirFS(name), "*") // only a bad pattern is an error
		below, _ := fs.Glob(os.DirFS(name), "*/*")
		files := slices.Concat(top, below)
		file, err := chooseModel(files)
		if weights := chooseCheckpoint(files); errors.Is(err, errNoModel) && weights != "" {
			return "", localCheckpoint(name, weights).explain(noModel)
		}
		return filepath.Join(name, file), err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case isCheckpoint(filepath.Base(name)):
		return "", localCheckpoint(filepath.Dir(name), filepath.Base(name)).explain(unsupportedProblem(name))
	case unsupportedProblem(name) != "":
		return "", fmt.Errorf("%s: export the model to ONNX", unsupportedProblem(name))
	}
	return name, nil
}

// unsupportedProblem says why another framework's file is of no use. It returns "" for any other file.
func unsupportedProblem(file string) string {
	extension := strings.ToLower(path.Ext(file))
	if !isCheckpoint(path.Base(file)) && !slices.Contains(unsupportedExtensions, extension) {
		return ""
	}
	return fmt.Sprintf("a %s file cannot be run", extension)
}

func isHidden(file string) bool { return strings.HasPrefix(file, ".") || strings.Contains(file, "/.") }

// chooseModel finds the model among the files of a folder or a repository.
func chooseModel(files []string) (string, error) {
	const maxListed = 20
	var models []string
	for _, file := range files {
		isONNX := strings.EqualFold(path.Ext(file), ".onnx")
		isIRWithWeights := IsIR(file) && slices.Contains(files, irWeights(file))
		if !isHidden(file) && (isONNX || isIRWithWeights) {
			models = append(models, file)
		}
	}
	for _, usual := range usualModels {
		if slices.Contains(models, usual) {
			return usual, nil
		}
	}
	switch len(models) {
	case 0:
		return "", errNoModel
	case 1:
		return models[0], nil
	}
	listed := strings.Join(models[:min(len(models), maxListed)], ", ")
	return "", fmt.Errorf("it holds several models, so add the name of one: %s", listed)
}
