package mask

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// holds is the definition of a patch, for one pixel.
func holds(p Patch, x, y float64) bool {
	if x < p.Clip[0] || y < p.Clip[1] || x >= p.Clip[2] || y >= p.Clip[3] {
		return false
	}
	u := min(max((x-p.Origin[0])/p.CellSize[0]-0.5, 0), float64(p.Cells.X-1))
	v := min(max((y-p.Origin[1])/p.CellSize[1]-0.5, 0), float64(p.Cells.Y-1))
	var sum float64
	for i, logit := range p.Logits {
		across, down := math.Abs(u-float64(i%p.Cells.X)), math.Abs(v-float64(i/p.Cells.X))
		sum += float64(logit) * max(1-across, 0) * max(1-down, 0)
	}
	return sum > 0
}

func randomPatch(random *rand.Rand) Patch {
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	p := Patch{
		Cells:    image.Pt(1+random.IntN(6), 1+random.IntN(6)),
		Origin:   [2]float64{between(-5, 10), between(-5, 10)},
		CellSize: [2]float64{between(0.3, 6), between(0.3, 6)},
		Clip:     [4]float64{between(-9, 9), between(-9, 9), between(5, 30), between(5, 30)},
	}
	bias := between(-2, 2)
	for range p.Cells.X * p.Cells.Y {
		p.Logits = append(p.Logits, float32(random.NormFloat64()+bias))
	}
	return p
}

func TestEveryFormOfAMaskHasThePixelsOfItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	size := image.Pt(20, 16)
	for range 300 {
		first, second := randomPatch(random), randomPatch(random)
		by := [2]float64{random.NormFloat64() * 3, random.NormFloat64() * 3}
		m := New(size, first).Union(New(size, second).Shifted(by)).Cropped([4]float64{2, 0, 99, 99})

		alpha := m.Alpha()
		counts, area := []int{0}, 0
		for x := range size.X {
			for y := range size.Y {
				centreX, centreY := float64(x)+0.5, float64(y)+0.5
				isInside := x >= 2 && (holds(first, centreX, centreY) || holds(second, centreX-by[0], centreY-by[1]))
				if isInside != (alpha.AlphaAt(x, y).A == 255) {
					require.Fail(t, "wrong pixel", "%d,%d of %+v", x, y, m)
				}
				if isInside != (len(counts)%2 == 0) {
					counts = append(counts, 0)
				}
				counts[len(counts)-1]++
				if isInside {
					area++
				}
			}
		}
		require.Equal(t, counts, m.RLE())
		require.Equal(t, area, m.Area())
		require.Equal(t, counts, FromAlpha(size, alpha).RLE())
	}
}

func TestAFullMasksRLEStartsWithNoZeros(t *testing.T) {
	full := Patch{Logits: []float32{1}, Cells: image.Pt(1, 1), CellSize: [2]float64{1, 1}, Clip: [4]float64{0, 0, 3, 2}}
	require.Equal(t, []int{0, 6}, New(image.Pt(3, 2), full).RLE())
}

// BenchmarkRLE encodes an ellipse of 300×720 pixels in a 1080p picture.
func BenchmarkRLE(b *testing.B) {
	p := Patch{Cells: image.Pt(25, 60), CellSize: [2]float64{12, 12}, Clip: [4]float64{0, 0, 300, 720}}
	for i := range 25 * 60 {
		p.Logits = append(p.Logits, float32(1-math.Hypot(float64(i%25)/12-1, float64(i/25)/30-1)))
	}
	for b.Loop() {
		New(image.Pt(1920, 1080), p).RLE()
	}
}
