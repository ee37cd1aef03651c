package boxgrid

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomBox(random *rand.Rand) Box {
	x, y := math.Round(random.NormFloat64()*300), random.NormFloat64()*300
	box := Box{x, y, x + math.Round(math.Exp(random.Float64()*7)), y + math.Exp(random.Float64()*8-2)}
	if random.IntN(10) == 0 {
		odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e30, -1e30, x, 0}
		box[random.IntN(4)] = odd[random.IntN(len(odd))]
	}
	return box
}

func TestAGridFindsExactlyTheBoxesThatOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var grid Grid
	var boxes []Box
	for range 600 {
		box := randomBox(random)
		var want []int
		for index, other := range boxes {
			if min(box[2], other[2]) > max(box[0], other[0]) && min(box[3], other[3]) > max(box[1], other[1]) {
				want = append(want, index)
			}
		}
		require.Equal(t, want, slices.Sorted(grid.Overlapping(box)), "%v among %d", box, grid.Len())
		for range grid.Overlapping(box) {
			break // a search that went on would panic
		}
		grid.Add(box)
		boxes = append(boxes, box)
	}
}
