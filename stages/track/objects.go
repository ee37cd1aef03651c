package track

import (
	"image"
	"math"
	"math/cmplx"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// These say when a box opens the gate. Distances are fractions of the box's width or height.
const (
	// A box that the gate has no reason to trust may travel firstLeash. Each run that finds the object where its box
	// was carried to, with an IoU of minAgreement, doubles that up to maxLeash.
	firstLeash, maxLeash, minAgreement = 0.25, 1.0, 0.75
	// maxHidden is how far a box may travel while nothing moves at its front. The object is then going behind
	// something, or out of the picture.
	maxHidden = 0.15
	// A box that has shrunk, or has travelled minTravelToStop, has stopped once it has been still for stopTime.
	minTravelToStop, stopTime = 0.1, 190 * time.Millisecond
	// maxReplaced is the fraction of a box's blocks that may show something new in one frame.
	maxReplaced = 0.25
	// minKept is the fraction of a box's content that must turn up again in the next frame. The costs do not show an
	// object that vanishes from a bare wall, because the wall is found elsewhere.
	minKept = 0.5
	// A box is still while it moves by less than maxStillSpeed in a second.
	maxStillSpeed = 0.1
	// A box accounts for the motion within boxMargin of its shorter side, such as that of limbs and shadows.
	boxMargin = 0.25
	// The vectors of a small box are unsure. Its side therefore counts as at least minBoxSide of the picture's shorter
	// side, and as at least minBoxBlocks blocks.
	minBoxSide, minBoxBlocks = 0.05, 2
)

// object is a box that the model found, and what has happened to it since.
type object struct {
	box infer.Box
	// leash is how far the box may travel.
	leash float64
	// travel and hidden add up the box's own motion along x and y, and the part of that with nothing moving in front.
	travel, hidden complex128
	// stillFor is how long the box has been still.
	stillFor   time.Duration
	isReplaced bool
	// hasShrunk says that the model found much less of the object than its last box held. The rest may vanish with no
	// motion that the vectors show.
	hasShrunk bool
}

// objectsOf returns an object for each detection. earlier are the objects of the last run, carried to this frame.
func objectsOf(detections []infer.Detection, earlier []object) []object {
	objects := make([]object, len(detections))
	for i, d := range detections {
		objects[i] = object{box: d.Box, leash: firstLeash}
		at := slices.IndexFunc(earlier, func(o object) bool { return o.box.IoU(d.Box) >= minAgreement })
		if at < 0 {
			objects[i].hasShrunk = slices.ContainsFunc(earlier, func(o object) bool { return isRestOf(d.Box, o) })
			continue
		}
		switch o := earlier[at]; {
		case o.stillFor >= stopTime: // an object that has stopped has no course to trust
		case cmplx.Abs(o.travel) >= o.leash/2:
			objects[i].leash = min(2*o.leash, maxLeash)
		default:
			objects[i].leash = o.leash
		}
	}
	return objects
}

// isRestOf reports whether a box may be what still shows of an object that was moving.
func isRestOf(box infer.Box, o object) bool {
	return o.stillFor < stopTime && box.Area() < o.box.Area() && box.Intersect(o.box).Area() > 0
}

// follow moves the box along one frame's flow, which took the time elapsed. A box counts as small or large beside a
// picture of the size scale.
func (o *object) follow(flow *Flow, elapsed time.Duration, scale image.Point) {
	shift, kept := flow.shift(o.box)
	isGone := float64(kept) < minKept*float64(wholeBlocksIn(o.box, flow))
	centre := complex((o.box[0]+o.box[2])/2, (o.box[1]+o.box[3])/2)
	own := complex(shift[0], shift[1]) - flow.cameraMotion(centre)
	o.box = infer.Box{o.box[0] + shift[0], o.box[1] + shift[1], o.box[2] + shift[0], o.box[3] + shift[1]}

	side := max(minBoxSide*float64(min(scale.X, scale.Y)), float64(minBoxBlocks*flow.side))
	step := complex(real(own)/max(o.box[2]-o.box[0], side), imag(own)/max(o.box[3]-o.box[1], side))
	o.travel += step
	if cmplx.Abs(step) < maxStillSpeed*elapsed.Seconds() {
		o.stillFor += elapsed
	} else {
		o.stillFor = 0
		if !o.movesInFront(flow, step) {
			o.hidden += step
		}
	}
	o.isReplaced = isGone || o.replacedShare(flow) > maxReplaced
}

// wholeBlocksIn returns how many blocks fit into the part of a box that is in the picture.
func wholeBlocksIn(box infer.Box, flow *Flow) int {
	area := box.Rectangle().Intersect(image.Rectangle{Max: flow.size})
	return (area.Dx() / flow.side) * (area.Dy() / flow.side)
}

// movesInFront reports whether a moving region reaches the box's leading edge.
func (o *object) movesInFront(flow *Flow, step complex128) bool {
	front := o.box.Rectangle()
	depth := flow.side / 4
	switch isSideways := math.Abs(real(step)) >= math.Abs(imag(step)); {
	case isSideways && real(step) > 0:
		front.Min.X = front.Max.X - depth
	case isSideways:
		front.Max.X = front.Min.X + depth
	case imag(step) > 0:
		front.Min.Y = front.Max.Y - depth
	default:
		front.Max.Y = front.Min.Y + depth
	}
	for _, region := range flow.Scene.Regions {
		if region.Box.Overlaps(front) {
			return true
		}
	}
	return false
}

func (o *object) replacedShare(flow *Flow) float64 {
	var all, replaced int
	for block := range flow.blocksIn(o.box.Rectangle()) {
		all++
		if flow.isReplaced(block) {
			replaced++
		}
	}
	return float64(replaced) / float64(max(all, 1))
}

// isDue reports whether the model must look at the object again.
func (o object) isDue() bool {
	travelled := cmplx.Abs(o.travel)
	hasStopped := (travelled >= minTravelToStop || o.hasShrunk) && o.stillFor >= stopTime
	return travelled >= o.leash || hasStopped || cmplx.Abs(o.hidden) >= maxHidden || o.isReplaced
}

// surroundings returns the area whose motion the object accounts for. side is a block's side.
func (o object) surroundings(side int) image.Rectangle {
	area := o.box.Rectangle()
	return area.Inset(-max(int(boxMargin*float64(min(area.Dx(), area.Dy()))), side/2))
}
