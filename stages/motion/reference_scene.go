package motion

import "image"

// summarize is the reference for scene analysis, whose steps summary.go lists. matches holds the match of each
// macroblock in its pair's first reference.
func (r *referenceImpl) summarize(matches []match, summary []byte) {
	drifts := make([]drift, len(r.pairs))
	parallel(len(r.pairs), func(i int) { drifts[i] = r.findDrift(&r.pairs[i]) })

	traces := make([]trace, len(matches))
	r.eachMacroblock(func(i, column, row int) {
		if pair := &r.pairs[i]; pair.inRegion(column, row) {
			at := r.macroblockIndex(i, column, row)
			traces[at] = r.trace(pair, column, row, matches[at], drifts[i])
		}
	})
	tracesOf := func(i int) pairTraces {
		return pairTraces{pair: &r.pairs[i], traces: traces[i*r.macroblocks():], columns: int(r.columns)}
	}

	cameras, lines := r.splitSummary(summary)
	parallel(len(r.pairs), func(i int) { cameras[i] = r.fitCamera(tracesOf(i)) })

	clear(lines)
	r.eachMacroblock(func(i, column, row int) {
		if r.pairs[i].inRegion(column, row) {
			lines[i*int(r.rows)+row].add(column, r.judge(tracesOf(i), cameras[i], column, row))
		}
	})
}

// meanAndDeviation returns the rounded mean of a 16×16 block of values, and the sum of their distances from the mean.
func meanAndDeviation(value func(x, y int) int) (mean, deviation int) {
	sum := 0
	for i := range 256 {
		sum += value(i%16, i/16)
	}
	mean = (sum + 128) >> 8
	for i := range 256 {
		deviation += abs(value(i%16, i/16) - mean)
	}
	return mean, deviation
}

// meanAndResidual compares a macroblock with its prediction from the first reference. It returns the mean difference,
// and the SAD that is left without the mean. A change of exposure therefore does not look like a bad match.
func (r *referenceImpl) meanAndResidual(pair *pair, column, row int, v image.Point) (mean, residual int) {
	block := r.target(pair.current, 0, 16*column, 16*row, 16, 16)
	p := block.predict(pair.references[0], v)
	return meanAndDeviation(func(x, y int) int { return block.current.at(x, y) - int(p[16*y+x]) })
}

func (r *referenceImpl) residual(pair *pair, column, row int, v image.Point) int {
	_, residual := r.meanAndResidual(pair, column, row, v)
	return residual
}

// findDrift tries every displacement within driftRadius on the pyramid's smallest level. It compares 4×3 blocks, which
// are spread over the region of interest.
func (r *referenceImpl) findDrift(pair *pair) (best drift) {
	// On this level a macroblock is 2 pixels across. The spans are the room that a block has to move in the region.
	spanX, spanY := max(2*(pair.right-pair.left)-16, 0), max(2*(pair.bottom-pair.top)-16, 0)
	for n := range driftCandidates {
		dx, dy := n%driftSpan-driftRadius, n/driftSpan-driftRadius
		d := drift{x: int32(dx), y: int32(dy), cost: int32(abs(dx) + abs(dy))}
		for i := range int32(12) {
			left, top := 2*pair.left+spanX*(i%4)/3, 2*pair.top+spanY*(i/4)/2
			block := r.target(pair.current, levels-1, int(left), int(top), 16, 16)
			moved := block.halfPixel(pair.references[0], 2*dx, 2*dy)
			light, cost := meanAndDeviation(func(x, y int) int { return block.current.at(x, y) - moved.at(x, y) })
			d.light += int32(light)
			d.cost += int32(cost)
		}
		if n == 0 || d.cost < best.cost {
			best = d
		}
	}
	return best
}

// driftUnit is a pixel of the pyramid's smallest level, in quarter pixels of the picture.
const driftUnit = wholePixel << (levels - 1)

func (d drift) vector() image.Point { return image.Pt(int(d.x), int(d.y)).Mul(driftUnit) }

// searchByResidual finds a macroblock's vector again, starting from the drift and minimising the residual. Unlike the
// main search, it is not misled by a change of light.
func (r *referenceImpl) searchByResidual(pair *pair, column, row int, d drift) (best image.Point, minResidual int) {
	best = d.vector()
	minResidual = r.residual(pair, column, row, best)
	for step := driftUnit / 2; step >= int(r.finest); step /= 2 {
		from := best
		for _, offset := range squarePattern {
			v := from.Add(offset.Mul(step))
			if residual := r.residual(pair, column, row, v); residual < minResidual {
				best, minResidual = v, residual
			}
		}
	}
	return best, minResidual
}

