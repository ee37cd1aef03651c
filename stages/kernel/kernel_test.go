package kernel_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

const scaleCode = `kernel void scale(const VI_ARRAY(float, in), float gain, VI_ARRAY(float, out)) {
	vi_set_item(out, get_global_id(0), gain * vi_item(in, get_global_id(0)));
}`

func scaleParams() []kernel.Param {
	return []kernel.Param{
		{Name: "in", Kind: kernel.Array, DType: interop.F32},
		{Name: "gain", Kind: kernel.Scalar, DType: interop.F32},
		{Name: "out", Kind: kernel.Array, DType: interop.F32, Direction: kernel.Out, Output: like("in")},
	}
}

func TestABuildErrorHasTheUsersLineNumbers(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		source := kernel.Source{
			Name: `my "own".cl`,
			Text: "\uFEFF// one\r\nkernel void f(global int *p) {\r\n\t*p = mistake;\r\n}",
		}
		_, err := kernel.New(device, kernel.Config{Source: source, Params: scaleParams()})
		require.Error(t, err)
		assert.Regexp(t, `my _own_\.cl:3:.*mistake`, err.Error())
	})
}

func TestAWrongRegistrationIsNamed(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		code := func(code string) func(*kernel.Config) { return func(c *kernel.Config) { c.Source.Text = code } }
		takes := func(arguments string) func(*kernel.Config) { return code("kernel void f(" + arguments + ") {}") }
		const out = "VI_ARRAY(float, out)"
		for want, change := range map[string]func(*kernel.Config){
			"the source is empty":               code(" "),
			"not OpenCL C":                      code("\x00\x01"),
			"it has no kernel: want":            code("int f(void) { return 1; }"),
			"the kernels other, scale":          code(scaleCode + "kernel void other(global int *p) { *p = 1; }"),
			"in: an input must be const":        takes("VI_ARRAY(float, in), float gain, " + out),
			"in: it is not a global pointer":    takes("local float *in, vi_array i, float gain, " + out),
			"float4 is not one of":              takes("const VI_ARRAY(float4, in), float gain, " + out),
			"gain: an input scalar is passed":   takes("const VI_ARRAY(float, in), global float *gain, " + out),
			"out: there are too few arguments":  takes("const VI_ARRAY(float, in), float gain"),
			`no kernel "nope", only scale`:      func(c *kernel.Config) { c.Name = "nope" },
			"neither a source nor options":      func(c *kernel.Config) { c.Program = 1 },
			"no parameter is an output":         func(c *kernel.Config) { c.Params = nil },
			"parameter 2 has no name":           func(c *kernel.Config) { c.Params[1].Name = "" },
			"two parameters are called in":      func(c *kernel.Config) { c.Params[1].Name = "in" },
			`unknown kind "blob"`:               func(c *kernel.Config) { c.Params[0].Kind = "blob" },
			`unknown direction "up"`:            func(c *kernel.Config) { c.Params[0].Direction = "up" },
			`unknown element type "f8"`:         func(c *kernel.Config) { c.Params[0].DType = "f8" },
			"its direction must be out":         func(c *kernel.Config) { c.Params[0].Output = like("out") },
			"an output cannot be const":         func(c *kernel.Config) { c.Params[0].Direction = kernel.InOut },
			`want "const VI_MATRIX(float, in)"`: func(c *kernel.Config) { c.Params[0].Kind = kernel.Matrix },
			"gain: float is not i64":            func(c *kernel.Config) { c.Params[1].DType = interop.I64 },
			"a histogram holds i32, not f32":    func(c *kernel.Config) { c.Params[2].Kind = kernel.Histogram },
			"no parameter is declared for argument 5": func(c *kernel.Config) {
				c.Params[2].Kind = kernel.Scalar
			},
		} {
			config := kernel.Config{Source: text(scaleCode), Params: scaleParams()}
			change(&config)
			_, err := kernel.New(device, config)
			assert.ErrorContains(t, err, want)
		}
	})
	_, err := kernel.New(devicetest.Open(t, "go"), kernel.Config{Source: text(scaleCode), Params: scaleParams()})
	assert.ErrorIs(t, err, kernel.ErrNeedsOpenCL)
}

