package kernel_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

func apply(t *testing.T, source kernel.Source, spec convert.Spec, in *interop.Tensor) *interop.Tensor {
	t.Helper()
	transform, err := kernel.NewTransform(in.Device(), source, spec)
	require.NoError(t, err)
	defer transform.Close()
	out, err := transform.Apply(in)
	require.NoError(t, err)
	t.Cleanup(out.Release)
	return out
}

func TestTheSampleTransformsAgreeWithGoInEveryTypeAndLayout(t *testing.T) {
	const frames, channels, height, width = 2, 3, 7, 13
	converter, err := convert.New(devicetest.Open(t, "go"))
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(7, 8))
	noise := func() *interop.Frame {
		return planes.Paint(interop.RGB24, width, height, 0, func(_, _, _ int) int { return random.IntN(256) })
	}
	tolerances := map[interop.DType]float64{interop.U8: 0, interop.F32: 1e-5, interop.F16: 2e-3, interop.BF16: 2e-2}
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		for dtype, tolerance := range tolerances {
			for _, layout := range []convert.Layout{convert.NCHW, convert.NHWC} {
				spec := convert.Spec{DType: dtype, Layout: layout}
				converted, err := converter.Convert(spec, noise(), noise())
				require.NoError(t, err)
				in := tensorOf(t, device, dtype, read[byte](t, converted), converted.Shape()...)
				converted.Release()

				index := func(n, c, x, y int) int {
					x, y = min(max(x, 0), width-1), min(max(y, 0), height-1)
					if layout == convert.NHWC {
						return ((n*height+y)*width+x)*channels + c
					}
					return ((n*channels+c)*height+y)*width + x
				}
				values := dtype.Float32s(read[byte](t, in))
				sharp, counts := make([]float32, len(values)), make([]int32, frames*channels*256)
				for i := range values {
					n, c, y, x := i/(channels*height*width), i/(height*width)%channels, i/width%height, i%width
					at := func(dx, dy int) float32 { return values[index(n, c, x+dx, y+dy)] }
					sum, level := 5*at(0, 0)-at(-1, 0)-at(1, 0)-at(0, -1)-at(0, 1), 255*at(0, 0)
					if dtype == interop.U8 {
						sum, level = min(max(sum, 0), 255), at(0, 0)
					}
					sharp[index(n, c, x, y)] = sum
					counts[(n*channels+c)*256+int(math.RoundToEven(float64(level)))]++
				}

				out := apply(t, sample(t, "convolve/sharpen.cl"), spec, in)
				assert.Equal(t, in.Shape(), out.Shape())
				assert.InDeltaSlice(t, sharp, dtype.Float32s(read[byte](t, out)), tolerance, "%s %s", dtype, layout)
				out = apply(t, sample(t, "histogram/levels.cl"), spec, in)
				assert.Equal(t, []int{frames, channels, 256}, out.Shape())
				assert.Equal(t, counts, read[int32](t, out), "%s %s", dtype, layout)
			}
		}
	})
}

func TestATransformMayWorkInPlaceOrChangeTheType(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		spec, in := convert.Spec{Channels: convert.Gray}, tensorOf(t, device, interop.F32, []float32{1, 2, 3}, 1, 1, 1, 3)
		inPlace := text("/*\n#pragma vidinfer output u8\n*/ kernel void f(global float *x) { x[get_global_id(0)] *= 100; }")
		out := apply(t, inPlace, spec, in)
		assert.Same(t, in, out)
		out = apply(t, text(`#pragma vidinfer output u8 // saturated
			__attribute__((reqd_work_group_size(16, 1, 1)))
			kernel void f(global float *in, global uchar *out, const vi_batch b) {
				if (get_global_id(0) < b.count) vi_store(out, get_global_id(0), in[get_global_id(0)]);
			}`), spec, in)
		assert.Equal(t, in.Shape(), out.Shape())
		assert.Equal(t, []byte{100, 200, 255}, read[byte](t, out))
	})
}

func TestAWrongTransformIsNamed(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		const right = "kernel void f(global const float *in, global float *out) {}"
		for _, c := range [][2]string{
			{"kernel void f(int n) {}", "want (global const vi_element *in"},
			{
				"kernel void f(global const float *in, global float *out, int n) {}",
				"f(global const float *in, global float *out, int n): want",
			},
			{"kernel void f(global const uchar *in, global uchar *out) {}", "the tensor is f32, so in must point to float"},
			{"kernel void f(global float4 *data) {}", "data must point to float"},
			{"kernel void f(global const float *in, global int *out) {}", "#pragma vidinfer output DTYPE"},
			{"kernel void f(global const float *in) {}", "cannot be const"},
			{"__attribute__((reqd_work_group_size(8, 1, 1))) " + right, "needs a vi_batch"},
			{"__attribute__((reqd_work_group_size(8, 8, 1))) " + right, "in a line"},
			// Some compilers refuse the next two themselves, in their own words.
			{"__attribute__((reqd_work_group_size(65536, 1, 1))) " + right, "kernel.cl: "},
			{
				"kernel void f(global float *x) { volatile local float big[1 << 26]; big[(int)x[0]] = 1; x[1] = big[(int)x[2]]; }",
				"kernel.cl: ",
			},
			{"#pragma vidinfer output f32 4\nkernel void f(global float *data) {}", "a second pointer"},
			{"/*\n*/\n#pragma vidinfer output 256\n" + right, "kernel.cl:3: want"},
			{"#pragma vidinfer output f32 depth\n" + right, "kernel.cl:1: the output's shape [depth]"},
			{"#pragma vidinfer output f32 99999999999999999999\n" + right, "the output's shape"},
			{"#pragma vidinfer output f32\n#pragma vidinfer output u8\n" + right, "kernel.cl:2: the output is already declared"},
		} {
			if strings.Contains(c[0], "local") && strings.HasPrefix(share.OpenCL(device).Version, "5.") {
				continue // PoCL 5 does not say how much local memory a kernel needs
			}
			_, err := kernel.NewTransform(device, text(c[0]), convert.Spec{})
			assert.ErrorContains(t, err, c[1])
		}

		transform, err := kernel.NewTransform(device, text(right), convert.Spec{})
		require.NoError(t, err)
		defer transform.Close()
		for _, in := range []*interop.Tensor{
			tensorOf(t, device, interop.U8, []byte{0}, 1, 3, 2, 2),
			tensorOf(t, device, interop.F32, []byte{0}, 1, 2, 2, 3),
			tensorOf(t, device, interop.F32, []byte{0}),
		} {
			_, err := transform.Apply(in)
			assert.ErrorContains(t, err, "is not of the transform's spec")
		}
	})
}
