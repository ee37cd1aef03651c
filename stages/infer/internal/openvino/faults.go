package openvino

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// OpenVINO 2026.3's CPU plugin keeps the weights of a 1×1 convolution compressed if its activations are floats, and
// some compilations of such a model then give garbage. A probe run cannot rule that out, and no property prevents it.
var errCompressed = errors.New(
	"on a CPU, OpenVINO gives wrong results for 1×1 convolutions with compressed weights and floating-point activations")

// With activations in i8, the same plugin's error is several times that of the quantisation. With u8 it adds none.
var errSigned = errors.New("on a CPU, OpenVINO gives wrong results for activations that are quantised to i8")

// safeOnCPU returns the path of a model that gives the same results as the given one should, and that the CPU plugin
// computes rightly. It returns an error if there is no such model.
func safeOnCPU(model *infer.Model) (string, error) {
	if !model.IsONNX() {
		isCompressed, err := modelfile.HasCompressedConvolutions(model.Path)
		if isCompressed {
			return "", fmt.Errorf("%w: export the model to ONNX, or with f16 weights, or quantise its activations too",
				errCompressed)
		}
		return model.Path, err
	}
	path, err := rewritten(model.Path, "wide weights", onnx.WidenWeights)
	if err != nil {
		return "", fmt.Errorf("%w, and this model could not be rewritten: %w", errCompressed, err)
	}
	path, err = rewritten(path, "unsigned activations", onnx.UnsignActivations)
	if err != nil {
		return "", fmt.Errorf("%w, and this model could not be rewritten: %w", errSigned, err)
	}
	return path, nil
}

// rewritten returns the path of a rewritten model, or the model's own path if the rewrite has nothing to change.
func rewritten(path, key string, rewrite func(path string) ([]byte, error)) (string, error) {
	cached, err := onnx.Cached(path, key, rewrite)
	if errors.Is(err, onnx.ErrUnchanged) {
		return path, nil
	}
	return cached, err
}