func TestABuiltProgramOutlivesItsCallersReference(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		context := (*compute.Device)(device).Driver().(*cl.Context)
		for _, options := range []string{"-cl-kernel-arg-info", "-cl-std=CL1.2"} {
			program, err := context.BuildUser(kernel.Header()+scaleCode, options)
			require.NoError(t, err)
			config := kernel.Config{Program: program.Handle(), Params: scaleParams()}
			k := build(t, device, config)

			_, err = kernel.New(devicetest.Open(t, device.Name()), config)
			assert.ErrorContains(t, err, "not in the device's context")
			config.Params[1].DType = interop.F64
			_, err = kernel.New(device, config)
			assert.ErrorContains(t, err, "parameter gain")
			config.Params[0] = kernel.Param{Name: "in", Kind: kernel.Scalar, DType: interop.I64}
			_, err = kernel.New(device, config)
			assert.ErrorContains(t, err, "in: an input scalar is passed by value")

			program.Release()
			made := run(t, k, kernel.Args{"in": []float32{1, 2}, "gain": 3})
			assert.Equal(t, []float32{3, 6}, read[float32](t, made.Tensors["out"]))
		}
	})
}

func TestValidatorsRunOnceAndAgainWhenAFormatChanges(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		var accepted, stated []int
		params, tooLong := scaleParams(), errors.New("too long")
		params[0].Accept = func(f kernel.Format) error {
			accepted = append(accepted, f.Shape[0])
			if f.Shape[0] > 3 {
				return tooLong
			}
			return nil
		}
		params[2].Output = func(in kernel.Formats) (kernel.Format, error) {
			stated = append(stated, in["in"].Shape[0])
			return in["in"], nil
		}
		k := build(t, device, kernel.Config{Source: text(scaleCode), Params: params})
		formats, err := k.Verify(kernel.Formats{"in": {Shape: []int{2}}})
		require.NoError(t, err)
		assert.Equal(t, kernel.Format{DType: interop.F32, Shape: []int{2}}, formats["out"])
		formats["out"].Shape[0] = 1

		for gain, n := range []int{2, 2, 3, 3, 2} {
			assert.Equal(t, []int{n}, run(t, k, kernel.Args{"in": make([]float32, n), "gain": gain}).Tensors["out"].Shape())
		}
		_, err = k.Run(kernel.Args{"in": make([]float32, 4), "gain": 1})
		assert.ErrorIs(t, err, tooLong)
		assert.ErrorContains(t, err, "kernel scale: parameter in: f32 [4] is refused")
		assert.Equal(t, []int{2, 3, 2, 4}, accepted)
		assert.Equal(t, []int{2, 3, 2}, stated)
	})
}

func TestWrongArgumentsAreNamed(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{
			Source: text(`kernel void f(const VI_IMAGE(frame), const VI_MATRIX(float, m), const VI_CONVOLUTION(w),
				VI_HISTOGRAM(h), const VI_ARRAY(float, in), uchar level, VI_ARRAY(float, out)) {}`),
			Params: []kernel.Param{
				{Name: "frame", Kind: kernel.Image, Optional: true},
				{Name: "m", Kind: kernel.Matrix, Optional: true},
				{Name: "w", Kind: kernel.Convolution, Optional: true},
				{Name: "h", Kind: kernel.Histogram, Direction: kernel.InOut, Optional: true},
				{Name: "in", Kind: kernel.Array},
				{Name: "level", Kind: kernel.Scalar},
				{Name: "out", Kind: kernel.Array, Direction: kernel.Out, Output: like("in")},
			},
		})
		floats := func(device *interop.Device, shape ...int) *interop.Tensor {
			return tensorOf(t, device, interop.F32, []float32{0}, shape...)
		}
		in, mapped, released, gone := floats(device, 2), floats(device, 2), floats(device, 2), gray(2, 2, 0)
		counts := tensorOf(t, device, interop.I32, make([]int32, 4))
		_, err := mapped.Map(interop.Read)
		require.NoError(t, err)
		released.Release()
		gone.Release()
		for _, c := range []struct {
			name string
			arg  any
			want string
		}{
			{"nope", 1, `no parameter "nope"`},
			{"in", nil, "in: it is required"},
			{"level", nil, "level: it is required"},
			{"in", (*interop.Tensor)(nil), "in: the tensor is nil"},
			{"in", mapped, "in: the tensor is mapped"},
			{"in", released, "in: the tensor is already released"},
			{"in", floats(devicetest.Open(t, "go"), 2), "in: the tensor is on another device"},
			{"in", counts, "in: it holds i32, and the kernel takes f32"},
			{"in", floats(device, 1, 2), "in: its shape is [1 2]"},
			{"in", []float32{}, "in: the shape [0] is empty"},
			{"in", []int{1}, "in: a []int does not hold numbers of a fixed size"},
			{"in", "text", "in: a string cannot be an in array"},
			{"out", []float32{1, 2}, "out: a []float32 cannot be an out array"},
			{"out", floats(device, 3), "out: it is f32 [3], and must be f32 [2]"},
			{"out", in, "in and out are one tensor"},
			{"level", 256, "256 does not fit in the kernel's uchar"},
			{"level", -1, "-1 does not fit"},
			{"level", 1.5, "1.5 does not fit"},
			{"level", math.NaN(), "NaN is not a number"},
			{"level", math.Inf(1), "+Inf does not fit"},
			{"frame", (*interop.Frame)(nil), "frame: the frame is nil"},
			{"frame", gone, "frame: the frame is already released"},
			{"frame", in, "cannot be an in image"},
			{"m", [][]float32{{1, 2}, {3}}, "m: row 1 has 1 numbers"},
			{"w", kernel.Weights{}, "w: it has no rows"},
			{"w", kernel.Weights{Rows: [][]int16{{1, 2}}}, "want odd sides"},
			{"h", kernel.Bins{}, "h: the tensor is nil"},
			{"h", kernel.Bins{Counts: counts, Range: 3}, "h: 4 bins for 3 values"},
		} {
			args := kernel.Args{"in": in, "level": 1}
			args[c.name] = c.arg
			_, err := k.Run(args)
			assert.ErrorContains(t, err, c.want)
		}
		assert.Equal(t, []float32{0, 0}, read[float32](t, run(t, k, kernel.Args{"in": in, "level": 1}).Tensors["out"]))
	})
}

