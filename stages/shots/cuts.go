package shots

import (
	"math"
	"slices"
)

const (
	// A cut is judged against the steps within cutContext seconds of it, and at least cutContextFrames on each side.
	cutContext       = 0.3
	cutContextFrames = 3
	// maxFlash is the longest interruption, in seconds, after which the same picture goes on as the same shot.
	maxFlash = 0.45
	// minCutStep is the least distance between the two frames of a cut.
	minCutStep = 0.25
	// A step of clearCutStep parts two unrelated pictures. A smaller step may be a cut between similar views.
	clearCutStep = 0.7
	// maxDenseStep is the longest time between frames, in seconds, in which motion is sure to take several steps.
	maxDenseStep = 0.11
	// minFlashRise is the rise in brightness, from one frame to the next, that may begin a flash.
	minFlashRise = 20
	// minColourStep is the least change of level between two blank pictures that makes a cut.
	minColourStep = 24
)

// judgeCut decides whether frame i begins a flash, or a shot by a cut between two pictures. Changes between a picture
// and a blank are left to judgeBlank, which knows how long the blank lasts.
func (h *history) judgeCut(i int) {
	f := h.at(i)
	f.isSteady = h.hasSteadyLight(i)
	if i == 0 || f.isFlash {
		return
	}
	previous := h.at(i - 1)
	f.isBlank = f.isBlank || h.isBottomOfDip(i)
	var isJump bool
	switch {
	case previous.isBlank && f.isBlank:
		isJump = h.isColourJump(i)
	case !previous.isBlank && !f.isBlank:
		isJump = h.isJump(i)
	}
	mayBeFlash := isJump || !previous.isBlank && (f.isBlank || f.mean > previous.mean+minFlashRise)
	if mayBeFlash && h.markFlash(i) {
		return
	}
	if isJump || h.isFineCut(i) {
		f.change = Cut
	}
}

// isFineCut reports a cut between pictures that differ only in detail that thumbnails lack, such as two views of grass.
// The motion search finds no match for that frame alone.
func (h *history) isFineCut(i int) bool {
	const minScore, maxUsualScore = 0.7, 0.35
	f, previous, next := h.at(i), h.at(i-1), h.at(min(i+1, h.end()-1))
	if f.cutScore < minScore || f.step >= minCutStep || f.isBlank != previous.isBlank || !hasSameLight(previous, f) {
		return false
	}
	usualScore := h.usualAround(i, func(other *frame) float64 { return other.cutScore })
	return max(previous.cutScore, next.cutScore, usualScore) < maxUsualScore
}

// isJump reports whether the step to frame i stands out from the steps around it. Motion, however fast, goes on for
// several frames.
func (h *history) isJump(i int) bool {
	f := h.at(i)
	// Where frames are far apart, things and the camera can move a long way in a single step.
	sparseness := min(h.seconds(i-1, i)-maxDenseStep, 0.35)
	if f.step < minCutStep+max(sparseness, 0) {
		return false
	}
	if sparseness > 0 && distanceAfter(h.at(i-1), f.camera, f) < minCutStep {
		return false
	}
	if f.step < clearCutStep && f.step < 2.7*max(h.stepTo(i-1), h.stepTo(i+1)) {
		return false // the peak of a quick move
	}
	usualStep := h.usualAround(i, func(other *frame) float64 { return other.step })
	if f.step > 1.5*usualStep+0.2 {
		return true
	}
	// In fast motion every step is large. The motion search can still tell a cut, by finding no match.
	usualScore := h.usualAround(i, func(other *frame) float64 { return other.cutScore })
	if sparseness > 0 && f.cutScore > 0.8 { // the few frames around may hold other cuts, so one calm neighbour must do
		usualScore = min(usualScore, h.at(i-1).cutScore, h.at(min(i+1, h.end()-1)).cutScore)
	}
	return f.step > 0.9*usualStep && f.cutScore > max(0.55, usualScore+0.2)
}

