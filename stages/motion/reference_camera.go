package motion

import "image"

// position returns the centre of a macroblock, in half macroblocks from the centre of the grid.
func (p *plan) position(column, row int) (x, y int64) {
	return int64(2*column + 1 - int(p.columns)), int64(2*row + 1 - int(p.rows))
}

// addMoments adds a macroblock's vector to the sums for least squares.
func (p *plan) addMoments(m *moments, column, row int, vector Vector) {
	x, y := p.position(column, row)
	u, v := int64(vector.X), int64(vector.Y)
	m.count++
	m.x += x
	m.y += y
	m.u += u
	m.v += v
	m.radius += x*x + y*y
	m.along += x*u + y*v
	m.around += x*v - y*u
}

// solve returns the camera that best fits the summed vectors. With no vectors, the camera is still.
func (m moments) solve() (c camera) {
	if m.count == 0 {
		return c
	}
	// Blocks that lie close together say too little about zoom and rotation, so they give only a shift.
	spread := m.radius - (m.x*m.x+m.y*m.y)/m.count
	if spread > 8*m.count {
		c.zoom = (m.along - (m.x*m.u+m.y*m.v)/m.count) << 16 / spread
		c.turn = (m.around - (m.x*m.v-m.y*m.u)/m.count) << 16 / spread
	}
	c.x = (m.u<<16 - c.zoom*m.x + c.turn*m.y) / m.count
	c.y = (m.v<<16 - c.turn*m.x - c.zoom*m.y) / m.count
	return c
}

// expected returns the vector that a camera gives a macroblock.
func (p *plan) expected(c camera, column, row int) image.Point {
	const half = 1 << 15
	x, y := p.position(column, row)
	return image.Pt(int((c.x+c.zoom*x-c.turn*y+half)>>16), int((c.y+c.turn*x+c.zoom*y+half)>>16))
}

// miss returns how far a macroblock's vector is from the camera's vector, on the axis where they differ more.
func (p *plan) miss(c camera, column, row int, v Vector) int {
	expected := p.expected(c, column, row)
	return max(abs(int(v.X)-expected.X), abs(int(v.Y)-expected.Y))
}

// tolerance is the largest miss of a vector that follows the camera.
func (p *plan) tolerance() int { return 1 + int(p.finest) }

func (p *plan) followsCamera(c camera, column, row int, v Vector) bool {
	return p.miss(c, column, row, v) <= p.tolerance()
}

// pairTraces holds the traces of one pair's macroblocks, in raster order.
type pairTraces struct {
	*pair
	traces  []trace
	columns int
}

func (p pairTraces) at(column, row int) trace { return p.traces[row*p.columns+column] }

// fitCamera finds a pair's camera by RANSAC. It keeps the guess with the best score, and refits that guess to its
// inliers.
func (r *referenceImpl) fitCamera(pair pairTraces) camera {
	var best camera
	bestScore := -1
	for guess := range guesses {
		c := r.guessCamera(pair, guess)
		if score := r.scoreCamera(pair, c); score > bestScore {
			best, bestScore = c, score
		}
	}
	for range refits {
		var inliers moments
		for i := range pair.regionSize() {
			column, row := pair.regionAt(i)
			if t := pair.at(column, row); t.firm && r.followsCamera(best, column, row, t.Vector) {
				r.addMoments(&inliers, column, row, t.Vector)
			}
		}
		best = inliers.solve()
	}
	return best
}

// guessCamera fits a camera to pseudo-random firm blocks: to one block for every fourth guess, and otherwise to two.
// Guess 0 is a still camera.
func (r *referenceImpl) guessCamera(pair pairTraces, guess int) camera {
	const maxTries = 64
	if guess == 0 {
		return camera{}
	}
	wanted := int64(2)
	if guess%4 == 0 {
		wanted = 1
	}
	var m moments
	random := uint32(guess)
	for try := uint32(1); try <= maxTries && m.count < wanted; try++ {
		random = random*2891336453 + 747796405*try
		column, row := pair.regionAt(int(random>>8) % pair.regionSize())
		if t := pair.at(column, row); t.firm {
			r.addMoments(&m, column, row, t.Vector)
		}
	}
	return m.solve()
}

// scoreCamera lets a sample of about a thousand macroblocks vote on a camera. A vector that is closer to the camera's
// vector gives more votes.
//
// Blocks that are not firm also vote, with less weight, so that a lone object on a bare wall is not taken for a pan.
// Firm blocks that agree from far apart get extra weight, so that a real pan outvotes the flat areas.
func (r *referenceImpl) scoreCamera(pair pairTraces, c camera) int {
	var (
		firmVotes, weakVotes int
		agreeing             image.Rectangle // bounds the firm blocks that voted
	)
	stride := pair.regionSize()/1024 | 1
	for i := 0; i < pair.regionSize(); i += stride {
		column, row := pair.regionAt(i)
		t := pair.at(column, row)
		votes := clamp(r.tolerance()+1-r.miss(c, column, row, t.Vector), 0, r.tolerance())
		if !t.firm {
			weakVotes += votes
		} else if votes > 0 {
			firmVotes += votes
			agreeing = agreeing.Union(image.Rect(column, row, column+1, row+1))
		}
	}
	spansHalfTheWidth := 2*(agreeing.Dx()-1) > int(pair.right-pair.left)
	spansTwoThirdsOfTheHeight := 3*(agreeing.Dy()-1) > 2*int(pair.bottom-pair.top)
	if spansHalfTheWidth || spansTwoThirdsOfTheHeight {
		return 48*firmVotes + weakVotes
	}
	return 8*firmVotes + weakVotes
}
