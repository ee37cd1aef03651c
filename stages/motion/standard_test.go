package motion

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

// lumaSample is H.264's 8.4.2.2.1 for one sample, with the standard's letters and none of the product's planes.
func lumaSample(p func(x, y int) int, x, y int, v Vector) int {
	x, y = x+int(v.X>>2), y+int(v.Y>>2)
	taps := func(at func(i int) int) int { return at(-2) - 5*at(-1) + 20*at(0) + 20*at(1) - 5*at(2) + at(3) }
	across := func(x, y int) int { return taps(func(i int) int { return p(x+i, y) }) }
	down := func(x, y int) int { return taps(func(i int) int { return p(x, y+i) }) }
	half := func(sum int) int { return clamp((sum+16)>>5, 0, 255) }
	g, b, h, m, s := p(x, y), half(across(x, y)), half(down(x, y)), half(down(x+1, y)), half(across(x, y+1))
	j := clamp((taps(func(i int) int { return across(x, y+i) })+512)>>10, 0, 255)
	pair := [4][4][2]int{
		{{g, g}, {g, b}, {b, b}, {b, p(x+1, y)}},
		{{g, h}, {b, h}, {b, j}, {b, m}},
		{{h, h}, {h, j}, {j, j}, {j, m}},
		{{h, p(x, y+1)}, {h, s}, {j, s}, {m, s}},
	}[v.Y&3][v.X&3]
	return (pair[0] + pair[1] + 1) >> 1
}

func picture16(sample func(x, y int) int) Picture {
	return grey(16, 16, func(x, y float64) float64 { return float64(sample(int(x), int(y))) })
}

func TestInterpolationIsH264s(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	var noise [256]int
	for i := range noise {
		noise[i] = pick(random, 0, 255, random.IntN(256))
	}
	p := func(x, y int) int { return noise[16*clamp(y, 0, 15)+clamp(x, 0, 15)] }
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for i := range 64 {
			v := Vector{int16(i&3 + []int{0, -8, 44, -400}[i/16]), int16(i>>2&3 + []int{0, 12, -60, 8}[i/16])}
			request := after(picture16(p), picture16(func(x, y int) int { return lumaSample(p, x, y, v) }))
			skips := []Skip{{Forward: v, BackwardReference: NoReference}}
			require.Equal(t, []uint16{0}, check(t, device, Config{}, request, skips), "%v", v)
		}
	})
}

func TestCostsWorkedByHand(t *testing.T) {
	level := func(v int) Picture { return picture16(func(_, _ int) int { return v }) }
	dot := picture16(func(x, y int) int {
		if x == 5 && y == 6 {
			return 10
		}
		return 0
	})
	one := []Skip{{BackwardReference: NoReference}}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		// A flat difference has only its 16 DC terms of 16×3. A dot of 10 has 3×3 terms of 10.
		assert.Equal(t, []uint16{16 * 48 / 2}, check(t, device, Config{Metric: Haar}, after(level(0), level(3)), one))
		assert.Equal(t, []uint16{45}, check(t, device, Config{Metric: Haar}, after(level(0), dot), one))
		for weight, blend := range map[int]uint16{16: 125, 21: 133, 32: 150, 43: 167, 48: 175} {
			request := Request{Current: level(0), Forward: []Picture{level(100)}, Backward: []Picture{level(200)}}
			assert.Equal(t, []uint16{256 * blend}, check(t, device, Config{Weight: weight}, request, []Skip{{}}))
		}
	})
	for distance, want := range map[int]int{0: 0, 1: 5, 2: 20, 3: 23, 12: 48, 64: 72, 100: 108, 300: 255} {
		assert.Equal(t, want, vectorCost(costTables[NormalPenalty], distance))
	}
}

// The predictions are worked by hand from H.264's 8.3.1.2. The edge is
// A…H = 20, 40 … 160, I…L = 30, 60, 90, 120, M = 8.
func TestIntra4x4IsH264s(t *testing.T) {
	predictions := [9][16]int{
		{20, 40, 60, 80, 20, 40, 60, 80, 20, 40, 60, 80, 20, 40, 60, 80},
		{30, 30, 30, 30, 60, 60, 60, 60, 90, 90, 90, 90, 120, 120, 120, 120},
		{63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63, 63},
		{40, 60, 80, 100, 60, 80, 100, 120, 80, 100, 120, 140, 100, 120, 140, 155},
		{17, 22, 40, 60, 32, 17, 22, 40, 60, 32, 17, 22, 90, 60, 32, 17},
		{14, 30, 50, 70, 17, 22, 40, 60, 32, 14, 30, 50, 60, 17, 22, 40},
		{19, 17, 22, 40, 45, 32, 19, 17, 75, 60, 45, 32, 105, 90, 75, 60},
		{30, 50, 70, 90, 40, 60, 80, 100, 50, 70, 90, 110, 60, 80, 100, 120},
		{45, 60, 75, 90, 75, 90, 105, 113, 105, 113, 120, 120, 120, 120, 120, 120},
	}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for mode, prediction := range predictions {
			const x0, y0, block = 8, 8, 5 + 12
			modes, costs := intra(t, device, SAD, picture16(func(x, y int) int {
				x, y = x-x0, y-y0
				switch {
				case x == -1 && y == -1:
					return 8
				case x >= 0 && y == -1:
					return 20 * (x + 1)
				case x == -1 && y >= 0:
					return 30 * (y + 1)
				case x >= 0 && x < 4 && y >= 0 && y < 4:
					return prediction[4*y+x]
				}
				return 0
			}))
			assert.Equal(t, [2]int{mode, 0}, [2]int{int(modes[block]), int(costs[block])})
		}
	})
}

func TestLargerIntraBlocksAndChroma(t *testing.T) {
	// On a ramp, smoothing changes nothing and the plane is exact. Each case gives the modes for 16×16, 8×8 and chroma.
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, c := range []struct {
			across, down int
			want         [3]uint8
		}{{2, 0, [3]uint8{0, 0, 2}}, {0, 2, [3]uint8{1, 1, 1}}, {2, -2, [3]uint8{3, 4, 3}}} {
			frame := planes.Paint(interop.NV12, 48, 32, 0, func(_, x, y int) int { return 100 + c.across*x + c.down*y })
			modes, costs := intra(t, device, SAD, Picture{Frame: frame})
			middle := 4 * IntraBlocks
			assert.Equal(t, c.want, [3]uint8{modes[middle], modes[middle+1], modes[middle+21]})
			assert.Equal(t, [2]uint16{}, [2]uint16{costs[middle], costs[middle+21]})
		}
		// With no neighbours, only DC is allowed, and it is 128.
		modes, costs := intra(t, device, SAD, picture16(func(_, _ int) int { return 130 }))
		assert.Equal(t, [4]int{2, 512, 2, 128}, [4]int{int(modes[0]), int(costs[0]), int(modes[1]), int(costs[1])})

		// An 8×8 block's edge is smoothed: a spike of 80 in the row above comes down as 20, 40, 20.
		modes, costs = intra(t, device, SAD, picture16(func(x, y int) int {
			return map[int]map[int]int{7: {11: 80}, 8: {10: 20, 11: 40, 12: 20}}[min(y, 8)][x]
		}))
		assert.Equal(t, [2]int{0, 0}, [2]int{int(modes[4]), int(costs[4])})
	})
}
