package motion

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These, and the types here and in twin_camera.go, match kernels/scene.cl.
const (
	guesses = 64
	drifts  = 17 * 17
	refits  = 2
	maxRuns = 12
	// cutLevel is the level of the pyramid where cuts are judged. Noise is a quarter as strong there.
	cutLevel = 2
)

// trace is a macroblock's vector, and what its match leaves unexplained.
type trace struct {
	Vector
	residual int32
	// A marked block has some texture that its match explains. A firm one has enough, in both directions, for its
	// vector to be exact.
	firm, marked bool
}

// verdict is a macroblock's own motion, if weight is not 0, and its evidence on a cut.
type verdict struct {
	Vector
	weight, unlike, evidence, _ uint16
}

// run is neighbouring macroblocks that move, with the weighted sums of their motion.
type run struct {
	from, to     uint16
	weight, x, y int32
}

// line is all that comes to the host of a row of macroblocks. The last run takes in any that do not fit.
type line struct {
	unlike, evidence, runs, _ int32
	run                       [maxRuns]run
}

// spread returns the rounded mean of a 16×16 block of values, and the sum of their distances from it.
func spread(value func(x, y int) int) (mean, distance int) {
	for i := range 256 {
		mean += value(i%16, i/16)
	}
	mean = (mean + 128) >> 8
	for i := range 256 {
		distance += abs(value(i%16, i/16) - mean)
	}
	return mean, distance
}

// residual leaves out the mean difference, so that a change of exposure is not taken for a bad match.
func (t *twin) residual(pair *pair, column, row int, v image.Point) int {
	_, distance := t.meanAndResidual(pair, column, row, v)
	return distance
}

func (t *twin) meanAndResidual(pair *pair, column, row int, v image.Point) (mean, distance int) {
	block := t.target(pair.current, 0, 16*column, 16*row, 16, 16)
	p := block.predict(pair.references[0], v)
	return spread(func(x, y int) int { return block.current.at(x, y) - int(p[16*y+x]) })
}

// drift is the whole picture's displacement at the pyramid's top, whatever the light did. light sums the change in
// level over twelve places.
type drift struct{ x, y, light, cost int32 }

func (t *twin) drift(pair *pair) (best drift) {
	for n := range drifts {
		d := drift{x: int32(n%17 - 8), y: int32(n/17 - 8)}
		d.cost = int32(abs(int(d.x)) + abs(int(d.y)))
		for i := range int32(12) {
			x := 2*pair.left + max(2*(pair.right-pair.left)-16, 0)*(i%4)/3
			y := 2*pair.top + max(2*(pair.bottom-pair.top)-16, 0)*(i/4)/2
			block := t.target(pair.current, levels-1, int(x), int(y), 16, 16)
			moved := block.halfPixel(pair.references[0], 2*int(d.x), 2*int(d.y))
			light, cost := spread(func(x, y int) int { return block.current.at(x, y) - moved.at(x, y) })
			d.light, d.cost = d.light+int32(light), d.cost+int32(cost)
		}
		if n == 0 || d.cost < best.cost {
			best = d
		}
	}
	return best
}

// retrace searches from the drift by the residual, since a change of light misleads the search proper.
func (t *twin) retrace(pair *pair, column, row int, d drift) (v image.Point, least int) {
	v = image.Pt(32*int(d.x), 32*int(d.y))
	least = t.residual(pair, column, row, v)
	for step := 16; step >= int(t.finest); step /= 2 {
		from := v
		for _, offset := range squarePattern {
			next := from.Add(offset.Mul(step))
			if found := t.residual(pair, column, row, next); found < least {
				least, v = found, next
			}
		}
	}
	return v, least
}

func (t *twin) trace(pair *pair, column, row int, m match, d drift) trace {
	block := t.target(pair.current, 0, 16*column, 16*row, 16, 16)
	shifted := func(x, y int) int {
		return distortion(block.current, new(block.predict(pair.current, image.Pt(4*x, 4*y))), 16, 16, false)
	}
	mean, residual := t.meanAndResidual(pair, column, row, image.Pt(int(m.X), int(m.Y)))
	result := trace{Vector: m.Vector, residual: int32(residual)}
	// A pan by part of a coarse pixel looks like a change of light too. A block that keeps its level beside the drift was not misled.
	followsDrift := mean == 0 && max(abs(int(m.X)-32*int(d.x)), abs(int(m.Y)-32*int(d.y))) < 32
	across, down := shifted(2, 0), shifted(0, 2)
	if abs(int(d.light)) >= 18 && !followsDrift && 2*max(across, down) > 256 {
		if v, least := t.retrace(pair, column, row, d); least+64 < int(result.residual) {
			result.Vector, result.residual = Vector{int16(v.X), int16(v.Y)}, int32(least)
		}
	}
	result.firm, result.marked = 2*min(across, down) > 3*int(result.residual)+256, 2*max(across, down) > int(result.residual)+128
	return result
}

