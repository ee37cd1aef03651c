package track

import (
	"cmp"
	"image"
	"math"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// DefaultMaxAge is the longest time that a [Gate] goes without the model, by default.
const DefaultMaxAge = 3 * time.Second

// These say how much may happen before the model runs again.
const (
	// A moving region may travel its own size. At the picture's edge, where objects come and go, the region may travel
	// only a quarter of its size.
	maxTravel, maxTravelAtEdge = 1.0, 0.25
	// Noise makes small regions. A region's side therefore counts as at least minRegionSide of the picture's shorter
	// side, and a region that covers less than fullWeightArea of the picture counts for less.
	minRegionSide, fullWeightArea = 0.1, 0.01
	// maxNewView is the fraction of the picture that the camera's motion may bring into view.
	maxNewView = 0.05
	// maxCutScoreJump is how far the cut score may rise from one frame to the next, as it does when an object appears
	// at once. The cut score measures how much of a picture the previous picture fails to predict.
	maxCutScoreJump = 0.1
)

// Gate says which of one source's frames the model must see. It goes by motion alone, and not by what the model found.
// Its decisions therefore need not wait for the model, and the chosen frames can run in batches.
//
// The zero value is ready. A Gate is for one goroutine.
type Gate struct {
	// MaxAge is the longest time between two runs of the model. It defaults to DefaultMaxAge.
	MaxAge time.Duration

	lastRun      time.Duration
	lastCutScore float64
	// change adds up what has happened since the last run. The model is due when it reaches 1.
	change float64
}

// Due reports whether the model must see a frame. It takes each frame in turn, with the flow from the previous frame.
// The flow is nil if there is no previous frame of the same size.
func (g *Gate) Due(frame *interop.Frame, flow *Flow) bool {
	if flow != nil {
		scene, picture := flow.Scene, frame.Region()
		motionChange := cameraChange(scene, picture) + regionChange(scene, picture)
		g.change += motionChange + cutScoreChange(scene.CutScore-g.lastCutScore)
		g.lastCutScore = scene.CutScore
	}
	isNewShot := flow == nil || flow.Scene.Cut
	isStale := frame.Time-g.lastRun >= cmp.Or(g.MaxAge, DefaultMaxAge)
	due := isNewShot || isStale || g.change >= 1
	if due {
		g.lastRun = frame.Time
		g.change = 0
	}
	return due
}

// cutScoreChange is 0 for a rise in the cut score of up to half of maxCutScoreJump, and 1 for a rise of all of it.
func cutScoreChange(rise float64) float64 {
	const half = maxCutScoreJump / 2
	return max(rise-half, 0) / half
}

// cameraChange returns how much new view the camera's motion brought in one frame, as a fraction of maxNewView.
func cameraChange(scene motion.Scene, picture image.Rectangle) float64 {
	pan := math.Abs(scene.Shift[0])/float64(picture.Dx()) + math.Abs(scene.Shift[1])/float64(picture.Dy())
	zoom := math.Abs(scene.Zoom - 1)
	roll := math.Abs(scene.Rotation) * math.Pi / 360
	return (pan + zoom + roll) / maxNewView
}

// regionChange returns the furthest that any moving region went in one frame, as a fraction of its allowed travel.
func regionChange(scene motion.Scene, picture image.Rectangle) (largest float64) {
	width, height := float64(picture.Dx()), float64(picture.Dy())
	travel := func(speed float64, side int, atEdge bool) float64 {
		sides := math.Abs(speed) / max(float64(side), minRegionSide*min(width, height))
		if atEdge {
			return sides / maxTravelAtEdge
		}
		return sides / maxTravel
	}
	for _, region := range scene.Regions {
		box := region.Box
		atLeftOrRight := box.Min.X <= picture.Min.X || box.Max.X >= picture.Max.X
		atTopOrBottom := box.Min.Y <= picture.Min.Y || box.Max.Y >= picture.Max.Y
		moved := travel(region.Velocity[0], box.Dx(), atLeftOrRight) + travel(region.Velocity[1], box.Dy(), atTopOrBottom)
		weight := min(float64(box.Dx()*box.Dy())/(fullWeightArea*width*height), 1)
		largest = max(largest, moved*weight)
	}
	return largest
}
