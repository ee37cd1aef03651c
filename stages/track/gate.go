package track

import (
	"cmp"
	"image"
	"math"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// DefaultMaxAge is the longest that a [Gate] goes without the model, by default.
const DefaultMaxAge = 3 * time.Second

// How much may happen before the model runs again.
const (
	// A moving region may travel its own size. At the picture's edge, where things come and go, a quarter of that.
	travel, travelAtEdge = 1.0, 0.25
	// A region's size counts as at least this share of the picture's shorter side, and one that covers less than
	// smallArea of the picture counts for less. Noise makes small regions.
	smallSide, smallArea = 0.1, 0.01
	// The camera may bring this share of a new picture into view.
	newView = 0.05
	// The share of the picture that the last one does not explain may jump by this, as when something appears at once.
	surprise = 0.1
)

// Gate says which of one source's frames the model must see. It goes by motion alone, and not by what the model found,
// so its decisions need not wait for the model, and batches of them can run at once.
//
// The zero value is ready. It is for one goroutine.
type Gate struct {
	// MaxAge defaults to DefaultMaxAge.
	MaxAge time.Duration

	lastRun  time.Duration
	cutScore float64
	// change is what has happened since the last run, as a share of what may.
	change float64
}

// Due takes each frame in turn, with its flow from the one before. That is nil if there is none of the same size.
func (g *Gate) Due(frame *interop.Frame, flow *Flow) bool {
	if flow != nil {
		g.change += change(flow.Scene, frame.Region()) + max(flow.Scene.CutScore-g.cutScore-surprise/2, 0)/(surprise/2)
		g.cutScore = flow.Scene.CutScore
	}
	due := flow == nil || flow.Scene.Cut || g.change >= 1 || frame.Time-g.lastRun >= cmp.Or(g.MaxAge, DefaultMaxAge)
	if due {
		g.lastRun, g.change = frame.Time, 0
	}
	return due
}

func change(scene motion.Scene, picture image.Rectangle) float64 {
	width, height := float64(picture.Dx()), float64(picture.Dy())
	camera := math.Abs(scene.Shift[0])/width + math.Abs(scene.Shift[1])/height + math.Abs(scene.Zoom-1) + math.Abs(scene.Rotation)*math.Pi/360
	along := func(speed float64, side int, atEdge bool) float64 {
		share := math.Abs(speed) / max(float64(side), smallSide*min(width, height))
		if atEdge {
			return share / travelAtEdge
		}
		return share / travel
	}
	var most float64
	for _, region := range scene.Regions {
		box := region.Box
		moved := along(region.Velocity[0], box.Dx(), box.Min.X <= picture.Min.X || box.Max.X >= picture.Max.X) +
			along(region.Velocity[1], box.Dy(), box.Min.Y <= picture.Min.Y || box.Max.Y >= picture.Max.Y)
		most = max(most, moved*min(float64(box.Dx()*box.Dy())/(smallArea*width*height), 1))
	}
	return camera/newView + most
}
