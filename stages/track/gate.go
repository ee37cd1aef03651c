package track

import (
	"cmp"
	"image"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// DefaultMaxAge is the longest time that a [Gate] goes without the model, by default.
const DefaultMaxAge = 3 * time.Second

// These say how much may happen before the model runs again. A gate that has boxes does not go by the regions' travel.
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

// Gate says which of one source's frames the model must see. A gate that is given a detector's boxes through
// [Gate.Found] watches those boxes, and the motion outside them. Any other gate goes by how far things move, so its
// decisions need not wait for the model.
//
// The zero value is ready. A Gate is for one goroutine.
type Gate struct {
	// MaxAge is the longest time between two runs of the model. It defaults to DefaultMaxAge.
	MaxAge time.Duration

	// lastRun is when the model last saw all of the picture.
	lastRun      time.Duration
	lastCutScore float64
	// change adds up what has happened since the last run. The model is due when it reaches 1.
	change float64

	// hasBoxes is set by Found. objects are then its boxes, moved along, and stirs is what has happened outside them.
	hasBoxes bool
	objects  []object
	stirs    stirs
	// lastFrame is the time of the last frame, and lastLook is when the model last saw any of the picture.
	lastFrame, lastLook time.Duration

	// tiles are the last that DueTiles was given, and tileMotions has an entry for each.
	tiles       []image.Rectangle
	tileMotions []tileMotion
}

// Due reports whether the model must see a frame. It takes each frame in turn, with the flow from the previous frame.
// The flow is nil if there is no previous frame of the same size.
func (g *Gate) Due(frame *interop.Frame, flow *Flow) bool {
	isCalledFor := g.watch(frame, flow, frame.Region().Size())
	if flow != nil {
		g.change += g.pictureChange(flow.Scene, frame.Region())
		if !g.hasBoxes {
			g.change += regionChange(flow.Scene, frame.Region())
		}
	}
	due := isCalledFor || g.isPictureDue(frame, flow)
	if due {
		g.restart(frame)
	}
	return due
}

// Found gives the gate all that a detector reported in the frame that was last due, also if that was nothing. It must
// come before the next frame, and after every due frame or after none.
func (g *Gate) Found(detections []infer.Detection) {
	g.hasBoxes = true
	g.lastLook = g.lastFrame
	g.objects = objectsOf(detections, g.objects)
	g.stirs.restart()
}

// watch takes each frame in turn, and reports whether a box or the motion outside the boxes calls for the model. Motion
// counts as small or large beside a picture of the size scale.
func (g *Gate) watch(frame *interop.Frame, flow *Flow, scale image.Point) bool {
	elapsed := max(frame.Time-g.lastFrame, 0)
	g.lastFrame = frame.Time
	if flow == nil || flow.Scene.Cut {
		g.objects, g.stirs = nil, stirs{}
		return false
	}
	if !g.hasBoxes {
		return false
	}
	for i := range g.objects {
		g.objects[i].follow(flow, elapsed, scale)
	}
	g.stirs.add(flow, g.objects, elapsed, cmp.Or(g.MaxAge, DefaultMaxAge))
	isStirring := g.stirs.isDue(frame.Time-g.lastLook, elapsed, flow.side, scale)
	return isStirring || slices.ContainsFunc(g.objects, object.isDue)
}

// pictureChange returns what happened to the picture as a whole in one frame. It takes each frame's scene in turn.
func (g *Gate) pictureChange(scene motion.Scene, picture image.Rectangle) float64 {
	rise := scene.CutScore - g.lastCutScore
	g.lastCutScore = scene.CutScore
	return cameraChange(scene, picture) + cutScoreChange(rise)
}

// isPictureDue reports whether the model must see all of the picture.
func (g *Gate) isPictureDue(frame *interop.Frame, flow *Flow) bool {
	isNewShot := flow == nil || flow.Scene.Cut
	isStale := frame.Time-g.lastRun >= cmp.Or(g.MaxAge, DefaultMaxAge)
	return isNewShot || isStale || g.change >= 1
}

// restart notes that the model sees all of a frame.
func (g *Gate) restart(frame *interop.Frame) {
	g.lastRun = frame.Time
	g.change = 0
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
	for _, region := range scene.Regions {
		largest = max(largest, regionTravel(region, picture, picture.Size()))
	}
	return largest
}

// regionTravel returns how far a region went in one frame, as a fraction of its allowed travel. A region counts as
// small or large beside a picture of the size scale.
func regionTravel(region motion.Region, picture image.Rectangle, scale image.Point) float64 {
	width, height := float64(scale.X), float64(scale.Y)
	travel := func(speed float64, side int, atEdge bool) float64 {
		sides := math.Abs(speed) / max(float64(side), minRegionSide*min(width, height))
		if atEdge {
			return sides / maxTravelAtEdge
		}
		return sides / maxTravel
	}
	box := region.Box
	atLeftOrRight := box.Min.X <= picture.Min.X || box.Max.X >= picture.Max.X
	atTopOrBottom := box.Min.Y <= picture.Min.Y || box.Max.Y >= picture.Max.Y
	moved := travel(region.Velocity[0], box.Dx(), atLeftOrRight) + travel(region.Velocity[1], box.Dy(), atTopOrBottom)
	weight := min(float64(box.Dx()*box.Dy())/(fullWeightArea*width*height), 1)
	return moved * weight
}
