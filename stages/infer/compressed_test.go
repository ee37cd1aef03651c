package infer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func openVINOOnCPU(t *testing.T) bench {
	return openBench(t, engines.Config{Name: "openvino", Device: "cpu"})
}

func TestCompressedWeightsGiveTheSameOnBothEngines(t *testing.T) {
	for _, dtype := range []int{tm.I8, tm.U8} {
		path := tm.Compressed(6, dtype).Save(t)
		want := rawValues(t, onCPU(t).load(t, path, raw))
		assert.InDeltaSlice(t, want[:2000], rawValues(t, openVINOOnCPU(t).load(t, path, raw))[:2000], 1e-4)

		// OpenVINO's fault comes only in some compilations, so the test also looks at what OpenVINO was given.
		widened, err := onnx.Cached(path, "wide weights", func(string) ([]byte, error) { return nil, os.ErrNotExist })
		require.NoError(t, err)
		_, err = onnx.WidenWeights(widened)
		assert.ErrorIs(t, err, onnx.ErrUnchanged)
	}
}

func TestWeightsThatAreQuantisedInTheGraph(t *testing.T) {
	model := func(quantisesActivations bool) string {
		g := tm.New(tm.F32, 1, 3, 16, 16)
		quantised := func(value string) string {
			scale := g.Floats([]float32{0.01})
			return g.Op("DequantizeLinear", g.Op("QuantizeLinear", value, scale), scale)
		}
		activations := tm.Input
		if quantisesActivations {
			activations = quantised(tm.Input)
		}
		sum := g.Op("Conv", activations, quantised(g.Floats([]float32{0.1, 0.2, 0.3}, 1, 3, 1, 1)))
		return g.Output("y", sum, tm.F32, 1, 1, 16, 16).Save(t)
	}
	openVINOOnCPU(t).load(t, model(true), raw)
	_, err := openVINOOnCPU(t).try(t, model(false), raw)
	require.ErrorIs(t, err, infer.ErrEngine, "so that the next engine is tried")
	assert.ErrorContains(t, err, "compressed weights")
}

func TestAnOpenVINOModelWithCompressedWeightsIsRefused(t *testing.T) {
	save := func(precision string, kernel int, other string) string {
		port := fmt.Sprintf(`<output><port id="0" precision="%s">`+
			`<dim>1</dim><dim>3</dim><dim>%[2]d</dim><dim>%[2]d</dim></port></output>`, precision, kernel)
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "model.bin"), nil, 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "model.xml"), []byte(`<net><layers>
			<layer id="0" type="Parameter"><output><port id="0" precision="FP32">
			<dim>1</dim><dim>3</dim><dim>8</dim><dim>8</dim></port></output></layer>
			<layer id="1" type="Const">`+port+`</layer><layer id="2" type="Convert">`+port+`</layer>
			<layer id="3" type="Convolution"/><layer id="4" type="Result"/><layer id="5" type="`+other+`"/>
			</layers><edges><edge from-layer="0" to-layer="3"/><edge from-layer="1" to-layer="2"/>
			<edge from-layer="2" to-layer="3" to-port="1"/><edge from-layer="3" to-layer="4"/></edges></net>`), 0o644))
		return filepath.Join(folder, "model.xml")
	}
	_, err := openVINOOnCPU(t).try(t, save("I8", 1, "Relu"), raw)
	assert.ErrorContains(t, err, "compressed weights")
	for _, safe := range []string{save("FP16", 1, "Relu"), save("I8", 3, "Relu"), save("I8", 1, "FakeQuantize")} {
		isCompressed, err := modelfile.HasCompressedConvolutions(safe)
		require.NoError(t, err)
		assert.False(t, isCompressed)
	}
}

func TestUnsigningActivationsChangesNothing(t *testing.T) {
	path := tm.SignedActivations().Save(t)
	unsigned, err := onnx.Cached(path, "test", onnx.UnsignActivations)
	require.NoError(t, err)
	_, err = onnx.UnsignActivations(unsigned)
	require.ErrorIs(t, err, onnx.ErrUnchanged)
	want := rawValues(t, onCPU(t).load(t, path, raw))
	assert.InDeltaSlice(t, want, rawValues(t, onCPU(t).load(t, unsigned, raw)), 1e-4)
	if cpu.X86.HasAVX512VNNI { // without VNNI, OpenVINO's sums of bytes saturate
		assert.InDeltaSlice(t, want, rawValues(t, openVINOOnCPU(t).load(t, path, raw)), 1e-4)
	}
}
