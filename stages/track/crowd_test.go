package track

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// crowd returns people on a square lattice, whose boxes overlap their neighbours' so that all of them are connected.
func crowd(random *rand.Rand, count int, shift, jitter float64) (people []infer.Detection) {
	across := int(math.Sqrt(float64(count)))
	for i := range count {
		x, y := 20*float64(i%across)+shift, 40*float64(i/across)
		people = append(people, at(x+jitter*random.NormFloat64(), y+jitter*random.NormFloat64(), 0.9))
	}
	return people
}

// findLinksPlainly compares every track with every detection.
func findLinksPlainly(tracks []*track, detections []*infer.Detection, minIoU float64) (links []link) {
	for row, k := range tracks {
		for column, d := range detections {
			overlap := k.box().IoU(d.Box)
			if d.Index != k.class {
				overlap -= otherClassPenalty
			}
			if overlap > minIoU {
				links = append(links, link{row, column, (overlap - minIoU) * (1 + d.Score)})
			}
		}
	}
	return links
}

// The same links in the same order give the same assignment, and so the same tracks.
func TestTheIndexFindsTheSameLinksAsComparingAllPairs(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tracker Tracker
		for frame := range 4 {
			people := crowd(random, 1+random.IntN(200), 0, 15)
			var detections []*infer.Detection
			for i := range people {
				d := &people[i]
				d.Index, d.Score = random.IntN(2), random.Float64()
				d.Box[2] += 300 * math.Pow(random.Float64(), 8)
				detections = append(detections, d)
			}
			for _, minIoU := range []float64{strongIoU, weakIoU} {
				want := findLinksPlainly(tracker.tracks, detections, minIoU)
				require.Equal(t, want, findLinks(tracker.tracks, detections, minIoU))
			}
			tracker.Update(time.Duration(frame)*time.Second/25, people, 0.3)
		}
	}
}

// A step of half the spacing leaves every match in doubt, which makes the longest augmenting paths.
func BenchmarkTracker(b *testing.B) {
	for _, step := range []float64{2, 10} {
		for _, count := range []int{1000, 4000, 16000} {
			b.Run(fmt.Sprint(count, " boxes, steps of ", step), func(b *testing.B) {
				random := rand.New(rand.NewPCG(1, 1))
				first, second := crowd(random, count, 0, 1), crowd(random, count, step, 1)
				for b.Loop() {
					var tracker Tracker
					tracker.Update(0, first, 0.5)
					tracker.Update(time.Second/25, second, 0.5)
				}
			})
		}
	}
}
