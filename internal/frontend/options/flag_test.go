package options

import (
	"cmp"
	"io"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source"
)

func allFlags() (*pflag.FlagSet, *Reading, *Tensor) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	AddSearch(flags)
	return flags, AddReading(flags, ""), AddTensor(flags)
}

func TestSpellingsReachTheConfig(t *testing.T) {
	flags, reading, tensor := allFlags()
	args := []string{"--size=64", "--dtype=Float16", "--fit=LetterBox", "--decode=VAAPI:/dev/dri/renderD128"}
	require.NoError(t, flags.Parse(args))
	require.NoError(t, reading.Complete())
	assert.Equal(t, source.Decoder("vaapi:/dev/dri/renderD128"), reading.Config.Source.Decoder)
	spec, err := tensor.Checked()
	require.NoError(t, err)
	assert.Equal(t, []any{64, 64, interop.F16, convert.Letterbox}, []any{spec.Width, spec.Height, spec.DType, spec.Fit})
}

// The records of --resume hold these strings.
func TestTheStringOfEachSpelling(t *testing.T) {
	for _, c := range []struct{ flag, given, want string }{
		// Releases have accepted these, and stored them as they were typed.
		{"size", "640x480", "640x480"},
		{"size", "640X480", "640X480"},
		{"size", "+64x064", "+64x064"},
		{"raw", "NV12:64X32", "NV12:64X32"},
		{"live", "TRUE", "TRUE"},
		{"dtype", "bf16", "bf16"},
		{"decode", "vaapi:/dev/dri/renderD128", "vaapi:/dev/dri/renderD128"},

		{"size", "640", "640x640"},
		{"dtype", "uint8", "u8"},
		{"dtype", "F16", "f16"},
		{"dtype", "half", "f16"},
		{"dtype", "float16", "f16"},
		{"dtype", "BFloat16", "bf16"},
		{"dtype", "FP32", "f32"},
		{"dtype", "float32", "f32"},
		{"layout", "NHWC", "nhwc"},
		{"search", "16X12", "16x12"},
		{"device", "CUDA:0,OpenCL:1", "cuda:0,opencl:1"},
		{"decode", "NVDEC", "nvdec"},
	} {
		flags, _, _ := allFlags()
		require.NoError(t, flags.Set(c.flag, c.given))
		assert.Equal(t, c.want, flags.Lookup(c.flag).Value.String())
	}
}

func TestWordings(t *testing.T) {
	message := "give " + option.Matrix.With("bt709") + ", " + string(option.Raw+" or "+option.Insecure)
	assert.Equal(t, "give --matrix bt709, --raw or --insecure", AsFlags.Apply(message))
	assert.Equal(t, "give matrix=bt709, raw= or insecure=True", AsKeywords.Apply(message))
	assert.Equal(t, "--then-head raw", AsFlags.Apply(option.Head.OfSecondModel().With("raw")))
}

func TestErrorAsKeywords(t *testing.T) {
	for arg, want := range map[string]string{
		"--plane-rows=0":        "plane_rows=0: want a whole number from 1",
		"--frames=0-9999999999": "use start= and end= for long runs",
		"--plane-rows=8":        "plane_rows= needs raw=",
	} {
		flags, reading, _ := allFlags()
		flags.SetOutput(io.Discard)
		err := cmp.Or(flags.Parse([]string{arg}), reading.Complete())
		assert.ErrorContains(t, ErrorAsKeywords(flags, err), want)
	}
}
