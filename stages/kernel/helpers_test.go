package kernel_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eachOpenCL runs a subtest on every OpenCL device.
func eachOpenCL(t *testing.T, test func(t *testing.T, device *interop.Device)) {
	names := devicetest.Names()
	require.Contains(t, names, "opencl:0", "run the tests through make")
	for _, name := range names {
		if strings.HasPrefix(name, "opencl") {
			t.Run(name, func(t *testing.T) { test(t, devicetest.Open(t, name)) })
		}
	}
}

func text(code string) kernel.Source { return kernel.Source{Text: code} }

func sample(t *testing.T, path string) kernel.Source {
	source, err := kernel.ReadSource("../../samples/" + path)
	require.NoError(t, err)
	return source
}

func build(t *testing.T, device *interop.Device, config kernel.Config) *kernel.Kernel {
	t.Helper()
	k, err := kernel.New(device, config)
	require.NoError(t, err)
	t.Cleanup(k.Close)
	return k
}

func run(t *testing.T, k *kernel.Kernel, args kernel.Args) kernel.Outputs {
	t.Helper()
	made, err := k.Run(args)
	require.NoError(t, err)
	t.Cleanup(made.Release)
	return made
}

func fixed(format kernel.Format) func(kernel.Formats) (kernel.Format, error) {
	return func(kernel.Formats) (kernel.Format, error) { return format, nil }
}

func like(name string) func(kernel.Formats) (kernel.Format, error) {
	return func(in kernel.Formats) (kernel.Format, error) { return in[name], nil }
}

// tensorOf returns a tensor that has one axis, unless a shape is given. The test may release it early.
func tensorOf[T any](
	t *testing.T, device *interop.Device, dtype interop.DType, values []T, shape ...int,
) *interop.Tensor {
	t.Helper()
	if shape == nil {
		shape = []int{len(values)}
	}
	tensor, err := device.NewTensor(dtype, shape...)
	require.NoError(t, err)
	t.Cleanup(tensor.Release)
	bytes, err := tensor.Map(interop.Write)
	require.NoError(t, err)
	copy(bytes, compute.Cast[byte](values))
	require.NoError(t, tensor.Unmap())
	return tensor
}

func read[T any](t *testing.T, tensor *interop.Tensor) []T {
	t.Helper()
	bytes, err := tensor.Map(interop.Read)
	require.NoError(t, err)
	defer func() { require.NoError(t, tensor.Unmap()) }()
	return slices.Clone(compute.Cast[T](bytes))
}

func gray(width, height, level int) *interop.Frame {
	return planes.Paint(interop.Gray8, width, height, 0, func(_, _, _ int) int { return level })
}
