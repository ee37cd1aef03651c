package motion

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// estimate is the reference for [Estimator.Estimate].
func (r *referenceImpl) estimate(out []*compute.Buffer) {
	// The search has a layer for each reference of each pair.
	references := int(r.references)
	coarse := make([]coarseField, len(r.pairs)*references)
	if r.search == pyramid {
		parallel(len(coarse), func(layer int) { coarse[layer] = r.searchCoarse(layer) })
	}
	// Scene analysis reads the match of each macroblock's first block, which is 16×16, in the first reference.
	sceneMatches := make([]match, len(r.pairs)*r.macroblocks())
	r.eachMacroblock(func(pairIndex, column, row int) {
		pair := &r.pairs[pairIndex]
		decisions := make([]decision, r.blocks)
		if pair.inRegion(column, row) {
			matches := make([]match, references)
			for i, b := range r.block[:r.blocks] {
				for reference := range matches {
					layer := pairIndex*references + reference
					matches[reference] = r.searchBlock(layer, b, column, row, coarse[layer])
				}
				decisions[i] = r.decide(pair, b, column, row, matches)
				if i == 0 {
					sceneMatches[r.macroblockIndex(pairIndex, column, row)] = matches[0]
				}
			}
		}
		r.writeMacroblock(out, pairIndex, column, row, decisions)
	})
	if len(out) > summaryOutput {
		r.summarize(sceneMatches, out[summaryOutput].Host)
	}
}

// match is a block's best vector in one reference. It matches Match in kernels/searcher.cl byte for byte.
type match struct {
	Vector
	// rate is the cost of the vector itself, and border holds the bits such as BorderLeft.
	rate, border uint16
	distortion   int32
}

func (v Vector) point() image.Point { return image.Pt(int(v.X), int(v.Y)) }

func vectorOf(p image.Point) Vector { return Vector{int16(p.X), int16(p.Y)} }

// searcher looks for one block's vector in one reference. Vectors are in quarter pixels of the block's level.
type searcher struct {
	target
	reference int32
	// A vector's rate depends on its distance from centre.
	centre image.Point
	// low and high are the corners of the search window, and are inside it.
	low, high image.Point
	best      candidate
}

// candidate is a vector that has been tried.
type candidate struct {
	cost int
	// distance is the L1 distance from the searcher's centre.
	distance int
	vector   image.Point
}

var noCandidate = candidate{cost: math.MaxInt}

// beats orders candidates by cost, then distance, then y, then x. The order is total, so the winner does not depend on
// the sequence in which a device tries the vectors.
func (c candidate) beats(other candidate) bool {
	switch {
	case c.cost != other.cost:
		return c.cost < other.cost
	case c.distance != other.distance:
		return c.distance < other.distance
	case c.vector.Y != other.vector.Y:
		return c.vector.Y < other.vector.Y
	}
	return c.vector.X < other.vector.X
}

func (r *referenceImpl) newSearcher(layer, level, x, y, width, height int) *searcher {
	pair := &r.pairs[layer/int(r.references)]
	return &searcher{
		target:    r.target(pair.current, level, x, y, width, height),
		reference: pair.references[layer%int(r.references)],
		best:      noCandidate,
	}
}

// rate returns the cost of a vector itself. On the pyramid's smaller levels, that is its L1 length in pixels.
func (s *searcher) rate(v image.Point) int {
	x, y := abs(v.X-s.centre.X), abs(v.Y-s.centre.Y)
	if s.level > 0 {
		return (x + y) >> 2
	}
	return int(s.vectorCost[min(x>>s.precision, vectorCosts-1)] + s.vectorCost[min(y>>s.precision, vectorCosts-1)])
}

// try keeps a vector if it is inside the window and beats the best so far.
func (s *searcher) try(v image.Point) {
	if v.X < s.low.X || v.X > s.high.X || v.Y < s.low.Y || v.Y > s.high.Y {
		return
	}
	rate := s.rate(v)
	if rate > s.best.cost {
		return
	}
	p := s.predict(s.reference, v)
	haar := s.level == 0 && s.haar != 0 // the smaller levels always use SAD
	c := candidate{
		cost:     distortion(s.current, &p, s.width, s.height, haar) + rate,
		distance: abs(v.X-s.centre.X) + abs(v.Y-s.centre.Y),
		vector:   v,
	}
	if c.beats(s.best) {
		s.best = c
	}
}

// setWindow limits the search to the whole pixels from −radius to radius−1 around a vector.
func (s *searcher) setWindow(around image.Point, radiusX, radiusY int32) {
	radius := image.Pt(int(radiusX), int(radiusY)).Mul(wholePixel)
	s.low = around.Sub(radius)
	s.high = around.Add(radius).Sub(image.Pt(wholePixel, wholePixel))
}

// border returns the bits, such as BorderLeft, of the window's edges that the best vector has reached.
func (s *searcher) border() (bits int) {
	v := s.best.vector
	for bit, reached := range []bool{v.X == s.low.X, v.X == s.high.X, v.Y == s.low.Y, v.Y == s.high.Y} {
		if reached {
			bits |= 1 << bit
		}
	}
	return bits
}

