package track

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// observe shows detections at a time in milliseconds, and returns their numbers.
func observe(tracker *Tracker, milliseconds int, o Observation, detections ...infer.Detection) (numbers []int) {
	o.Time, o.Detections = time.Duration(milliseconds)*time.Millisecond, detections
	tracker.Observe(o)
	for _, d := range detections {
		numbers = append(numbers, d.Track)
	}
	return numbers
}

// fieldOf gives each block of a 640×368 picture the step that a function names for the block's centre.
func fieldOf(scene motion.Scene, step func(image.Point) image.Point) *Flow {
	var vectors []motion.Vector
	for i := range 40 * 23 {
		v := step(image.Pt(i%40*16+8, i/40*16+8)).Mul(-4)
		vectors = append(vectors, motion.Vector{X: int16(v.X), Y: int16(v.Y)})
	}
	scene.Zoom = 1
	return newFlow(scene, vectors, 16, image.Pt(640, 368))
}

func TestATrackIsConfirmedByTimeOrByASureScore(t *testing.T) {
	var tracker Tracker
	none := Observation{}
	assert.Equal(t, []int{1}, observe(&tracker, 0, none, at(500, 500, 0.4)), "a single picture gives its detections")
	assert.Equal(t, []int{0, 0}, observe(&tracker, 40, none, at(0, 0, 0.5), at(200, 0, 0.5)))
	assert.Equal(t, []int{0, 2}, observe(&tracker, 80, none, at(0, 0, 0.5), at(0, 300, 0.9)))
	assert.Equal(t, []int{0}, observe(&tracker, 200, Observation{Carried: true}, at(0, 0, 0.5)))
	assert.Equal(t, []int{3}, observe(&tracker, 240, none, at(0, 0, 0.5)))
	assert.Equal(t, []int{0}, observe(&tracker, 280, none, at(200, 0, 0.5)), "the stray was forgotten")
	assert.Equal(t, []int{4}, observe(&tracker, 5000, none, at(900, 0, 0.4)), "so does a very low frame rate")
	assert.Equal(t, []int{1, 2, 3}, tracker.Ended())
	assert.Equal(t, []int{4}, observe(&tracker, 15000, none, at(900, 0, 0.4)))

	eager := Tracker{Config: Config{SureScore: new(0.0)}}
	observe(&eager, 0, none)
	assert.Equal(t, []int{1}, observe(&eager, 40, none, at(0, 0, 0.1)))
}

func TestLifetimesAndPredictionGoByTime(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		maxStep := []int{40, 200, 900}[seed%3]
		tracker := Tracker{Config: Config{MaxLost: 3 * time.Second}}
		var lastSeen int
		for now := 0; now < 14000; now += 1 + random.IntN(maxStep) {
			if isHidden := now > 4000 && now < 5000 || now > 8000; !isHidden {
				require.Equal(t, []int{1}, observe(&tracker, now, Observation{}, at(0.06*float64(now), 0, 0.9)), seed)
				lastSeen = now
				continue
			}
			observe(&tracker, now, Observation{})
			require.Equal(t, now-lastSeen > 3000, tracker.IsIdle(), seed)
		}
	}
}

func TestNumbersComeInOrderAndEndOnce(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tracker Tracker
		var ended []int
		var newest, now int
		for range 200 {
			now += random.IntN(1 + int(seed)*20)
			people := crowd(random, random.IntN(9), 0, 60)
			for i := range people {
				people[i].Score = random.Float64()
			}
			o := Observation{Cut: random.IntN(40) == 0, Weak: crowd(random, 3, 0, 60)}
			numbers := observe(&tracker, now, o, people...)
			ended = append(ended, tracker.Ended()...)
			for _, number := range numbers {
				require.LessOrEqual(t, number, newest+1)
				require.NotContains(t, ended, number)
				newest = max(newest, number)
			}
		}
		tracker.Reset()
		ended = append(ended, tracker.Ended()...)
		slices.Sort(ended)
		require.Len(t, ended, newest)
		require.Len(t, slices.Compact(ended), newest)
	}
}

func TestTheClassIsVotedOn(t *testing.T) {
	var tracker Tracker
	var labels string
	for frame, index := range []int{0, 0, 1, 0, 1, 1, 1, 0} {
		found := []infer.Detection{at(0, 0, 0.75)}
		found[0].Index, found[0].Label = index, "ab"[index:index+1]
		require.Equal(t, []int{1}, observe(&tracker, 40*frame, Observation{}, found...))
		labels += found[0].Label
	}
	assert.Equal(t, "aaaaaabb", labels)
}

func TestAPanDoesNotHandATrackToItsNeighbour(t *testing.T) {
	step := func(image.Point) image.Point { return image.Pt(50, 0) }
	for name, scene := range map[string]motion.Scene{"pan": {Shift: [2]float64{50, 0}}, "false cut": {Cut: true}} {
		var tracker Tracker
		observe(&tracker, 0, Observation{}, at(100, 0, 0.9), at(200, 0, 0.9))
		observe(&tracker, 500, Observation{})
		// The flow is that of pictures of half the size.
		o := Observation{Flow: fieldOf(scene, step), Size: image.Pt(1280, 736), Cut: scene.Cut}
		assert.Equal(t, []int{1, 2}, observe(&tracker, 1000, o, at(200, 0, 0.9), at(300, 0, 0.9)), name)
	}
}

func TestVectorsFollowObjectsThatSwapPlaces(t *testing.T) {
	left, right := at(100, 100, 0.9), at(170, 100, 0.9)
	flow := fieldOf(motion.Scene{}, func(p image.Point) image.Point {
		switch {
		case p.In(left.Box.Rectangle()):
			return image.Pt(-70, 0)
		case p.In(right.Box.Rectangle()):
			return image.Pt(70, 0)
		}
		return image.Point{}
	})
	var tracker Tracker
	observe(&tracker, 0, Observation{}, left, right)
	assert.Equal(t, []int{2, 1}, observe(&tracker, 1000, Observation{Flow: flow}, left, right))
}

func TestACutEndsTracksUnlessTheFramesAreFarApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(image.Point) image.Point { return image.Pt(random.IntN(99)-49, random.IntN(99)-49) }
	cut := Observation{Flow: fieldOf(motion.Scene{Cut: true}, noise)}
	for step, want := range map[int][]int{40: {3, 4}, 1000: {1, 3}} {
		var tracker Tracker
		observe(&tracker, 0, Observation{}, at(0, 0, 0.9), at(300, 0, 0.9))
		assert.Equal(t, want, observe(&tracker, step, cut, at(0, 0, 0.9), at(350, 0, 0.9)))
	}
}

func TestANewcomerDoesNotTakeTheNumberOfAnObjectThatLeft(t *testing.T) {
	var tracker Tracker
	o := Observation{Region: image.Rect(0, 0, 400, 400)}
	for now := 0; now <= 4000; now += 200 {
		observe(&tracker, now, o, at(200+0.04*float64(now), 100, 0.9))
	}
	observe(&tracker, 4200, o)
	assert.Equal(t, []int{2}, observe(&tracker, 4800, o, at(360, 100, 0.9)))
}

func TestABoxMayGrowFastAtTheEdge(t *testing.T) {
	var tracker Tracker
	o := Observation{Region: image.Rect(0, 0, 800, 400)}
	head, body := at(0, 0, 0.9), at(0, 0, 0.9)
	head.Box, body.Box = infer.Box{200, 290, 300, 400}, infer.Box{210, 140, 420, 400}
	observe(&tracker, 0, o, head)
	assert.Equal(t, []int{1}, observe(&tracker, 500, o, body))
}
