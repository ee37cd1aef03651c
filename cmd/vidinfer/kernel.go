package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// userKernel is the file of --kernel, and what it says of its output.
type userKernel struct {
	source   kernel.Source
	dtype    interop.DType
	reshaped bool
}

func readKernel(path string, output sink.TensorConfig) (k *userKernel, err error) {
	k = &userKernel{}
	if k.source, err = kernel.ReadSource(path); err != nil {
		return nil, fmt.Errorf("--kernel: %w", err)
	}
	if k.dtype, k.reshaped, err = k.source.FilterOutput(output.Spec); err != nil {
		return nil, err
	}
	if k.reshaped && formatOf(output) == sink.PNG {
		return nil, wrongCall{fmt.Errorf("%s gives its output a shape of its own, which a PNG cannot show: write .npy", path)}
	}
	return k, nil
}

// arrayWriter writes rows that are not pictures, as a model's raw outputs are written.
type arrayWriter struct{ *sink.Inferences }

func createArrays(output sink.TensorConfig) (arrayWriter, error) {
	out, err := sink.CreateInferences(sink.InferenceConfig{
		Path: output.Path, Format: formatOf(output), Index: output.Index, Inputs: output.Inputs, Settings: output.Settings,
	})
	return arrayWriter{out}, err
}

// formatOf keeps a tensor's defaults, where a model's results would be JSON lines.
func formatOf(output sink.TensorConfig) sink.Format {
	switch {
	case output.Format != "":
		return output.Format
	case output.Path == sink.Stdout:
		return sink.Raw
	case !sink.IsFolder(output.Path):
		return sink.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(output.Path), ".")))
	case output.Spec.DType == interop.BF16:
		return sink.Safetensors
	}
	return sink.NPY
}

func (w arrayWriter) Write(tensor *interop.Tensor, stamps []interop.Stamp) (err error) {
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, tensor.Unmap()) }()
	rowBytes := len(data) / len(stamps)
	for i, stamp := range stamps {
		row := infer.Array{Name: "frames", DType: tensor.DType(), Shape: tensor.Shape()[1:], Data: data[i*rowBytes:][:rowBytes]}
		inference := &infer.Inference{Frame: &interop.Frame{Stamp: stamp}, Result: infer.Result{Outputs: []infer.Array{row}}}
		if err := w.Inferences.Write(inference); err != nil {
			return err
		}
	}
	return nil
}
