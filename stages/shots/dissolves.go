package shots

// reaches are the half lengths, in seconds, of the windows in which dissolves are looked for.
var reaches = [...]float64{0.16, 0.32, 0.64, 1.28, maxReach}

const (
	maxReach = 2.0
	// minEndDistance is the least distance between the two ends of a dissolve.
	minEndDistance = 0.5
	// minMixture is the least share of the picture that is mixed in the middle of a dissolve. Things that move hide the
	// mix, so a loss of detail may make up the rest of minEvidence.
	minMixture, minEvidence = 0.25, 0.7
	// minLoss is the least loss of detail in the middle of a dissolve.
	minLoss = 0.05
	// minDissolveGap is the least time between two dissolves, in seconds.
	minDissolveGap = 0.64
	// maxWindowStep is the longest time between two windows of one length, in seconds.
	maxWindowStep = 0.32
	// maxDissolveWait is the longest wait for a better window, in seconds.
	maxDissolveWait = 1.0
)

// dissolve is a window whose middle frame is a mix of its ends.
type dissolve struct {
	first, middle, last int
	// reach is half the window's length in seconds, and score ranks the windows that find one dissolve.
	reach, score float64
}

// dissolveJudge slides windows of several lengths over the frames. Many windows find each dissolve, and the best one
// places it.
type dissolveJudge struct {
	// due holds the clock at which each length of window is next tried.
	due [len(reaches)]float64
	// best is the best window of the dissolve that is being found. Its score is 0 if there is none.
	best dissolve
	// leastReach is the reach of the shortest window that has found that dissolve, and so tells of its length.
	leastReach float64
	// placedAt is the clock of the last dissolve that was placed, and placedUntil is about where that dissolve ends.
	placedAt, placedUntil float64
}

// judge tries the windows that have frame i in their middle.
func (d *dissolveJudge) judge(h *history, i int) {
	if d.best.score > 0 && h.seconds(d.best.middle, i) > max(min(d.best.reach, maxDissolveWait), minDissolveGap) {
		d.place(h)
	}
	clock, lastTried := h.at(i).clock, dissolve{}
	for size, reach := range reaches {
		window := dissolve{first: h.before(i, reach, 1), middle: i, last: h.after(i, reach, 1), reach: reach}
		isRepeat := window.first == lastTried.first && window.last == lastTried.last
		if clock < d.due[size]-slack || isRepeat {
			continue
		}
		d.due[size], lastTried = clock+min(reach/2, maxWindowStep), window
		if clock < d.placedUntil || d.placedAt > 0 && clock-reach < d.placedAt {
			continue // the window would find the last dissolve again
		}
		window.score = h.dissolveScore(window)
		if window.score > 0 && (d.best.score == 0 || reach < d.leastReach) {
			d.leastReach = reach
		}
		if window.score > d.best.score {
			d.best = window
		}
	}
}

// place marks the best window's dissolve.
func (d *dissolveJudge) place(h *history) {
	if d.best.score == 0 || h.at(d.best.middle).inFade {
		d.best = dissolve{}
		return
	}
	if d.best.last-d.best.first == 2 { // at a low frame rate, the steps into and out of the mix look like cuts
		h.at(d.best.last).change = ""
	}
	h.at(d.best.middle).change = Dissolve
	for i := max(d.best.first+1, h.first); i < d.best.last; i++ {
		h.at(i).inTransition = true
	}
	d.placedAt = h.at(d.best.middle).clock
	d.placedUntil = d.placedAt + 1.5*d.leastReach
	d.best = dissolve{}
}

// dissolveScore returns 0 unless a window's middle is like a mix of its ends, and the ends show different pictures.
// The cheapest tests come first, and rule out nearly every window.
func (h *history) dissolveScore(w dissolve) float64 {
	if w.first == w.middle || w.last == w.middle || !h.isUnbroken(w.first, w.last) {
		return 0
	}
	first, middle, last := h.at(w.first), h.at(w.middle), h.at(w.last)
	area := first.area.Union(last.area)
	loss := lossOfDetail(first, middle, last)
	if loss < minLoss || distance(&first.luma, &last.luma, area) < minEndDistance {
		return 0
	}
	toMiddle, fromMiddle := h.path(w.first, w.middle), h.path(w.middle, w.last)
	if whole := toMiddle.then(fromMiddle); !whole.isSlight() && distanceAfter(first, whole, last) < minEndDistance {
		return 0
	}

	// The two shots may have different cameras, and the motion search follows whichever shot is stronger. So each end
	// may also go on as it moved at the window's edge.
	early := h.steadyPath(w.first, (w.first+w.middle+1)/2, h.seconds(w.first, w.middle))
	late := h.steadyPath((w.middle+w.last)/2, w.last, h.seconds(w.middle, w.last))
	forward, _ := align(first, middle, toMiddle, early, still)
	backward, _ := align(last, middle, fromMiddle.inverse(), late.inverse(), still)
	var movedFirst, movedLast plane
	a, b := warp(first, forward, &movedFirst), warp(last, backward, &movedLast)
	mixed := mixture(a, &middle.luma, b, area)
	if mixed < minMixture {
		return 0
	}
	apart, evidence := distance(a, b, area), mixed+loss
	if apart < minEndDistance || evidence < minEvidence {
		return 0
	}
	return evidence * apart
}

// lossOfDetail is about 0.5 if the middle frame is an even mix of two unrelated pictures, whose edges each have half
// their height in it. It is about 0 if things move, or if the light changes steadily. It falls again for a loss
// that no mix explains, as in a blur or a dip of the light.
func lossOfDetail(first, middle, last *frame) float64 {
	expected := (first.detail + last.detail) / 2
	loss := 1 - middle.detail*middle.detail/(expected*expected+noiseVariance)
	return min(loss, 0.5, 2*(0.85-loss))
}

// isUnbroken reports whether a window is free of blanks, fades and cuts. A window of three frames may hold cuts.
func (h *history) isUnbroken(first, last int) bool {
	for i := first; i <= last; i++ {
		f := h.at(i)
		hasChange := i > first && f.change != "" && (f.change != Cut || last-first > 2)
		if f.isBlank || hasChange {
			return false
		}
	}
	return true
}
