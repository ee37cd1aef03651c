package track

import (
	"image"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

var gateView = image.Rect(0, 0, 640, 480)

// moment is a frame of a made-up scene.
type moment struct {
	// moving goes speed pixels to the right, and replaced shows something new.
	moving, replaced image.Rectangle
	speed            float64
	// found is what a detector would find.
	found image.Rectangle
}

func (m moment) flow() *Flow {
	flow := newFlow(motion.Scene{Zoom: 1}, make([]motion.Vector, 40*30), 16, gateView.Size())
	flow.reach = 32
	if m.speed != 0 && !m.moving.Empty() {
		flow.Scene.Regions = []motion.Region{{Box: m.moving, Velocity: [2]float64{m.speed, 0}}}
	}
	for block := range flow.blocksIn(m.moving) {
		flow.vectors[block].X = int16(-4 * m.speed)
	}
	costs := make([]uint16, len(flow.vectors))
	for block := range flow.blocksIn(m.replaced) {
		costs[block] = 20000
	}
	flow.setCosts(costs)
	return flow
}

// dueFrames shows a scene to a gate at 10 frames/s, and returns the frames that are due.
func dueFrames(count int, momentAt func(number int) moment) (due []int) {
	var gate Gate
	for number := range count {
		frame := &interop.Frame{Surface: interop.Surface{Width: gateView.Dx(), Height: gateView.Dy()}}
		frame.Time = time.Duration(number) * time.Second / 10
		m := momentAt(number)
		flow := m.flow()
		if number == 0 {
			flow = nil
		}
		if !gate.Due(frame, flow) {
			continue
		}
		due = append(due, number)
		if m.found.Empty() {
			gate.Found(nil)
		} else {
			gate.Found([]infer.Detection{{Box: infer.BoxOf(m.found)}})
		}
	}
	return due
}

func TestMotionThatShowsNoObjectOpensTheGateLessAndLess(t *testing.T) {
	tree := image.Rect(320, 96, 480, 320)
	jitter := func(number int) moment { return moment{moving: tree, speed: float64(number%2*4 - 2)} }
	assert.Equal(t, []int{0, 30, 60}, dueFrames(90, jitter))

	due := dueFrames(600, func(number int) moment {
		if number >= 585 {
			return moment{moving: image.Rect(32, 96, 96, 224), speed: 5}
		}
		return moment{moving: tree, speed: 6 * math.Sin(float64(number)/2)}
	})
	late := slices.DeleteFunc(slices.Clone(due), func(number int) bool { return number < 200 || number >= 585 })
	assert.LessOrEqual(t, len(late), 14, "little more than MaxAge asks for")
	assert.True(t, slices.Contains(due, 585) || slices.Contains(due, 586), "motion elsewhere is still new")
}

func TestABoxOpensTheGate(t *testing.T) {
	start := image.Rect(96, 96, 192, 288)
	after := func(frames int) image.Rectangle { return start.Add(image.Pt(4*frames, 0)) }

	assert.Equal(t, []int{0, 6}, dueFrames(20, func(number int) moment {
		if number > 4 {
			return moment{found: after(4)}
		}
		return moment{moving: after(number), speed: 4, found: after(number)}
	}), "when it stops")

	assert.Equal(t, []int{0, 5, 9}, dueFrames(20, func(number int) moment {
		switch {
		case number == 5 || number == 9:
			return moment{replaced: start}
		case number < 5:
			return moment{found: start}
		}
		return moment{}
	}), "when it vanishes at once, and when something takes its place")

	walking := func(number int) moment { return moment{moving: after(number), speed: 4, found: after(number)} }
	assert.Equal(t, []int{0, 7, 19, 44}, dueFrames(60, walking), "less often as it keeps its course")

	behindAWall := dueFrames(60, func(number int) moment {
		m := walking(number)
		m.moving = m.moving.Intersect(image.Rect(0, 0, after(25).Max.X, 480))
		return m
	})
	assert.InDelta(t, 30, behindAWall[3], 1, "when its front no longer moves")
}
