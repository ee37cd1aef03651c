package shots

const (
	// A picture becomes blank below blankContrast, and stays blank up to twice that.
	blankContrast = 1.5
	// A change to or from a blank is sudden if the picture next to the blank already has suddenShare of the contrast
	// that it goes on to reach.
	suddenShare = 0.7
	// maxRamp is how far from a blank, in seconds, a fade is followed.
	maxRamp = 1.5
	// A blank that outlasts these many seconds is a shot of its own. The limit is longest between two fades, and
	// shortest between two cuts.
	maxHoldInFade, maxHoldBesideFade, maxHoldInCut = 1.5, 0.5, minShot
)

// isBlankAfter reports whether a thumbnail is blank. The two thresholds keep dim footage from flickering between blank
// and not.
func isBlankAfter(t *thumbnail, wasBlank bool) bool {
	return t.contrast < blankContrast || wasBlank && t.contrast < 2*blankContrast
}

// isBottomOfDip reports whether frame i stands for a blank, in a fade whose blank frame is missing or has a logo on it.
// The frame then has far less contrast than the frames on both sides, and contrast rises at once on both sides.
func (h *history) isBottomOfDip(i int) bool {
	const maxShare, minRise = 0.25, 1.25
	first, last := h.before(i, maxFlash, 2), h.after(i, maxFlash, 2)
	bottom := h.at(i).contrast
	for _, side := range []struct{ direction, frames int }{{-1, i - first}, {+1, last - i}} {
		var peak float64
		for n := 1; n <= side.frames; n++ {
			f := h.at(i + n*side.direction)
			if f.isBlank || f.contrast < bottom || n == 2 && f.contrast < minRise*bottom {
				return false
			}
			peak = max(peak, f.contrast)
		}
		if bottom >= maxShare*peak {
			return false
		}
	}
	return true
}

// ramp follows the picture away from frame i, backwards for the direction −1 and forwards for +1, as long as its
// contrast keeps rising. It returns the ramp's last frame, and whether the ramp is steep enough to be a fade.
func (h *history) ramp(i, direction int) (last int, isFade bool) {
	const minRise, maxPause = 1.03, 0.25
	last = i
	for j := i + direction; j >= h.first && j < h.end(); j += direction {
		crossed := h.at(max(j, j-direction))
		isTooFar := h.seconds(min(i, j), max(i, j)) > maxRamp+slack
		hasLevelled := j-direction != last && h.seconds(min(last, j), max(last, j)) > maxPause+slack
		if crossed.change == Cut || h.at(j).isBlank || isTooFar || hasLevelled {
			break
		}
		if h.at(j).contrast > minRise*h.at(last).contrast {
			last = j
		}
	}
	low, high := h.at(i).contrast, h.at(last).contrast
	if low >= suddenShare*high {
		return last, false
	}
	// Contrast also drifts as the camera moves. A fade is steep enough to reach a blank in a moment more.
	seconds := h.seconds(min(i, last), max(i, last))
	moment := max(0.2, 2*seconds/float64(max(i-last, last-i)))
	return last, low < 2*blankContrast+moment*(high-low)/seconds
}

// edge returns how the picture at frame i meets the blank that is next to it, on the side opposite to direction. It
// returns "" for a picture that is itself nearly blank. It marks the frames of a fade.
func (h *history) edge(i, direction int) Transition {
	last, isFade := h.ramp(i, direction)
	if !isFade {
		isDim := h.at(i).contrast < 3*blankContrast
		if isDim && colourDistance(&h.at(i).thumbnail, &h.at(i-direction).thumbnail) < minColourStep/3 {
			return ""
		}
		return Cut
	}
	h.markFade(min(i, last), max(i, last))
	return Fade
}

// markFade marks the frames of a fade. Where the camera moves during a fade, the fade may have passed for a dissolve.
func (h *history) markFade(from, to int) {
	for i := from; i <= to; i++ {
		f := h.at(i)
		f.inTransition, f.inFade = true, true
		if f.change == Dissolve {
			f.change = ""
		}
	}
}

// blankJudge places the changes of shot around runs of blank frames.
type blankJudge struct {
	// judged is the index after the last frame whose changes have been placed.
	judged int
}

// judge looks at frame i, if it begins or follows a run of blank frames, or if it is a cut.
func (b *blankJudge) judge(h *history, i int) {
	f := h.at(i)
	wasBlank := i > 0 && h.at(i-1).isBlank
	switch {
	case i < b.judged || f.isFlash:
	case f.isBlank && !wasBlank:
		b.judgeRun(h, i)
	case wasBlank && !f.isBlank: // the end of a blank that was a shot of its own
		f.change = h.edge(i, +1)
	case f.change == Cut && !f.isBlank:
		h.judgeDip(i)
	}
}

// judgeRun places the change at or in the run of blank frames that begins at start.
func (b *blankJudge) judgeRun(h *history, start int) {
	end, limit := start+1, h.after(start, maxHoldInFade, 1)
	for end <= limit && h.at(end).isBlank && h.at(end).change == "" {
		end++
	}
	atStart, atEnd := start == 0, end == h.end()
	hasEnded := end <= limit && !h.at(end).isBlank
	var out, in Transition
	if !atStart {
		out = h.edge(start-1, -1)
	}
	if hasEnded {
		in = h.edge(end, +1)
	}
	// A single blank frame is held for no time, whatever the frame rate.
	held := h.seconds(start, end-1)
	switch {
	case out == Fade && in == Fade:
		h.at((start + end) / 2).change = Fade
	case held > maxHoldBesideFade || !hasEnded && !atEnd:
		h.at(start).change = out
		return
	case atStart && in == Fade, atEnd && out == Fade: // the input fades in or out
	case out == Fade || in == Fade:
		h.at(start).change = Fade
	case held >= maxHoldInCut-slack || atEnd:
		h.at(start).change = out
		return
	case !atStart && in != "":
		h.at(end).change = Cut
	}
	b.judged = end + 1
}

// judgeDip turns a cut into a fade, if a fade leads into it or out of it without having reached a blank frame.
func (h *history) judgeDip(i int) {
	const maxShare = 0.3
	for _, side := range []struct{ frame, direction int }{{i - 1, -1}, {i, +1}} {
		last, isFade := h.ramp(side.frame, side.direction)
		isLong := max(last-side.frame, side.frame-last) > 1
		if isFade && isLong && h.at(side.frame).contrast < maxShare*h.at(last).contrast {
			h.markFade(min(side.frame, last), max(side.frame, last))
			h.at(i).change = Fade
		}
	}
}
