package motion

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// forbidden is the cost of a shape or an intra mode that may not be chosen.
const forbidden = 1 << 24

// decision says how a block is predicted: forward, backward or bidirectionally.
type decision struct {
	sides               sides
	penalty, distortion int
}

func (d decision) cost() int { return d.penalty + d.distortion }

// referencePenalties says how many times Config.ReferencePenalty is added for each reference of a direction.
var referencePenalties = [MaxReferences]int{0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3}

// bestSides chooses the cheapest of a block's matches in each direction. On a tie, the earlier reference wins.
func (r *referenceImpl) bestSides(pair *pair, matches []match) (best sides) {
	for reference, m := range matches {
		s := &side{
			picture:    pair.references[reference],
			index:      reference,
			vector:     m.point(),
			penalty:    int(m.rate),
			distortion: int(m.distortion),
			border:     int(m.border),
		}
		direction := forwardSide
		if reference >= int(r.forward) {
			direction = backwardSide
			s.index -= int(r.forward)
			s.penalty += int(r.backwardPenalty)
		}
		s.penalty += referencePenalties[s.index] * int(r.referencePenalty)
		if best[direction] == nil || s.cost() < best[direction].cost() {
			best[direction] = s
		}
	}
	return best
}

// decide chooses a block's direction, given its match in each reference. On a tie, forward beats backward, and a single
// direction beats both.
func (r *referenceImpl) decide(pair *pair, b block, column, row int, matches []match) decision {
	both := r.bestSides(pair, matches)
	forward, backward := both[forwardSide], both[backwardSide]
	var options []decision
	if forward != nil {
		options = append(options, decision{sides{forwardSide: forward}, forward.penalty, forward.distortion})
	}
	if backward != nil {
		options = append(options, decision{sides{backwardSide: backward}, backward.penalty, backward.distortion})
	}
	if forward != nil && backward != nil && r.weight != 0 {
		t := r.target(pair.current, 0, 16*column+int(b.x), 16*row+int(b.y), int(b.width), int(b.height))
		options = append(options, decision{both, forward.penalty + backward.penalty, t.distortionFrom(both)})
	}
	best := slices.MinFunc(options, func(a, b decision) int { return a.cost() - b.cost() })
	best.penalty += int(r.shapePenalty[b.shape])
	return best
}

// partition returns the cheapest shape for each quadrant of a macroblock, given a decision for each of the plan's
// blocks. On a tie, the larger shape wins.
func (r *referenceImpl) partition(decisions []decision) (shapes [4]int32) {
	// A shape that is larger than a quadrant has its whole cost under quadrant 0.
	var costs [4][shapeCount]int
	for i, b := range r.block[:r.blocks] {
		quadrant := b.quadrant()
		if Shape(b.shape) < Shape8x8 {
			quadrant = 0
		}
		costs[quadrant][b.shape] += decisions[i].cost()
	}
	cheapest := func(costs [shapeCount]int, first, last Shape) (best int32, cost int) {
		cost = forbidden
		for shape := first; shape <= last; shape++ {
			allowed := r.shapes>>shape&1 != 0
			if allowed && costs[shape] < cost {
				best, cost = int32(shape), costs[shape]
			}
		}
		return best, cost
	}

	splitCost := 0
	for quadrant := range shapes {
		shape, cost := cheapest(costs[quadrant], Shape8x8, Shape4x4)
		shapes[quadrant] = shape
		splitCost += cost
	}
	large, largeCost := cheapest(costs[0], Shape16x16, Shape8x16)
	if largeCost <= splitCost && largeCost < forbidden {
		return [4]int32{large, large, large, large}
	}
	return shapes
}

// writeMacroblock partitions a macroblock, and writes its cells of the vector field.
func (r *referenceImpl) writeMacroblock(out []*compute.Buffer, pairIndex, column, row int, decisions []decision) {
	pair := &r.pairs[pairIndex]
	searched := pair.inRegion(column, row)
	smallest := r.block[r.blocks-1].shape
	shapes := [4]int32{smallest, smallest, smallest, smallest}
	if searched {
		shapes = r.partition(decisions)
	}

	grid := int(r.grid)
	across, down := r.cells()
	for i, b := range r.block[:r.blocks] {
		if b.shape != shapes[b.quadrant()] {
			continue
		}
		d := decisions[i]
		left, top := 16*column+int(b.x), 16*row+int(b.y)
		coversSeveralCells := int(b.width*b.height) > grid*grid
		for y := top; y < min(top+int(b.height), int(r.height)); y += grid {
			for x := left; x < min(left+int(b.width), int(r.width)); x += grid {
				if searched && coversSeveralCells {
					d.distortion = r.target(pair.current, 0, x, y, grid, grid).distortionFrom(d.sides)
				}
				d.writeCell(out, (pairIndex*down+y/grid)*across+x/grid, Shape(b.shape))
				d.penalty = 0 // only the block's first cell reports the penalties
			}
		}
	}
}

func (d decision) writeCell(out []*compute.Buffer, cell int, shape Shape) {
	var (
		vectors    [2]Vector
		references = [2]byte{NoReference, NoReference}
		border     byte
	)
	for direction, s := range d.sides {
		if s != nil {
			vectors[direction] = vectorOf(s.vector)
			references[direction] = byte(s.index)
			border |= byte(s.border)
		}
	}
	mode := [4]byte{byte(shape), references[forwardSide], references[backwardSide], border}
	compute.Cast[Vector](out[forwardOutput].Host)[cell] = vectors[forwardSide]
	compute.Cast[Vector](out[backwardOutput].Host)[cell] = vectors[backwardSide]
	compute.Cast[uint16](out[costsOutput].Host)[cell] = uint16(min(d.cost(), maxCost))
	compute.Cast[[4]byte](out[modesOutput].Host)[cell] = mode
}
