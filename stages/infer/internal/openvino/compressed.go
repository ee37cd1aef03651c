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
	path, err := onnx.Cached(model.Path, "wide weights", onnx.WidenWeights)
	if errors.Is(err, onnx.ErrNotCompressed) {
		return model.Path, nil
	}
	if err != nil {
		return "", fmt.Errorf("%w, and this model could not be rewritten: %w", errCompressed, err)
	}
	return path, nil
}
