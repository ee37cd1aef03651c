package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

var invert = kernel.Source{Text: `kernel void invert(global const uchar *in, global uchar *out) {
	out[get_global_id(0)] = 255 - in[get_global_id(0)];
}`}

func TestAKernelTransformsEveryTensorOnOpenCL(t *testing.T) {
	clip, config := testclip.Awkward(t)["closed.mp4"], vidinfer.Config{Batch: 7, Device: "opencl"}
	config.Source.Limit = 100
	plain := collect(t, config, clip)

	var (
		got   []byte
		route source.Route
	)
	config.Device, config.OnDone = "auto", func(r vidinfer.Report) { route = r.Route }
	for batch, err := range vidinfer.KernelTensors(t.Context(), vidinfer.Inputs(clip), small, invert, config) {
		require.NoError(t, err)
		data, err := batch.Tensor.Map(interop.Read)
		require.NoError(t, err)
		for _, level := range data {
			got = append(got, 255-level)
		}
	}
	assert.True(t, slices.Equal(slices.Concat(plain.rows[0]...), got))
	assert.Equal(t, plain.reports[0].Route.String(), route.String())
	assert.Contains(t, route.Reasons, "cuda: users' kernels need an OpenCL compiler")
}

func TestLeavingATransformedLoopReleasesEverything(t *testing.T) {
	config := vidinfer.Config{Batch: 2, OwnDevice: devicetest.Open(t, "opencl")}
	inputs := vidinfer.Inputs(testclip.Awkward(t)["closed.mp4"])
	for batch, err := range vidinfer.KernelTensors(t.Context(), inputs, small, invert, config) {
		require.NoError(t, err)
		if batch.Rows[0].Number > 4 {
			break
		}
	}
}

func TestAKernelFailsBeforeAnyInputIsOpened(t *testing.T) {
	failure := func(transform kernel.Source, config vidinfer.Config) (last error) {
		config.OnOpen = func(int, source.Info) { t.Error("an input was opened") }
		inputs := vidinfer.Inputs(testclip.Awkward(t)["closed.mp4"])
		for _, err := range vidinfer.KernelTensors(t.Context(), inputs, small, transform, config) {
			last = err
		}
		return last
	}
	assert.ErrorContains(t, failure(kernel.Source{Text: "\nnonsense"}, vidinfer.Config{}), "kernel.cl:2:")
	for _, config := range []vidinfer.Config{{Device: "go"}, {Device: "cuda:0"}, {OwnDevice: devicetest.Open(t, "go")}} {
		assert.ErrorIs(t, failure(invert, config), kernel.ErrNeedsOpenCL)
	}
}
