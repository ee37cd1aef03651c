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

func TestACrowdKeepsItsNumbersWithABoundedNumberOfLinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var tracker Tracker
	for frame := range 5 {
		people := crowd(random, 400, 2*float64(frame), 1)
		tracker.Update(time.Duration(frame)*time.Second/25, people, 0.3)
		for i, d := range people {
			require.Equal(t, i+1, d.Track)
		}
	}
	for _, k := range tracker.tracks {
		k.predict(60)
	}
	links := matcher{}.findLinks(tracker.tracks, candidatesOf(Observation{Detections: crowd(random, 400, 0, 1)}))
	require.LessOrEqual(t, len(links), 400*maxLinks)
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