func TestABadWorkSizeOrOutputFormatIsRefused(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		var (
			work   []int
			output kernel.Format
		)
		params := scaleParams()
		params[2].Output = func(kernel.Formats) (kernel.Format, error) { return output, nil }
		k := build(t, device, kernel.Config{
			Source: text(scaleCode),
			Params: params,
			Work:   func(kernel.Formats) []int { return work },
		})
		given := kernel.Formats{"in": {Shape: []int{2}}}
		for _, output = range []kernel.Format{
			{}, {Shape: []int{-1}}, {Shape: []int{1 << 50}}, {DType: interop.U8, Shape: []int{2}},
		} {
			_, err := k.Verify(given)
			assert.ErrorContains(t, err, "out: from its output validator")
		}
		output = given["in"]
		for _, work = range [][]int{nil, {0}, {1, 1, 1, 1}, {1 << 30, 1 << 30}} {
			_, err := k.Verify(given)
			assert.ErrorContains(t, err, "work size")
		}
	})
}

func TestScalarsKeepTheirWidthAndSign(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		values := []any{
			-128, true, int8(-3), 65535.0, math.MinInt32, uint32(math.MaxUint32),
			math.MinInt64, uint64(math.MaxUint64), 0.25, nil,
		}
		args := kernel.Args{}
		var params []kernel.Param
		for i, value := range values {
			name := string(rune('a' + i))
			args[name] = value
			params = append(params, kernel.Param{Name: name, Kind: kernel.Scalar, Optional: value == nil})
		}
		params = append(params, kernel.Param{
			Name: "out", Kind: kernel.Array, Direction: kernel.Out, Output: fixed(kernel.Format{Shape: []int{10}}),
		})
		source := text(`kernel void f(char a, unsigned char b, short c, ushort d, int e, unsigned int f,
			long g, ulong h, const float i, int j, VI_ARRAY(long, out)) {
				long all[] = {a, b, c, d, e, f, g, h, TIMES * i, j};
				out[get_global_id(0)] = all[get_global_id(0)];
			}`)
		k := build(t, device, kernel.Config{Source: source, Params: params, Options: "-D TIMES=8"})
		want := []int64{-128, 1, -3, 65535, math.MinInt32, math.MaxUint32, math.MinInt64, -1, 2, 0}
		assert.Equal(t, want, read[int64](t, run(t, k, args).Tensors["out"]))
		for name, value := range map[string]any{"a": 128, "e": 1 << 31, "f": -1, "g": uint64(1 << 63), "h": -1, "i": 1e39} {
			was := args[name]
			args[name] = value
			_, err := k.Run(args)
			assert.ErrorContains(t, err, "parameter "+name)
			args[name] = was
		}
	})
}

