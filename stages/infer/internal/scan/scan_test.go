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
				if layers[i].Activation != Softmax {
					layers[i].EveryClass = random.Int32N(2)
				}
			}
			minScore, used := random.Float32()*1.2, 1+random.IntN(rows)
			onDevice := &Outputs{tensors: []*interop.Tensor{firstTensor, secondTensor}}
			got, err := onDevice.Scan(layers, used, minScore)
			require.NoError(t, err)
			slices.SortFunc(got, func(a, b Candidate) int {
				return int(cmp.Or(a.Layer-b.Layer, a.Row-b.Row, a.Anchor-b.Anchor, a.Class-b.Class))
			})
			want := OnHost(arrays).scanOnHost(layers, used, minScore)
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

func TestGatherKernelMatchesItsReferenceAndDownloadsOnlyTheWindows(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		if device.Kind() == interop.Go || device.Kind() == interop.CPU {
			t.Skip("the reference implementation is what runs there")
		}
		random := rand.New(rand.NewPCG(3, 4))
		for range devicetest.Cases(30, 8) {
			rows, anchors, coefficients := 1+random.Int32N(3), 1+random.Int32N(6), random.Int32N(2)*(1+random.Int32N(8))
			width, height := 1+random.Int32N(60), 1+random.Int32N(60)
			values, valuesTensor := randomOutput(t, random, device, int(rows), int(width*height+8), int(anchors))
			planes, planesTensor := randomOutput(t, random, device, int(rows), 8, int(height), int(width))
			arrays := []modelio.Array{values, planes}
			ports := modelio.PortsOf(arrays)
			source := Source{
				Values: Table(ports, 0).Transposed(), Prototypes: Table(ports, 1), Coefficients: coefficients, Width: width,
			}
			windows := []Window{{Width: width, Height: height}}
			for range random.IntN(5) {
				w := Window{Row: random.Int32N(rows), Anchor: random.Int32N(anchors)}
				w.Left, w.Top = random.Int32N(width), random.Int32N(height)
				w.Width, w.Height = 1+random.Int32N(width-w.Left), 1+random.Int32N(height-w.Top)
				windows = append(windows, w)
			}

			_, before := (*compute.Device)(device).Traffic()
			got, err := (&Outputs{tensors: []*interop.Tensor{valuesTensor, planesTensor}}).Gather(source, windows)
			require.NoError(t, err)
			_, after := (*compute.Device)(device).Traffic()
			want, err := OnHost(arrays).Gather(source, windows)
			require.NoError(t, err)
			require.InDeltaSlice(t, slices.Concat(want...), slices.Concat(got...), 1e-4)
			require.LessOrEqual(t, int(after-before), 4*len(slices.Concat(want...)))
		}
	})
}

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, program)
}
