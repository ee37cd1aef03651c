package scan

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
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func randomOutput(t *testing.T, r *rand.Rand, device *interop.Device, shape ...int) (modelio.Array, *interop.Tensor) {
	count := modelio.Elements(shape)
	floats, halves := make([]float32, count), make([]float16.Float16, count)
	for i := range floats {
		floats[i] = r.Float32()*3 - 1
		if r.IntN(500) == 0 {
			floats[i] = float32(math.NaN())
		}
		halves[i] = float16.Fromfloat32(floats[i])
	}
	array := modelio.Array{DType: interop.F32, Shape: shape, Data: compute.Cast[byte](floats)}
	if r.IntN(2) == 0 {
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

func TestScanKernelMatchesItsReference(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		if device.Kind() == interop.Go || device.Kind() == interop.CPU {
			t.Skip("the reference implementation is what runs there")
		}
		random, cases, total := rand.New(rand.NewPCG(1, 2)), devicetest.Cases(60, 15), 0
		for range cases {
			rows, anchors, classes := 1+random.IntN(4), 1+random.IntN(300), 1+random.IntN(20)
			first, firstTensor := randomOutput(t, random, device, rows, anchors, 5+MaxExtras)
			second, secondTensor := randomOutput(t, random, device, rows, classes+1, anchors)
			arrays := []modelio.Array{first, second}
			table, scores := Table(modelio.PortsOf(arrays), 0), Table(modelio.PortsOf(arrays), 1).Transposed()
			layers := make([]Layer, 1+random.IntN(3))
			for i := range layers {
				layers[i] = Layer{
					Box: table, Objectness: table.FromColumn(4), Scores: scores, Extra: table.FromColumn(5),
					HasObjectness: random.Int32N(2), Anchors: 1 + random.Int32N(int32(anchors)), Classes: int32(classes),
					Extras: MaxExtras * random.Int32N(2), Activation: Activation(random.IntN(3)),
				}
			}
			minScore, used := random.Float32()*1.2, 1+random.IntN(rows)
			got, err := withKernel(layers, []*interop.Tensor{firstTensor, secondTensor}, used, minScore)
			require.NoError(t, err)
			slices.SortFunc(got, func(a, b Candidate) int {
				return cmp.Or(cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.Row, b.Row), cmp.Compare(a.Anchor, b.Anchor))
			})
			want := OnHost(layers, arrays, used, minScore)
			require.Len(t, got, len(want))
			for i, c := range got {
				require.InDelta(t, want[i].Score, c.Score, 1e-4)
				c.Score = want[i].Score
				if math.IsNaN(float64(c.Score)) { // NaN has no best class
					c.Class = want[i].Class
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
