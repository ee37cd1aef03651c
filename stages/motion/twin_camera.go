package motion

import "image"

// camera gives a vector for each place, in 16.16 fixed point. Places are in half macroblocks from the grid's centre.
type camera struct{ x, y, zoom, turn int64 }

// moments are the sums from which least squares gives a camera.
type moments struct{ count, x, y, u, v, radius, along, around int64 }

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