// judge finds a block moving if its own vector explains it much better than the camera's does. Blocks that the
// camera has just brought into view have nothing to match.
func (t *twin) judge(pair *pair, c camera, column, row int, traces []trace) (v verdict) {
	tr := traces[row*int(t.columns)+column]
	own, scene, step := image.Pt(int(tr.X), int(tr.Y)), t.expected(c, column, row), int(t.finest)
	inView := image.Pt(16*column, 16*row).Add(scene.Div(4)).In(image.Rect(0, 0, int(16*t.columns-15), int(16*t.rows-15)))
	if inView && tr.marked && t.slack(c, column, row, tr.Vector) < 0 {
		rounded := image.Pt((scene.X+step/2)&-step, (scene.Y+step/2)&-step)
		if unexplained := t.residual(pair, column, row, rounded); 2*unexplained > 3*int(tr.residual)+512 && !t.uncovered(pair, c, column, row, traces) {
			// Blocks on an object's rim match it only roughly, and should hardly count towards its velocity.
			better := clamp(unexplained/int(tr.residual+64), 1, 15)
			v.Vector, v.weight = Vector{int16(scene.X - own.X), int16(scene.Y - own.Y)}, uint16(better*better)
		}
	}
	if (column-int(pair.left))%2 == 0 && (row-int(pair.top))%2 == 0 {
		unlike, evidence := t.cutEvidence(pair, column, row, image.Point{}, scene, own)
		v.unlike, v.evidence = uint16(unlike*evidence>>8), uint16(evidence)
	}
	return v
}

// uncovered tells background that an object has left, which can only borrow from background that is still in place.
func (t *twin) uncovered(pair *pair, c camera, column, row int, traces []trace) bool {
	tr := traces[row*int(t.columns)+column]
	away := image.Pt(int(tr.X), int(tr.Y)).Sub(t.expected(c, column, row))
	column, row = column+(away.X+32)>>6, row+(away.Y+32)>>6
	if max(abs(away.X), abs(away.Y)) < 64 || !pair.inRegion(column, row) {
		return false
	}
	there := traces[row*int(t.columns)+column]
	return there.residual <= tr.residual && t.slack(c, column, row, there.Vector) >= 0
}

func (l *line) add(column int, v verdict) {
	l.unlike, l.evidence = l.unlike+int32(v.unlike), l.evidence+int32(v.evidence)
	if v.weight == 0 {
		return
	}
	if l.runs == 0 || int(l.run[l.runs-1].to) != column && l.runs < maxRuns {
		l.run[l.runs], l.runs = run{from: uint16(column)}, l.runs+1
	}
	r, weight := &l.run[l.runs-1], int32(v.weight)
	*r = run{r.from, uint16(column + 1), r.weight + weight, r.x + weight*int32(v.X), r.y + weight*int32(v.Y)}
}

func (t *twin) reduce(matches []match, reduced []byte) {
	traces, drifted := make([]trace, len(matches)), make([]drift, len(t.pairs))
	parallel(len(t.pairs), func(layer int) { drifted[layer] = t.drift(&t.pairs[layer]) })
	t.eachMacroblock(len(t.pairs), func(layer, column, row int) {
		if at := t.macroblock(layer, column, row); t.pairs[layer].inRegion(column, row) {
			traces[at] = t.trace(&t.pairs[layer], column, row, matches[at], drifted[layer])
		}
	})
	cameras, lines := t.splitReduced(reduced)
	parallel(len(t.pairs), func(layer int) { cameras[layer] = t.fitCamera(&t.pairs[layer], traces[layer*t.macroblocks():]) })
	clear(lines)
	t.eachMacroblock(len(t.pairs), func(layer, column, row int) {
		if pair := &t.pairs[layer]; pair.inRegion(column, row) {
			lines[layer*int(t.rows)+row].add(column, t.judge(pair, cameras[layer], column, row, traces[layer*t.macroblocks():]))
		}
	})
}

func (b *batch) splitReduced(reduced []byte) ([]camera, []line) {
	cameras := compute.Cast[camera](reduced)[:len(b.pairs)]
	return cameras, compute.Cast[line](reduced[len(compute.Cast[byte](cameras)):])[:len(b.pairs)*int(b.rows)]
}