// trace measures how reliable a macroblock's match is. If the light has changed, it may also replace the vector.
func (r *referenceImpl) trace(pair *pair, column, row int, m match, d drift) trace {
	// A block's texture along an axis is its SAD against itself, moved two pixels along that axis.
	block := r.target(pair.current, 0, 16*column, 16*row, 16, 16)
	texture := func(x, y int) int {
		moved := block.predict(pair.current, image.Pt(x, y).Mul(wholePixel))
		return sad(block.current, &moved, 16, 16)
	}
	across, down := texture(2, 0), texture(0, 2)
	minTexture, maxTexture := min(across, down), max(across, down)

	vector := m.point()
	mean, residual := r.meanAndResidual(pair, column, row, vector)
	// A pan by a fraction of a drift unit also looks like a change of light. A block that has kept its brightness, and
	// whose vector is near the drift, was not misled and needs no second search.
	lightChanged := abs(int(d.light)) >= 18
	offDrift := vector.Sub(d.vector())
	followsDrift := mean == 0 && max(abs(offDrift.X), abs(offDrift.Y)) < driftUnit
	if lightChanged && !followsDrift && 2*maxTexture > 256 {
		if v, found := r.searchByResidual(pair, column, row, d); found+64 < residual {
			vector, residual = v, found
		}
	}
	return trace{
		Vector:   vectorOf(vector),
		residual: int32(residual),
		firm:     2*minTexture > 3*residual+256,
		marked:   2*maxTexture > residual+128,
	}
}

// judge decides whether a macroblock moves against the camera, and measures its evidence of a cut.
func (r *referenceImpl) judge(pair pairTraces, c camera, column, row int) (v verdict) {
	own, expected := pair.at(column, row).point(), r.expected(c, column, row)
	if weight := r.motionWeight(pair, c, column, row); weight > 0 {
		v.Vector = vectorOf(expected.Sub(own))
		v.weight = uint16(weight)
	}
	// The areas that cutEvidence compares overlap, so every second macroblock of every second row is enough.
	if (column-int(pair.left))%2 == 0 && (row-int(pair.top))%2 == 0 {
		unlike, evidence := r.cutEvidence(pair.pair, column, row, image.Point{}, expected, own)
		v.unlike = uint16(unlike * evidence >> 8)
		v.evidence = uint16(evidence)
	}
	return v
}

// motionWeight returns a verdict's weight, which is 0 unless the macroblock moves. A macroblock moves if its own vector
// explains it much better than the camera's vector does.
func (r *referenceImpl) motionWeight(pair pairTraces, c camera, column, row int) int {
	t, expected := pair.at(column, row), r.expected(c, column, row)
	// A block that the camera has just brought into view has nothing to match in the reference.
	corner := image.Pt(16*column, 16*row).Add(expected.Div(wholePixel))
	wasInView := corner.In(image.Rect(0, 0, int(16*r.columns-15), int(16*r.rows-15)))
	if !wasInView || !t.marked || r.followsCamera(c, column, row, t.Vector) {
		return 0
	}
	step := int(r.finest)
	rounded := image.Pt((expected.X+step/2)&-step, (expected.Y+step/2)&-step)
	cameraResidual, ownResidual := r.residual(pair.pair, column, row, rounded), int(t.residual)
	if 2*cameraResidual <= 3*ownResidual+512 || r.isUncovered(pair, c, column, row) {
		return 0
	}
	// Blocks on an object's rim match only roughly, and should hardly count towards the object's velocity.
	ratio := clamp(cameraResidual/(ownResidual+64), 1, 15)
	return ratio * ratio
}

// isUncovered reports whether a macroblock is background that an object has just uncovered. Such a block is missing
// from the reference, so its vector points at other background. That background gives it away by being still in place:
// the macroblock there follows the camera, and matches at least as well.
func (r *referenceImpl) isUncovered(pair pairTraces, c camera, column, row int) bool {
	const macroblock = 16 * wholePixel
	t := pair.at(column, row)
	away := t.point().Sub(r.expected(c, column, row))
	sourceColumn, sourceRow := column+(away.X+macroblock/2)>>6, row+(away.Y+macroblock/2)>>6
	if max(abs(away.X), abs(away.Y)) < macroblock || !pair.inRegion(sourceColumn, sourceRow) {
		return false
	}
	source := pair.at(sourceColumn, sourceRow)
	return source.residual <= t.residual && r.followsCamera(c, sourceColumn, sourceRow, source.Vector)
}

// add adds a macroblock's verdict to the line. Columns must come from left to right.
func (l *line) add(column int, v verdict) {
	l.unlike += int32(v.unlike)
	l.evidence += int32(v.evidence)
	if v.weight == 0 {
		return
	}
	continuesRun := l.runs > 0 && int(l.run[l.runs-1].to) == column
	if !continuesRun && l.runs < maxRuns {
		l.run[l.runs] = run{from: uint16(column)}
		l.runs++
	}
	last, weight := &l.run[l.runs-1], int32(v.weight)
	last.to = uint16(column + 1)
	last.weight += weight
	last.x += weight * int32(v.X)
	last.y += weight * int32(v.Y)
}
