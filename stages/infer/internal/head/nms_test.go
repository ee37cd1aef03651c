package head

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// crowd returns rotated boxes of many sizes. Their density does not depend on their number.
func crowd(random *rand.Rand, count int) []Detection {
	side := float32(20 * math.Sqrt(float64(count)))
	length := func() float32 { return float32(math.Exp(1.5 + 3*random.Float64())) }
	unit := convert.Geometry{}
	unit.Picture.Max.X, unit.Picture.Max.Y = 1, 1
	unit.Tensor = unit.Picture
	l := layout{isRotated: true}
	l.add(scan.Layer{}, fromRotated)
	detections := make([]Detection, count)
	for i := range detections {
		c := scan.Candidate{Box: [4]float32{random.Float32() * side, random.Float32() * side, length(), length()}}
		c.Extra[0] = random.Float32() * math.Pi
		detections[i] = l.decode(&c, unit)
	}
	return detections
}

func TestNMSKeepsWhatComparingEveryPairKeeps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, maxIoU := range []float64{0.001, 0.1, 0.45, 0.7, 1} {
		for _, l := range []layout{{}, {isRotated: true}} {
			suppression := nms{maxIoU: maxIoU}
			var suppressors []Detection
			for i, d := range crowd(random, 400) {
				isSuppressed := slices.ContainsFunc(suppressors, func(other Detection) bool {
					if l.isRotated {
						return ProbIoU(d.Corners, other.Corners) > maxIoU
					}
					return d.Box.IoU(other.Box) > maxIoU
				})
				require.Equal(t, !isSuppressed, l.survives(d, &suppression), "box %d at %g", i, maxIoU)
				if !isSuppressed || l.isRotated {
					suppressors = append(suppressors, d)
				}
			}
		}
	}
}

func BenchmarkNMS(b *testing.B) {
	for _, l := range []layout{{}, {isRotated: true}} {
		for _, count := range []int{1000, 10000} {
			detections := crowd(rand.New(rand.NewPCG(1, 2)), count)
			b.Run(fmt.Sprint("rotated=", l.isRotated, "/boxes=", count), func(b *testing.B) {
				for b.Loop() {
					suppression := nms{maxIoU: 0.45}
					for _, d := range detections {
						l.survives(d, &suppression)
					}
				}
			})
		}
	}
}
