package track

import (
	"image"
	"math/cmplx"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/stages/motion"
)

// These say when motion outside every box opens the gate.
const (
	// A block has stirred once it has gone minStirTravel pixels from where the model last saw it. Jitter cancels out.
	minStirTravel = 4.0
	// Noise makes regions too, but their velocities are random. Where the noise is above maxQuietNoise levels, a region
	// counts only if it keeps the velocity that it had in the previous frame.
	maxQuietNoise = 2.0
	// Two velocities agree if they differ by less than maxDisagreement of the speed.
	maxDisagreement = 0.5
	// The gate opens for stirred blocks that cover minStirArea of the picture, and for no fewer than minStirBlocks.
	minStirArea, minStirBlocks = 0.003, 3
	// While new motion shows no object, the model sees every second frame, or every frame that is minWait after the
	// last. An object that comes out from behind another is found only once enough of it shows.
	minWait = 190 * time.Millisecond
	// Where motion goes on and shows no object, the time between runs grows to waitShare of the time that it has lasted.
	waitShare = 1.0 / 3
	// A place forgets its motion calmingRate times as fast as it learned it, so it also remembers gusts.
	calmingRate = 0.1
	// Motion takes up to maxTravellingAge of its age along to new places. An unwanted object that passes by therefore
	// costs few runs, and a person who comes out of a swaying tree is still found soon.
	maxTravellingAge = 3 * time.Second
)

// place is what a gate knows of the motion in one block, outside every box.
type place struct {
	// travel adds up the block's motion since the last run, and isReplaced says that its content has changed at once.
	travel     complex128
	isReplaced bool
	// age is how long the block has been moving without the model finding an object in it.
	age time.Duration
	// motionAge is at least age. It also counts the time that the motion went on nearby, before it reached the block.
	motionAge time.Duration
}

func (p place) hasStirred() bool {
	// Most blocks have not moved at all, and need no square root.
	return p.isReplaced || p.travel != 0 && cmplx.Abs(p.travel) >= minStirTravel
}

// stirs watches the picture outside every box.
type stirs struct {
	// places has an entry for each block of the flows.
	places      []place
	lastRegions []motion.Region
	// isBoxed, isMoving and motionAges describe the frame that is being added, with an entry for each block.
	isBoxed, isMoving []bool
	motionAges        []time.Duration
}

// add takes one frame's flow, which took the time elapsed. An age stops growing once its wait is maxWait.
func (s *stirs) add(flow *Flow, objects []object, elapsed, maxWait time.Duration) {
	if count := len(flow.vectors); len(s.places) != count {
		*s = stirs{make([]place, count), nil, make([]bool, count), make([]bool, count), make([]time.Duration, count)}
	}
	clear(s.isBoxed)
	clear(s.isMoving)
	clear(s.motionAges)
	for _, o := range objects {
		for block := range flow.blocksIn(o.surroundings(flow.side)) {
			s.isBoxed[block] = true
		}
	}
	for _, region := range flow.Scene.Regions {
		if flow.noise <= maxQuietNoise || s.continues(region) {
			s.addRegion(flow, region, elapsed)
		}
	}
	s.lastRegions = flow.Scene.Regions
	maxAge, calming := time.Duration(float64(maxWait)/waitShare), time.Duration(calmingRate*float64(elapsed))
	for block := range s.places {
		p := &s.places[block]
		isReplaced := !s.isBoxed[block] && flow.isReplaced(block)
		p.isReplaced = p.isReplaced || isReplaced
		switch {
		case isReplaced || s.isMoving[block]:
			p.age = min(p.age+elapsed, maxAge)
			p.motionAge = max(p.age, s.motionAges[block])
		case s.isBoxed[block]:
			p.age = max(p.age-calming, 0)
			p.motionAge = p.age
		default:
			p.age = max(p.age-calming, 0)
			p.motionAge = max(p.motionAge-elapsed, p.age)
		}
	}
}

func (s *stirs) addRegion(flow *Flow, region motion.Region, elapsed time.Duration) {
	velocity := velocityOf(region)
	speed := cmplx.Abs(velocity)
	if speed == 0 {
		return
	}
	// Motion reaches a block from the neighbour behind it, or from further back if it is fast.
	back := velocity * complex(max(float64(flow.side)/speed, 1), 0)
	regionAge := s.medianAge(flow, region.Box)
	for block := range flow.blocksIn(region.Box) {
		if s.isBoxed[block] {
			continue
		}
		s.isMoving[block] = true
		behind := s.places[flow.blockAt(flow.centreOf(block)-back)]
		s.motionAges[block] = max(regionAge, min(behind.motionAge+elapsed, maxTravellingAge))
		if agree(flow.ownMotion(block), velocity) {
			s.places[block].travel += velocity
		}
	}
}

func agree(a, b complex128) bool { return cmplx.Abs(a-b) < maxDisagreement*cmplx.Abs(b) }

func velocityOf(region motion.Region) complex128 {
	return complex(region.Velocity[0], region.Velocity[1])
}

// continues reports whether a region carries on the motion of a region of the previous frame.
func (s *stirs) continues(region motion.Region) bool {
	return slices.ContainsFunc(s.lastRegions, func(last motion.Region) bool {
		return last.Box.Overlaps(region.Box) && agree(velocityOf(last), velocityOf(region))
	})
}

// medianAge returns the age of most of an area. The fringe of a tree moves only now and then, but is no news.
func (s *stirs) medianAge(flow *Flow, area image.Rectangle) time.Duration {
	var ages []time.Duration
	for block := range flow.blocksIn(area) {
		ages = append(ages, s.places[block].age)
	}
	if len(ages) == 0 {
		return 0
	}
	slices.Sort(ages)
	return ages[(len(ages)-1)/2]
}

// isDue reports whether enough blocks have stirred, and have waited long enough since the last run. scale is the size
// of the picture beside which motion counts as small or large.
func (s *stirs) isDue(sinceRun, elapsed time.Duration, side int, scale image.Point) bool {
	if sinceRun <= elapsed && sinceRun < minWait {
		return false
	}
	count := 0
	for _, p := range s.places {
		if p.hasStirred() && float64(sinceRun) >= waitShare*float64(p.motionAge) {
			count++
		}
	}
	return count >= minStirBlocks && float64(count*side*side) >= minStirArea*float64(scale.X*scale.Y)
}

// hasStirredIn reports whether any block of an area has stirred since the last run.
func (s *stirs) hasStirredIn(flow *Flow, area image.Rectangle) bool {
	if s.places == nil {
		return false
	}
	for block := range flow.blocksIn(area) {
		if s.places[block].hasStirred() {
			return true
		}
	}
	return false
}

// restart notes that the model has seen everything that stirred.
func (s *stirs) restart() {
	for block, p := range s.places {
		s.places[block] = place{age: p.age, motionAge: p.motionAge}
	}
}
