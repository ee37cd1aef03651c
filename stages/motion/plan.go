package motion

import (
	"cmp"
	"image"
	"math/bits"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These match kernels/plan.cl.
const (
	// pad is the repeated edge around each plane: enough for a block and a run of places that are wholly outside.
	pad         = 48
	levels      = 4
	vectorCosts = 320
	threads     = 64

	exhaustive, diamond, pyramid = 0, 1, 2
)

// MaxReferences is the most that a request may have, in both directions together.
const MaxReferences = 16

// plan tells the kernels about a batch of pictures of one size. It matches kernels/plan.cl byte for byte.
type plan struct {
	// columns and rows count macroblocks.
	width, height, columns, rows int32
	// A prepared picture holds the whole-pixel plane, three half-pixel ones planeBytes apart, the pyramid's smaller
	// levels, and perhaps chroma. origin and chroma are where each one's pixel (0, 0) lies.
	pitch, origin [levels]int32
	planeBytes    int32
	chroma        [2]int32
	pictureBytes  int32

	search, radiusX, radiusY int32
	// finest is the last step of refinement in quarter pixels, and precision the cost unit's logarithm.
	finest, haar, precision                   int32
	weight, backwardPenalty, referencePenalty int32
	// Of a pair's references, the first forward are forward ones.
	forward, references int32
	// predictors counts the caller's vectors for each block, which start given bytes into the parameters.
	predictors, given int32
	// grid is a cell's side, and shapes has a bit for each that may be chosen.
	grid, shapes int32
	shapePenalty [shapeCount]int32
	// block lists what is searched in each macroblock, from the largest shape to the smallest.
	blocks     int32
	block      [41]block
	vectorCost [vectorCosts]int32
}

type block struct{ x, y, width, height, shape int32 }

func (b block) quadrant() int32 { return b.x/8 + b.y/8*2 }

// pair is a request, by its pictures' places in the batch, with its region of interest in macroblocks.
type pair struct {
	current                  int32
	references               [MaxReferences]int32
	left, top, right, bottom int32
}

func (p *pair) inRegion(column, row int) bool {
	return column >= int(p.left) && column < int(p.right) && row >= int(p.top) && row < int(p.bottom)
}

var (
	shapeSizes = [shapeCount][2]int32{{16, 16}, {16, 8}, {8, 16}, {8, 8}, {8, 4}, {4, 8}, {4, 4}}
	searches   = map[Search][3]int32{
		Window2x2: {exhaustive, 2, 2}, Window4x4: {exhaustive, 4, 4}, Window16x12: {exhaustive, 16, 12},
		Diamond: {diamond, 16, 12}, Pyramid: {pyramid, 128, 128},
	}
	// costTables are those of Intel's motion estimation extensions.
	costTables = map[Penalty][8]int{
		LowPenalty: {1, 4, 5, 9, 10, 12, 14, 15}, NormalPenalty: {5, 20, 26, 44, 52, 60, 72, 72},
		HighPenalty: {26, 104, 128, 224, 256, 288, 352, 384},
	}
)

func newPlan(c Config, size image.Point, withChroma bool) *plan {
	search := searches[cmp.Or(c.Search, Pyramid)]
	p := &plan{
		search: search[0], radiusX: search[1], radiusY: search[2],
		finest:    map[Subpel]int32{Integer: 4, Half: 2, Quarter: 1}[cmp.Or(c.Subpel, Quarter)],
		precision: int32(bits.Len(uint(max(c.CostUnit, 1))) - 1), grid: int32(c.Block.Side()),
		weight: int32(c.Weight), backwardPenalty: int32(c.BackwardPenalty), referencePenalty: int32(c.ReferencePenalty),
	}
	if c.Metric == Haar {
		p.haar = 1
	}
	p.layOut(size, withChroma)
	p.listBlocks(c)
	table := costTables[cmp.Or(c.Penalty, NormalPenalty)]
	if c.CostTable != nil {
		table = *c.CostTable
	}
	for distance := range p.vectorCost {
		p.vectorCost[distance] = int32(vectorCost(table, distance))
	}
	return p
}

func vectorCost(table [8]int, distance int) int {
	switch {
	case distance == 0 || table == [8]int{}:
		return 0
	case distance > 64:
		return min(table[7]+distance-64, max(table[7], 255))
	}
	below := bits.Len(uint(distance)) - 1
	return table[below] + (table[below+1]-table[below])*(distance-1<<below)>>below
}

func (p *plan) layOut(size image.Point, withChroma bool) {
	p.width, p.height = int32(size.X), int32(size.Y)
	p.columns, p.rows = (p.width+15)/16, (p.height+15)/16
	add := func(level int) (origin int32) {
		p.pitch[level] = int32(compute.RoundUp(int(16*p.columns>>level)+2*pad, 16))
		origin = p.pictureBytes + pad*p.pitch[level] + pad
		p.pictureBytes += p.pitch[level] * p.paddedRows(level)
		return origin
	}
	p.origin[0] = add(0)
	p.planeBytes, p.pictureBytes = p.pictureBytes, 4*p.pictureBytes
	for level := 1; level < levels; level++ {
		p.origin[level] = add(level)
	}
	if withChroma {
		p.chroma = [2]int32{add(1), add(1)}
	}
}

func (p *plan) paddedRows(level int) int32 { return 16*p.rows>>level + 2*pad }

func (p *plan) macroblocks() int { return int(p.columns * p.rows) }

// cells is the size of the field.
func (p *plan) cells() (across, down int) {
	return compute.CeilDiv(int(p.width), int(p.grid)), compute.CeilDiv(int(p.height), int(p.grid))
}

// levelSize is how many 8×8 blocks of a level of the pyramid cover so many macroblocks.
func levelSize(macroblocks int32, level int) int {
	return compute.CeilDiv(int(macroblocks), 1<<(level-1))
}

func (p *plan) listBlocks(c Config) {
	allowed := map[Block][]Shape{Block16: {Shape16x16}, Block8: {Shape8x8}, Block4: {Shape4x4}, BlockAuto: c.Shapes}[cmp.Or(c.Block, Block16)]
	for shape, size := range shapeSizes {
		chosen := len(allowed) == 0 || slices.Contains(allowed, Shape(shape))
		if chosen {
			p.shapes |= 1 << shape
			p.shapePenalty[shape] = int32(c.ShapePenalty[Shape(shape)])
		} else if Shape(shape) != Shape16x16 || c.NoScenes { // scenes are always judged by macroblocks
			continue
		}
		for y := int32(0); y < 16; y += size[1] {
			for x := int32(0); x < 16; x += size[0] {
				p.block[p.blocks] = block{x, y, size[0], size[1], int32(shape)}
				p.blocks++
			}
		}
	}
}