// scan tries every whole pixel of the window.
func (s *searcher) scan() {
	for y := s.low.Y; y <= s.high.Y; y += wholePixel {
		for x := s.low.X; x <= s.high.X; x += wholePixel {
			s.try(image.Pt(x, y))
		}
	}
}

var (
	squarePattern  = []image.Point{{-1, -1}, {0, -1}, {1, -1}, {-1, 0}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}}
	diamondPattern = []image.Point{{0, -2}, {-1, -1}, {1, -1}, {-2, 0}, {2, 0}, {-1, 1}, {1, 1}, {0, 2}}
)

// descend tries a pattern around the best vector, and repeats until that vector stays best or has moved maxMoves times.
func (s *searcher) descend(pattern []image.Point, step, maxMoves int) {
	for range maxMoves {
		from := s.best.vector
		for _, offset := range pattern {
			s.try(from.Add(offset.Mul(step)))
		}
		if s.best.vector == from {
			return
		}
	}
}

// coarseField holds a vector for each 8×8 block of a level of the pyramid.
type coarseField struct {
	columns, rows int
	vectors       []image.Point
}

// tryCoarser tries the vectors of the 3×3 blocks around a block of the next smaller level, doubled to suit this level.
func (s *searcher) tryCoarser(f coarseField, column, row int) {
	for i := range 9 {
		x, y := clamp(column+i%3-1, 0, f.columns-1), clamp(row+i/3-1, 0, f.rows-1)
		s.try(f.vectors[y*f.columns+x].Mul(2))
	}
}

// searchCoarse searches the pyramid from its smallest level to level 1. It returns the field of level 1, which has a
// vector for each macroblock.
func (r *referenceImpl) searchCoarse(layer int) coarseField {
	var coarser coarseField
	for level := levels - 1; level > 0; level-- {
		f := coarseField{columns: levelSize(r.columns, level), rows: levelSize(r.rows, level)}
		f.vectors = make([]image.Point, f.columns*f.rows)
		for i := range f.vectors {
			f.vectors[i] = r.searchCoarseBlock(layer, level, i%f.columns, i/f.columns, coarser)
		}
		coarser = f
	}
	return coarser
}

// scanRadii holds the radius of each level's exhaustive search. The smallest level finds large motion, and level 2
// finds objects that are too small to show on the smallest level.
var scanRadii = [levels]int32{2: 4, 3: 10}

func (r *referenceImpl) searchCoarseBlock(layer, level, column, row int, coarser coarseField) image.Point {
	var zero image.Point
	s := r.newSearcher(layer, level, 8*column, 8*row, 8, 8)
	if radius := scanRadii[level]; radius > 0 {
		s.setWindow(zero, radius, radius)
		s.scan()
	}
	if level < levels-1 {
		s.setWindow(zero, r.radiusX>>level, r.radiusY>>level)
		s.try(zero)
		s.tryCoarser(coarser, column/2, row/2)
		s.descend(squarePattern, wholePixel, 4)
	}
	// A block that still matches badly may hold a small, fast object, and gets a wider exhaustive search.
	const badCost = 8 * 8 * 6
	if level == 2 && s.best.cost > badCost {
		s.setWindow(zero, 16, 16)
		s.scan()
	}
	return s.best.vector
}

// searchBlock finds the match of one block of a macroblock, in the layer's reference.
func (r *referenceImpl) searchBlock(layer int, b block, column, row int, coarse coarseField) match {
	const maxMoves = 16
	s := r.newSearcher(layer, 0, 16*column+int(b.x), 16*row+int(b.y), int(b.width), int(b.height))
	predictors := []Vector{{}}
	if n := int(r.predictors); n > 0 {
		macroblock := r.macroblockIndex(layer/int(r.references), column, row)
		predictors = compute.Cast[Vector](r.given)[macroblock*n:][:n]
	}

	best, border := noCandidate, 0
	for i, p := range predictors {
		predictor := p.point().Div(wholePixel).Mul(wholePixel)
		if i == 0 {
			s.centre = predictor
		}
		s.best = noCandidate
		s.setWindow(predictor, r.radiusX, r.radiusY)
		switch r.search {
		case exhaustive:
			s.scan()
		case diamond:
			s.try(predictor)
			s.descend(diamondPattern, wholePixel, maxMoves)
			s.descend(squarePattern, wholePixel, maxMoves)
		case pyramid:
			s.try(predictor)
			s.tryCoarser(coarse, column, row)
			s.descend(squarePattern, wholePixel, maxMoves)
		}
		if s.best.beats(best) {
			best, border = s.best, s.border()
		}
	}

	// Sub-pixel refinement gets a new window, because it may leave the window of the whole-pixel search.
	s.best = best
	s.setWindow(best.vector, 2, 2)
	for step := halfPixel; step >= int(r.finest); step /= 2 {
		s.descend(squarePattern, step, 1)
	}
	rate := s.rate(s.best.vector)
	return match{vectorOf(s.best.vector), uint16(rate), uint16(border), int32(s.best.cost - rate)}
}
