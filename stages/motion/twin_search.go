package motion

import (
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// match is a block's best vector in one reference. It matches kernels/searcher.cl byte for byte.
type match struct {
	Vector
	rate, border uint16
	distortion   int32
}

// searcher looks for one block's vector, in quarter pixels of the block's level.
type searcher struct {
	target
	reference int32
	// Vectors are costed from centre, and must lie from low to high.
	centre, low, high image.Point
	best              candidate
}

// candidate is ordered by cost, then distance from the centre, then y, then x.
type candidate [4]int

var noCandidate = candidate{math.MaxInt}

func (c candidate) vector() image.Point { return image.Pt(c[3], c[2]) }

func (c candidate) beats(other candidate) bool { return slices.Compare(c[:], other[:]) < 0 }

func (t *twin) searcher(layer, level, x, y, width, height int) *searcher {
	pair := &t.pairs[layer/int(t.references)]
	return &searcher{target: t.target(pair.current, level, x, y, width, height), reference: pair.references[layer%int(t.references)], best: noCandidate}
}

func (s *searcher) rate(v image.Point) int {
	x, y := abs(v.X-s.centre.X), abs(v.Y-s.centre.Y)
	if s.level > 0 {
		return (x + y) >> 2
	}
	return int(s.vectorCost[min(x>>s.precision, vectorCosts-1)] + s.vectorCost[min(y>>s.precision, vectorCosts-1)])
}

func (s *searcher) try(v image.Point) {
	if v.X < s.low.X || v.X > s.high.X || v.Y < s.low.Y || v.Y > s.high.Y || s.rate(v) > s.best[0] {
		return
	}
	p := s.predict(s.reference, v)
	cost := distortion(s.current, &p, s.width, s.height, s.level == 0 && s.haar != 0) + s.rate(v)
	if c := (candidate{cost, abs(v.X-s.centre.X) + abs(v.Y-s.centre.Y), v.Y, v.X}); c.beats(s.best) {
		s.best = c
	}
}

func (s *searcher) setWindow(centre image.Point, radiusX, radiusY int32) {
	radius := image.Pt(4*int(radiusX), 4*int(radiusY))
	s.low, s.high = centre.Sub(radius), centre.Add(radius).Sub(image.Pt(4, 4))
}

func (s *searcher) scan() {
	for y := s.low.Y; y <= s.high.Y; y += 4 {
		for x := s.low.X; x <= s.high.X; x += 4 {
			s.try(image.Pt(x, y))
		}
	}
}

var (
	squarePattern  = []image.Point{{-1, -1}, {0, -1}, {1, -1}, {-1, 0}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}}
	diamondPattern = []image.Point{{0, -2}, {-1, -1}, {1, -1}, {-2, 0}, {2, 0}, {-1, 1}, {1, 1}, {0, 2}}
)

func (s *searcher) descend(pattern []image.Point, step, moves int) {
	for range moves {
		from := s.best.vector()
		for _, d := range pattern {
			s.try(from.Add(d.Mul(step)))
		}
		if s.best.vector() == from {
			return
		}
	}
}

// coarseField holds a vector for each 8×8 block of a level of the pyramid.
type coarseField struct {
	columns, rows int
	vectors       []image.Point
}

func (s *searcher) tryCoarser(f coarseField, column, row int) {
	for i := range 9 {
		s.try(f.vectors[clamp(row+i/3-1, 0, f.rows-1)*f.columns+clamp(column+i%3-1, 0, f.columns-1)].Mul(2))
	}
}

// climb returns the finest of the pyramid's fields, which has a vector for each macroblock.
func (t *twin) climb(layer int) (coarser coarseField) {
	for level := levels - 1; level > 0; level-- {
		f := coarseField{columns: levelSize(t.columns, level), rows: levelSize(t.rows, level)}
		f.vectors = make([]image.Point, f.columns*f.rows)
		for i := range f.vectors {
			column, row := i%f.columns, i/f.columns
			s := t.searcher(layer, level, 8*column, 8*row, 8, 8)
			if radius := [levels]int32{2: 4, 3: 10}[level]; radius > 0 {
				s.setWindow(image.Point{}, radius, radius)
				s.scan()
			}
			if level < levels-1 {
				s.setWindow(image.Point{}, t.radiusX>>level, t.radiusY>>level)
				s.try(image.Point{})
				s.tryCoarser(coarser, column/2, row/2)
				s.descend(squarePattern, 4, 4)
			}
			if level == 2 && s.best[0] > 8*8*6 {
				s.setWindow(image.Point{}, 16, 16)
				s.scan()
			}
			f.vectors[i] = s.best.vector()
		}
		coarser = f
	}
	return coarser
}

func (t *twin) searchBlock(layer int, b block, column, row int, coarse coarseField) match {
	s := t.searcher(layer, 0, 16*column+int(b.x), 16*row+int(b.y), int(b.width), int(b.height))
	predictors := []Vector{{}}
	if n := int(t.predictors); n > 0 {
		predictors = compute.Cast[Vector](t.given)[t.macroblock(layer/int(t.references), column, row)*n:][:n]
	}
	best, border := noCandidate, 0
	for i, p := range predictors {
		predictor := image.Pt(int(p.X)/4*4, int(p.Y)/4*4)
		if s.best = noCandidate; i == 0 {
			s.centre = predictor
		}
		if s.setWindow(predictor, t.radiusX, t.radiusY); t.search == exhaustive {
			s.scan()
		} else {
			if s.try(predictor); t.search == pyramid {
				s.tryCoarser(coarse, column, row)
			} else {
				s.descend(diamondPattern, 4, 16)
			}
			s.descend(squarePattern, 4, 16)
		}
		if v := s.best.vector(); s.best.beats(best) {
			best, border = s.best, 0
			for bit, reached := range []bool{v.X == s.low.X, v.X == s.high.X, v.Y == s.low.Y, v.Y == s.high.Y} {
				if reached {
					border |= 1 << bit
				}
			}
		}
	}

	s.best = best
	s.setWindow(best.vector(), 2, 2)
	for step := 2; step >= int(t.finest); step /= 2 {
		s.descend(squarePattern, step, 1)
	}
	v := s.best.vector()
	return match{Vector{int16(v.X), int16(v.Y)}, uint16(s.rate(v)), uint16(border), int32(s.best[0] - s.rate(v))}
}

func (t *twin) macroblock(layer, column, row int) int {
	return (layer*int(t.rows)+row)*int(t.columns) + column
}

func (t *twin) estimate(out []*compute.Buffer) {
	layers := len(t.pairs) * int(t.references)
	coarse := make([]coarseField, layers)
	if t.search == pyramid {
		parallel(layers, func(layer int) { coarse[layer] = t.climb(layer) })
	}
	firstMatches := make([]match, len(t.pairs)*t.macroblocks())
	t.eachMacroblock(len(t.pairs), func(pair, column, row int) {
		choices := make([]decision, t.blocks)
		for i, b := range t.block[:t.blocks] {
			if !t.pairs[pair].inRegion(column, row) {
				break
			}
			matches := make([]match, t.references)
			for r := range matches {
				layer := pair*len(matches) + r
				matches[r] = t.searchBlock(layer, b, column, row, coarse[layer])
			}
			if choices[i] = t.choose(pair, b, column, row, matches); i == 0 {
				firstMatches[t.macroblock(pair, column, row)] = matches[0]
			}
		}
		t.writeField(out, pair, column, row, choices)
	})
	if len(out) > 4 {
		t.reduce(firstMatches, out[4].Host)
	}
}
