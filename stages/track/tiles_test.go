package track

import (
	"image"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// dueTiles shows a gate 100 frames of 4K at 25 frames/s, and returns the tiles that are due, by frame.
func dueTiles(sceneAt func(number int) motion.Scene) map[int][]bool {
	tiles := []image.Rectangle{image.Rect(0, 0, 640, 640), image.Rect(1000, 0, 1640, 640), image.Rect(2000, 0, 2640, 640)}
	var gate Gate
	due := map[int][]bool{}
	for number := range 100 {
		frame := &interop.Frame{Surface: interop.Surface{Width: uhd.Dx(), Height: uhd.Dy()}}
		frame.Time = time.Duration(number) * time.Second / 25
		flow := &Flow{Scene: sceneAt(number)}
		flow.Scene.Zoom = 1
		if chosen := gate.DueTiles(frame, flow, tiles); chosen != nil {
			due[number] = chosen
		}
	}
	return due
}

func TestDueTiles(t *testing.T) {
	all := []bool{true, true, true}
	mover := motion.Region{Box: image.Rect(96, 96, 128, 128), Velocity: [2]float64{1, 0}}
	twitch := motion.Region{Box: image.Rect(1200, 96, 1232, 128), Velocity: [2]float64{1, 0}}

	assert.Equal(t, map[int][]bool{0: all, 10: all, 85: all},
		dueTiles(func(number int) motion.Scene { return motion.Scene{Cut: number == 10} }))

	assert.Equal(t, map[int][]bool{0: all, 32: {true, true, false}, 64: {true, false, false}, 75: all},
		dueTiles(func(number int) motion.Scene {
			if number == 5 {
				return motion.Scene{Regions: []motion.Region{mover, twitch}}
			}
			return motion.Scene{Regions: []motion.Region{mover}}
		}), "a small mover opens the gate, for every tile in which anything moved")

	assert.Equal(t, map[int][]bool{0: all, 32: all, 64: all, 96: all},
		dueTiles(func(int) motion.Scene {
			return motion.Scene{Shift: [2]float64{0.5, 0}, Regions: []motion.Region{mover}}
		}), "a slow pan moves everything")
}