// stepTo returns the step to frame i, or 0 if there is no such frame.
func (h *history) stepTo(i int) float64 {
	if i < h.first || i >= h.end() {
		return 0
	}
	return h.at(i).step
}

func (h *history) isColourJump(i int) bool {
	stepTo := func(j int) float64 {
		if j <= h.first || j >= h.end() {
			return 0
		}
		return colourDistance(&h.at(j-1).thumbnail, &h.at(j).thumbnail)
	}
	return stepTo(i) > minColourStep+3*max(stepTo(i-1), stepTo(i+1))
}

// usualAround returns the second largest measure of the frames around frame i. The largest may belong to another cut,
// and the median would be 0 in a video that repeats its frames.
func (h *history) usualAround(i int, measure func(*frame) float64) float64 {
	var values []float64
	from := max(h.before(i, cutContext, cutContextFrames), h.first+1)
	for j := from; j <= h.after(i, cutContext, cutContextFrames); j++ {
		if other := h.at(j); j != i && other.change == "" && !other.isFlash {
			// Where the frame rate varies, more can happen in a longer step.
			stretch := min(max(h.seconds(i-1, i)/h.seconds(j-1, j), 1), 4)
			values = append(values, stretch*measure(other))
		}
	}
	if len(values) < 2 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)-2]
}

// markFlash reports whether the picture before frame i soon comes back, and if so marks the frames up to its return.
func (h *history) markFlash(i int) bool {
	const maxOnset = 0.1
	before := i - 1
	if h.at(i).isBlank && !h.at(before).isBlank {
		// A flash may take a moment to reach white. Anything slower is a fade.
		top, isFade := h.ramp(before, -1)
		if isFade && h.seconds(top, before) > maxOnset {
			return false
		}
		if isFade {
			before = top
		}
	}
	// At a low frame rate, one brighter frame may be a flash, however long it is shown.
	minFrames := 0
	if h.at(i).mean > h.at(before).mean+minFlashRise {
		minFrames = 1
	}
	for j := i + 1; j <= h.after(i, maxFlash, minFrames); j++ {
		if h.resumes(before, i, j) {
			for k := before + 1; k <= j; k++ {
				h.at(k).isFlash, h.at(k).change = true, ""
			}
			return true
		}
	}
	return false
}

// resumes reports whether the frame after goes on with the picture of the frame before, although the frame during has
// interrupted it.
func (h *history) resumes(before, during, after int) bool {
	const maxDistance, hopeless = 0.3, 0.85
	from, flash, to := h.at(before), h.at(during), h.at(after)
	if from.isBlank || to.isBlank {
		return from.isBlank && to.isBlank && colourDistance(&from.thumbnail, &to.thumbnail) < minColourStep
	}
	lightIsBack := math.Abs(to.mean-from.mean) < 10+0.4*math.Abs(flash.mean-from.mean)
	// After a cut between similar views, every later frame resembles the old view too. An interruption has an end.
	hasEnded := flash.isBlank || !hasSameLight(flash, to) || to.step > 0.6*flash.step
	if !lightIsBack || !hasEnded || to.contrast < 0.4*from.contrast {
		return false
	}
	steady := h.steadyPath(h.before(before, cutContext, 1), before, h.seconds(before, after))
	guess, d := align(from, to, still, steady)
	if d > maxDistance && d < hopeless {
		_, d = refine(from, to, guess, d)
	}
	return d < maxDistance
}

func hasSameLight(a, b *frame) bool { return math.Abs(a.mean-b.mean) < 2+0.1*max(a.mean, b.mean) }

// hasSteadyLight reports whether frame i has the light of the frames a moment before it, or a moment after it.
func (h *history) hasSteadyLight(i int) bool {
	earlier, later := h.before(i, cutContext, 1), h.after(i, cutContext, 1)
	return earlier < i && hasSameLight(h.at(i), h.at(earlier)) || later > i && hasSameLight(h.at(i), h.at(later))
}
