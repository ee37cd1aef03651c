package motion

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// texture is smooth noise around level 128, which can be sampled anywhere.
func texture(seed uint64) func(x, y float64) float64 {
	const size = 128
	random, lattice := rand.New(rand.NewPCG(seed, 4)), make([]float64, size*size)
	for i := range lattice {
		lattice[i] = 2*random.Float64() - 1
	}
	return func(x, y float64) float64 {
		level := 128.0
		for _, scale := range []float64{3.7, 11, 31} {
			u, v := x/scale+1000+scale, y/scale+1000
			i, j := int(u), int(v)
			a, b := (1-math.Cos(math.Pi*(u-float64(i))))/2, (1-math.Cos(math.Pi*(v-float64(j))))/2
			at := func(i, j int) float64 { return lattice[j%size*size+i%size] }
			level += 30 * ((at(i, j)*(1-a)+at(i+1, j)*a)*(1-b) + (at(i, j+1)*(1-a)+at(i+1, j+1)*a)*b)
		}
		return level
	}
}

func grey(width, height int, level func(x, y float64) float64) Picture {
	return Picture{Frame: planes.Paint(interop.Gray8, width, height, 0, func(_, x, y int) int {
		return clamp(int(math.Round(level(float64(x), float64(y)))), 0, 255)
	})}
}

func shifted(level func(x, y float64) float64, right, down float64) func(x, y float64) float64 {
	return func(x, y float64) float64 { return level(x-right, y-down) }
}

func elements[T any](t *testing.T, tensor *interop.Tensor) []T {
	t.Helper()
	data, err := tensor.Map(interop.Read)
	require.NoError(t, err)
	defer func() { require.NoError(t, tensor.Unmap()) }()
	return slices.Clone(compute.Cast[T](data))
}

// found is a Result that has been copied to the host.
type found struct {
	forward, backward []Vector
	costs             []uint16
	modes             [][4]uint8
	scenes            []Scene
}

func estimator(t *testing.T, device *interop.Device) *Estimator {
	e, err := New(device)
	require.NoError(t, err)
	return e
}

func estimate(t *testing.T, device *interop.Device, config Config, requests ...Request) found {
	t.Helper()
	r, err := estimator(t, device).Estimate(config, requests...)
	require.NoError(t, err)
	defer r.Release()
	f := found{
		forward:  elements[Vector](t, r.Forward),
		backward: elements[Vector](t, r.Backward),
		costs:    elements[uint16](t, r.Costs),
		modes:    elements[[4]uint8](t, r.Modes),
	}
	if !config.NoScenes && len(requests[0].Forward) > 0 {
		f.scenes, err = r.Scenes()
		require.NoError(t, err)
	}
	return f
}

func check(t *testing.T, device *interop.Device, config Config, request Request, skips []Skip) []uint16 {
	t.Helper()
	costs, err := estimator(t, device).Check(config, request, skips)
	require.NoError(t, err)
	defer costs.Release()
	return elements[uint16](t, costs)
}

func intra(t *testing.T, device *interop.Device, metric Metric, pictures ...Picture) ([]uint8, []uint16) {
	t.Helper()
	modes, costs, err := estimator(t, device).Intra(metric, pictures...)
	require.NoError(t, err)
	defer release(modes, costs)
	return elements[uint8](t, modes), elements[uint16](t, costs)
}

func after(previous, current Picture) Request {
	return Request{Current: current, Forward: []Picture{previous}}
}
