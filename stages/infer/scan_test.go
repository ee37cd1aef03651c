package infer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func randomOutput(t *testing.T, random *rand.Rand, device *interop.Device, shape ...int) (Array, *interop.Tensor) {
	floats, halves := make([]float32, elements(shape)), make([]float16.Float16, elements(shape))
	for i := range floats {
		if floats[i] = random.Float32()*3 - 1; random.IntN(500) == 0 {
			floats[i] = float32(math.NaN())
		}
		halves[i] = float16.Fromfloat32(floats[i])
	}
	array := Array{DType: interop.F32, Shape: shape, Data: compute.Cast[byte](floats)}
	if random.IntN(2) == 0 {
		array.DType, array.Data = interop.F16, compute.Cast[byte](halves)
	}
	tensor, err := device.NewTensor(array.DType, shape...)
	require.NoError(t, err)
	t.Cleanup(tensor.Release)
	bytes, err := tensor.Map(interop.Write)
	require.NoError(t, err)
	copy(bytes, array.Data)
	require.NoError(t, errors.Join(tensor.Unmap(), tensor.Wait()))
	return array, tensor
}

func TestScanKernelMatchesItsTwin(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		if device.Kind() == interop.Go || device.Kind() == interop.CPU {
			t.Skip("the twin is what runs there")
		}
		random, cases, total := rand.New(rand.NewPCG(1, 2)), devicetest.Cases(60, 15), 0
		for range cases {
			rows, anchors, classes := 1+random.IntN(4), 1+random.IntN(300), 1+random.IntN(20)
			first, firstTensor := randomOutput(t, random, device, rows, anchors, 5+maxExtras)
			second, secondTensor := randomOutput(t, random, device, rows, classes+1, anchors)
			arrays := []Array{first, second}
			table, scores := tableView(portsOf(arrays), 0), tableView(portsOf(arrays), 1)
			scores.anchor, scores.column = scores.column, scores.anchor
			layers := make([]layer, 1+random.IntN(3))
			for i := range layers {
				layers[i].scan = scan{
					box: table, object: table.from(4), scores: scores, extra: table.from(5), hasObject: random.Int32N(2),
					anchors: 1 + random.Int32N(int32(anchors)), classes: int32(classes), extras: maxExtras * random.Int32N(2), activation: activation(random.IntN(3)),
				}
			}
			least, used := random.Float32()*1.2, 1+random.IntN(rows)
			got, err := scanOnDevice(layers, []*interop.Tensor{firstTensor, secondTensor}, used, least)
			require.NoError(t, err)
			slices.SortFunc(got, func(a, b candidate) int {
				return cmp.Or(cmp.Compare(a.layer, b.layer), cmp.Compare(a.row, b.row), cmp.Compare(a.anchor, b.anchor))
			})
			want := scanOnHost(layers, arrays, used, least)
			require.Len(t, got, len(want))
			for i, c := range got {
				require.InDelta(t, want[i].score, c.score, 1e-4)
				if c.score = want[i].score; c.score != c.score { //nolint:gocritic,staticcheck // NaN has no best class
					c.class = want[i].class
				}
				require.Equal(t, fmt.Sprint(want[i]), fmt.Sprint(c)) // as text, NaN equals itself
			}
			total += len(got)
		}
		require.Greater(t, total, 17*int(cases))
	})
}

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, program)
}
