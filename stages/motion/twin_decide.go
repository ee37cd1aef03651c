package motion

import (
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// forbidden is the cost of what may not be chosen.
const forbidden = 1 << 24

// decision is how a block is predicted: from its forward side, its backward one, or both.
type decision struct {
	sides               [2]*side
	penalty, distortion int
}

func (d decision) cost() int { return d.penalty + d.distortion }

// choose gives ties to the earlier reference, then to forward, then to one direction.
func (t *twin) choose(pair int, b block, column, row int, matches []match) decision {
	var sides [2]*side
	for r, m := range matches {
		direction, s := 0, &side{t.pairs[pair].references[r], image.Pt(int(m.X), int(m.Y)), r, int(m.rate), int(m.distortion), int(m.border)}
		if r >= int(t.forward) {
			direction, s.index, s.penalty = 1, r-int(t.forward), s.penalty+int(t.backwardPenalty)
		}
		steps, _ := slices.BinarySearch([]int{0, 2, 6}, s.index)
		s.penalty += steps * int(t.referencePenalty)
		if best := sides[direction]; best == nil || s.penalty+s.distortion < best.penalty+best.distortion {
			sides[direction] = s
		}
	}
	var options []decision
	for direction, s := range sides {
		if s != nil {
			options = append(options, decision{penalty: s.penalty, distortion: s.distortion})
			options[len(options)-1].sides[direction] = s
		}
	}
	if len(options) == 2 && t.weight != 0 {
		whole := t.target(t.pairs[pair].current, 0, 16*column+int(b.x), 16*row+int(b.y), int(b.width), int(b.height))
		options = append(options, decision{sides, sides[0].penalty + sides[1].penalty, whole.predicted(sides)})
	}
	best := slices.MinFunc(options, func(a, b decision) int { return a.cost() - b.cost() })
	best.penalty += int(t.shapePenalty[b.shape])
	return best
}

// partition returns the shape that each quadrant takes. Ties go to the larger.
func (t *twin) partition(choices []decision) (shapes [4]int32) {
	var costs [4][shapeCount]int
	for i, b := range t.block[:t.blocks] {
		quadrant := b.quadrant()
		if Shape(b.shape) < Shape8x8 {
			quadrant = 0
		}
		costs[quadrant][b.shape] += choices[i].cost()
	}
	cheapest := func(costs [shapeCount]int, from, to Shape) (best int32, cost int) {
		cost = forbidden
		for shape := from; shape <= to; shape++ {
			if t.shapes>>shape&1 != 0 && costs[shape] < cost {
				best, cost = int32(shape), costs[shape]
			}
		}
		return best, cost
	}
	split := 0
	for q := range shapes {
		shape, cost := cheapest(costs[q], Shape8x8, Shape4x4)
		shapes[q], split = shape, split+cost
	}
	if whole, cost := cheapest(costs[0], Shape16x16, Shape8x16); cost <= split && cost < forbidden {
		return [4]int32{whole, whole, whole, whole}
	}
	return shapes
}

func (t *twin) writeField(out []*compute.Buffer, pair, column, row int, choices []decision) {
	last, searched := t.block[t.blocks-1].shape, t.pairs[pair].inRegion(column, row)
	shapes := [4]int32{last, last, last, last}
	if searched {
		shapes = t.partition(choices)
	}
	grid := int(t.grid)
	across, down := t.cells()
	for i, b := range t.block[:t.blocks] {
		if b.shape != shapes[b.quadrant()] {
			continue
		}
		d, x, y := choices[i], 16*column+int(b.x), 16*row+int(b.y)
		for v := y; v < min(y+int(b.height), int(t.height)); v += grid {
			for u := x; u < min(x+int(b.width), int(t.width)); u += grid {
				if searched && int(b.width*b.height) > grid*grid {
					d.distortion = t.target(t.pairs[pair].current, 0, u, v, grid, grid).predicted(d.sides)
				}
				d.write(out, (pair*down+v/grid)*across+u/grid, b)
				d.penalty = 0
			}
		}
	}
}

func (d decision) write(out []*compute.Buffer, cell int, b block) {
	mode := [4]byte{byte(b.shape), NoReference, NoReference}
	for direction, s := range d.sides {
		var v Vector
		if s != nil {
			v, mode[1+direction], mode[3] = Vector{int16(s.vector.X), int16(s.vector.Y)}, byte(s.index), mode[3]|byte(s.border)
		}
		compute.Cast[Vector](out[direction].Host)[cell] = v
	}
	compute.Cast[uint16](out[2].Host)[cell] = uint16(min(d.cost(), 65535))
	compute.Cast[[4]byte](out[3].Host)[cell] = mode
}