func TestHelpersStayInsideAndEvaluateArgumentsOnce(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{
			Source: text(`int corner(const VI_MATRIX(int, m)) { return vi_cell(m, m_info.columns - 1, m_info.rows - 1); }
			kernel void f(const VI_MATRIX(int, m), VI_HISTOGRAM(h), const VI_IMAGE(none), VI_HISTOGRAM(absent),
				VI_MATRIX(half, halves), VI_ARRAY(int, out), global int *length) {
				int i = 0;
				vi_append(out, length, vi_cell(m, i + 1, i + 1));
				vi_append(out, length, corner(VI_PASS(m)));
				vi_append(out, length, vi_cell(m, 3, 0) + vi_cell(m, -1, 1) + vi_cell(m, 0, 2) + vi_item(m, 6) + vi_item(m, -1));
				vi_append(out, length, vi_item(m, i++));
				vi_append(out, length, i);
				for (int value = 8; value <= 21; value++) vi_increment(h, value);
				vi_decrement(h, 19);
				vi_decrement(h, 20);
				vi_append(out, length, vi_frequency(h, 10) + vi_frequency(h, 20) + vi_frequency(h, 9));
				vi_increment(absent, 0);
				vi_append(out, length, vi_has(m) + vi_has(none) + vi_has(absent) + vi_luma(none, 0, 0) + vi_frequency(absent, 0));
				vi_append(out, length, 99);
				vi_set_cell(halves, 1, 0, 0.5f);
				vi_set_cell(halves, 2, 0, 9);
				vi_set_cell(halves, 1, 1, 3 * vi_cell(halves, 1, 0));
			}`),
			Params: []kernel.Param{
				{Name: "m", Kind: kernel.Matrix},
				{Name: "h", Kind: kernel.Histogram, Direction: kernel.InOut},
				{Name: "none", Kind: kernel.Image, Optional: true},
				{Name: "absent", Kind: kernel.Histogram, Direction: kernel.Out, Optional: true},
				{Name: "halves", Kind: kernel.Matrix, Direction: kernel.Out, Output: fixed(kernel.Format{Shape: []int{2, 2}})},
				{Name: "out", Kind: kernel.Array, Direction: kernel.Out, Output: fixed(kernel.Format{Shape: []int{7}})},
				{Name: "length", Kind: kernel.Scalar, Direction: kernel.Out},
			},
			Work: func(kernel.Formats) []int { return []int{1} },
		})
		counts := tensorOf(t, device, interop.I32, []int32{100, 200})
		made := run(t, k, kernel.Args{
			"m": [][]int32{{1, 2, 3}, {4, 5, 6}},
			"h": kernel.Bins{Counts: counts, Offset: 10, Range: 10},
		})
		assert.Equal(t, []int32{5, 6, 0, 1, 1, 105, 1}, read[int32](t, made.Tensors["out"]))
		assert.Equal(t, []int32{8}, read[int32](t, made.Tensors["length"]))
		assert.Equal(t, []int32{105, 204}, read[int32](t, counts))
		assert.Equal(t, []float32{0, 0.5, 0, 1.5}, interop.F16.Float32s(read[byte](t, made.Tensors["halves"])))
		assert.NotContains(t, made.Tensors, "absent")
	})
}

func TestARequiredGroupSizeGetsWholeGroups(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{
			Source: text(`__attribute__((reqd_work_group_size(8, 4, 1)))
			kernel void sums(const VI_IMAGE(frame), VI_MATRIX(int, out)) {
				local int all[32];
				all[get_local_id(1) * 8 + get_local_id(0)] = vi_luma(frame, get_global_id(0), get_global_id(1));
				barrier(CLK_LOCAL_MEM_FENCE);
				int sum = 0;
				for (int i = 0; i < 32; i++) sum += all[i];
				if (get_local_id(0) + get_local_id(1) == 0) vi_set_cell(out, get_group_id(0), get_group_id(1), sum);
			}`),
			Params: []kernel.Param{
				{Name: "frame", Kind: kernel.Image},
				{Name: "out", Kind: kernel.Matrix, Direction: kernel.Out, Output: fixed(kernel.Format{Shape: []int{2, 3}})},
			},
		})
		made := run(t, k, kernel.Args{"frame": gray(17, 5, 3)})
		assert.Equal(t, slices.Repeat([]int32{96}, 6), read[int32](t, made.Tensors["out"]))
	})
}
