package motion

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These and the types below match kernels/scene.cl.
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

// camera gives a vector for each place, in 16.16 fixed point. Places are in half macroblocks from the grid's centre.
type camera struct{ x, y, zoom, turn int64 }

// moments are the sums from which least squares gives a camera.
type moments struct{ count, x, y, u, v, radius, along, around int64 }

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

func (p *plan) place(column, row int) (x, y int64) {
	return int64(2*column + 1 - int(p.columns)), int64(2*row + 1 - int(p.rows))
}

func (p *plan) add(m *moments, column, row int, v Vector) {
	x, y := p.place(column, row)
	du, dv := int64(v.X), int64(v.Y)
	*m = moments{m.count + 1, m.x + x, m.y + y, m.u + du, m.v + dv, m.radius + x*x + y*y, m.along + x*du + y*dv, m.around + x*dv - y*du}
}

func (m moments) solve() (c camera) {
	if m.count == 0 {
		return c
	}
	// Blocks close together cannot tell a zoom or a turn.
	if spread := m.radius - (m.x*m.x+m.y*m.y)/m.count; spread > 8*m.count {
		c.zoom = (m.along - (m.x*m.u+m.y*m.v)/m.count) << 16 / spread
		c.turn = (m.around - (m.x*m.v-m.y*m.u)/m.count) << 16 / spread
	}
	c.x, c.y = (m.u<<16-c.zoom*m.x+c.turn*m.y)/m.count, (m.v<<16-c.turn*m.x-c.zoom*m.y)/m.count
	return c
}

func (p *plan) expected(c camera, column, row int) image.Point {
	x, y := p.place(column, row)
	return image.Pt(int((c.x+c.zoom*x-c.turn*y+32768)>>16), int((c.y+c.turn*x+c.zoom*y+32768)>>16))
}

// slack is how far a vector is inside the tolerance around the camera's. It is negative outside.
func (p *plan) slack(c camera, column, row int, v Vector) int {
	expected := p.expected(c, column, row)
	return p.tolerance() - max(abs(int(v.X)-expected.X), abs(int(v.Y)-expected.Y))
}

func (p *plan) tolerance() int { return 1 + int(p.finest) }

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
	block := t.target(pair.current, 0, 16*column, 16*row, 16, 16)
	p := block.predict(pair.references[0], v)
	_, distance := spread(func(x, y int) int { return block.current.at(x, y) - int(p[16*y+x]) })
	return distance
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
	result := trace{Vector: m.Vector, residual: int32(t.residual(pair, column, row, image.Pt(int(m.X), int(m.Y))))}
	across, down := shifted(2, 0), shifted(0, 2)
	if abs(int(d.light)) >= 18 && 2*max(across, down) > 256 {
		if v, least := t.retrace(pair, column, row, d); least+64 < int(result.residual) {
			result.Vector, result.residual = Vector{int16(v.X), int16(v.Y)}, int32(least)
		}
	}
	result.firm, result.marked = 2*min(across, down) > 3*int(result.residual)+256, 2*max(across, down) > int(result.residual)+128
	return result
}

func (p *pair) nth(i int) (column, row int) {
	width := int(p.right - p.left)
	return int(p.left) + i%width, int(p.top) + i/width
}

func (p *pair) count() int { return int((p.right - p.left) * (p.bottom - p.top)) }

// fitCamera tries cameras through one or two firm blocks, keeps the one that most others agree with, and refits it
// to those. Guess 0 is a still camera. Flat blocks vote too, weakly, so a lone object on a bare wall is not a pan;
// firm ones that agree from far apart outvote them.
func (t *twin) fitCamera(pair *pair, traces []trace) (best camera) {
	at := func(i int) (int, int, trace) {
		column, row := pair.nth(i)
		return column, row, traces[row*int(t.columns)+column]
	}
	bestScore := -1
	for guess := range guesses {
		var m moments
		random, wanted := uint32(guess), int64(1+min(guess%4, 1))
		for tries := uint32(1); guess > 0 && tries <= 64 && m.count < wanted; tries++ {
			random = random*2891336453 + 747796405*tries
			if column, row, tr := at(int(random>>8) % pair.count()); tr.firm {
				t.add(&m, column, row, tr.Vector)
			}
		}
		var agreeing image.Rectangle
		c, firm, weak := m.solve(), 0, 0
		for i := 0; i < pair.count(); i += pair.count()/1024 | 1 {
			column, row, tr := at(i)
			if vote := clamp(t.slack(c, column, row, tr.Vector)+1, 0, t.tolerance()); !tr.firm {
				weak += vote
			} else if vote > 0 {
				firm, agreeing = firm+vote, agreeing.Union(image.Rect(column, row, column+1, row+1))
			}
		}
		score := 8*firm + weak
		if 2*(agreeing.Dx()-1) > int(pair.right-pair.left) || 3*(agreeing.Dy()-1) > 2*int(pair.bottom-pair.top) {
			score = 48*firm + weak
		}
		if score > bestScore {
			best, bestScore = c, score
		}
	}
	for range refits {
		var m moments
		for i := range pair.count() {
			if column, row, tr := at(i); tr.firm && t.slack(best, column, row, tr.Vector) >= 0 {
				t.add(&m, column, row, tr.Vector)
			}
		}
		best = m.solve()
	}
	return best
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

// touchesBar reports a block with a black side. A letterbox's edges would match across any cut.
func touchesBar(block plane) bool {
	const black = 17
	var top, bottom, left, right int
	for i := range 16 {
		top, bottom, left, right = top+block.at(i, 0), bottom+block.at(i, 15), left+block.at(0, i), right+block.at(15, i)
	}
	return min(top, bottom, left, right) <= 16*black
}

// cutEvidence compares the 64×64 pixels around a macroblock with their best prediction, once that has been given
// the same level and contrast. unlike is that inter cost over the intra cost of predicting by the mean, in 256ths.
// evidence is 0 where either picture is flat, as at the end of a fade or in a flash.
func (t *twin) cutEvidence(pair *pair, column, row int, vectors ...image.Point) (unlike, evidence int) {
	const noise, plenty = 640, 2048
	block := t.target(pair.current, cutLevel, 4*column-6, 4*row-6, 16, 16)
	if touchesBar(block.current) {
		return 0, 0
	}
	mean, contrast := spread(block.current.at)
	unlike = 257
	for _, v := range vectors {
		// This level has no half-pixel planes, so the two nearest pixels stand in.
		a, b := block.halfPixel(pair.references[0], (v.X+4)>>4*2, (v.Y+4)>>4*2), block.halfPixel(pair.references[0], (v.X+12)>>4*2, (v.Y+12)>>4*2)
		reference := func(x, y int) int { return (a.at(x, y) + b.at(x, y) + 1) >> 1 }
		otherMean, otherContrast := spread(reference)
		ratio, weight := 256, clamp(min(contrast, otherContrast)-noise, 0, plenty)
		if weight > 0 {
			gain, sum := contrast*256/otherContrast, 0
			for i := range 256 {
				sum += abs((block.current.at(i%16, i/16)-mean)*256 - (reference(i%16, i/16)-otherMean)*gain)
			}
			ratio = min(sum/contrast, 256)
		}
		if ratio < unlike {
			unlike, evidence = ratio, weight
		}
	}
	return unlike, evidence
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
