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
)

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
		file, err := chooseModel(slices.Concat(top, below))
		return filepath.Join(name, file), err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case slices.Contains(unsupportedExtensions, extension):
		return "", fmt.Errorf("a %s file cannot be run: export the model to ONNX", extension)
	}
	return name, nil
}

// chooseModel finds the model among the files of a folder or a repository.
func chooseModel(files []string) (string, error) {
	const maxListed = 20
	var models []string
	for _, file := range files {
		isHidden := strings.HasPrefix(file, ".") || strings.Contains(file, "/.")
		isONNX := strings.EqualFold(path.Ext(file), ".onnx")
		isIRWithWeights := IsIR(file) && slices.Contains(files, irWeights(file))
		if !isHidden && (isONNX || isIRWithWeights) {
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
		return "", errors.New("it holds no .onnx file, and no .xml with a .bin: export the model to ONNX")
	case 1:
		return models[0], nil
	}
	listed := strings.Join(models[:min(len(models), maxListed)], ", ")
	return "", fmt.Errorf("it holds several models, so add the name of one: %s", listed)
}
