package track

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/infer"
)

func bestWorth(links []link, rows, columns uint) float64 {
	if len(links) == 0 {
		return 0
	}
	l, without := links[0], bestWorth(links[1:], rows, columns)
	if rows>>l.row&1 != 0 || columns>>l.column&1 != 0 {
		return without
	}
	return max(without, l.worth+bestWorth(links[1:], rows|1<<l.row, columns|1<<l.column))
}

func TestAssignIsAsGoodAsTryingEveryWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var links []link
		for row := range random.IntN(6) {
			for column := range 6 {
				if random.IntN(2) == 0 {
					links = append(links, link{row, column, float64(1+random.IntN(8)) / 8})
				}
			}
		}
		rows, columns, worth := map[int]bool{}, map[int]bool{}, 0.0
		for _, l := range assign(links) {
			require.Contains(t, links, l)
			require.False(t, rows[l.row] || columns[l.column])
			rows[l.row], columns[l.column], worth = true, true, worth+l.worth
		}
		require.Equal(t, bestWorth(links, 0, 0), worth, links)
	}
}

// scene feeds a tracker at 25 frames/s.
type scene struct {
	Tracker
	frame int
}

func at(x, y, score float64) infer.Detection {
	return infer.Detection{Class: infer.Class{Score: score}, Box: infer.Box{x, y, x + 40, y + 80}}
}

func (s *scene) show(detections ...infer.Detection) (numbers []int) {
	s.frame++
	s.Update(time.Duration(s.frame)*time.Second/25, detections, 0.5)
	for _, d := range detections {
		numbers = append(numbers, d.Track)
	}
	return numbers
}

func TestNumbersLastThroughAnOcclusionAndAreNeverReused(t *testing.T) {
	var s scene
	for frame := range 60 {
		if frame >= 20 && frame < 40 { // it comes out two and a half widths further on
			s.show()
		} else {
			require.Equal(t, []int{1}, s.show(at(5*float64(frame), 0, 0.9)), frame)
		}
	}
	for range 51 {
		s.show()
	}
	assert.Equal(t, []int{2}, s.show(at(500, 0, 0.9)))
	s.Reset()
	assert.Equal(t, []int{3}, s.show(at(500, 0, 0.9)))
}

func TestWeakDetectionsKeepATrackAndStartNone(t *testing.T) {
	var s scene
	s.show(at(0, 0, 0.9))
	for frame := range 100 { // far longer than a lost track lasts
		require.Equal(t, []int{1, 0}, s.show(at(0, 2*float64(frame), 0.2), at(300, 0, 0.2)))
	}
	flickered := at(0, 200, 0.9)
	flickered.Index = 3
	assert.Equal(t, []int{1}, s.show(flickered))
}

func TestSomethingThatFlickersAsItEntersHasOneNumber(t *testing.T) {
	var s scene
	s.show()
	assert.Equal(t, []int{1}, s.show(at(0, 0, 0.6)))
	s.show()
	assert.Equal(t, []int{1}, s.show(at(22, 0, 0.6)))
}

func TestCrossingObjectsKeepTheirNumbers(t *testing.T) {
	for seed := range uint64(50) {
		random, s := rand.New(rand.NewPCG(seed, 0)), scene{}
		jitter := func() float64 { return random.NormFloat64() }
		for frame := range 80 {
			x := 6 * float64(frame)
			right, left := at(x+jitter(), jitter(), 0.9), at(480-x+jitter(), 12+jitter(), 0.8)
			switch overlap := right.Box.IoU(left.Box); {
			case overlap > 0.45:
				require.Equal(t, []int{1}, s.show(right), seed)
			case frame > 0 && random.IntN(2) == 0:
				require.Equal(t, []int{2, 1}, s.show(left, right), seed)
			default:
				require.Equal(t, []int{1, 2}, s.show(right, left), seed)
			}
		}
	}
}
