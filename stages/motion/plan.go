package motion

import (
	"cmp"
	"image"
	"math/bits"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These constants match kernels/plan.cl.
const (
	// pad is the width of the repeated edge around each plane. It is enough for a block that lies wholly outside the
	// picture, plus the run of neighbouring positions that a kernel compares at once.
	pad = 48
	// levels counts the levels of the pyramid. Level 0 is the picture, and each further level has half the size.
	levels = 4
	// vectorCosts is the length of plan.vectorCost. Longer distances cost the same as the last entry.
	vectorCosts = 320
	// threads is the size of a work-group.
	threads = 64
)

// The values of plan.search, which match kernels/plan.cl.
const (
	exhaustive = iota
	diamond
	pyramid
)

// Steps between vectors, in quarter pixels.
const (
	quarterPixel = 1
	halfPixel    = 2
	wholePixel   = 4
)

// maxCost is where the reported costs saturate.
const maxCost = 65535

// plan tells the kernels about a batch of pictures of one size. It matches Plan in kernels/plan.cl byte for byte.
//
// The kernels read prepared pictures, and not frames. A prepared picture is a series of upright, padded, 8-bit planes:
// the luma, H.264's three half-pixel planes (horizontal, vertical, diagonal), the pyramid's smaller levels, and
// perhaps Cb and Cr.
type plan struct {
	// width and height count pixels, and columns and rows count macroblocks.
	width, height, columns, rows int32
	// pitch and origin describe each level's plane. origin is the offset of pixel (0, 0) in a prepared picture.
	pitch, origin [levels]int32
	// planeBytes is the distance from the luma plane to the first half-pixel plane, and between half-pixel planes.
	planeBytes int32
	// chroma holds the origins of Cb and Cr, or zeros if chroma is not prepared.
	chroma       [2]int32
	pictureBytes int32

	// search is exhaustive, diamond or pyramid. The radii of its window are in whole pixels.
	search, radiusX, radiusY int32
	// finest is the last step of refinement: quarterPixel, halfPixel or wholePixel.
	finest int32
	// haar is 1 for the Haar metric, and 0 for SAD.
	haar int32
	// precision is the log2 of Config.CostUnit.
	precision int32

	weight, backwardPenalty, referencePenalty int32
	// references counts each pair's references, and forward counts the forward references, which come first.
	forward, references int32
	// predictors counts the caller's predictors for each macroblock, or its skips for each block. given is their byte
	// offset in the kernels' parameter buffer.
	predictors, given int32
	// grid is the side of a cell of the vector field. shapes has a bit set for each Shape that may be chosen.
	grid, shapes int32
	shapePenalty [shapeCount]int32
	// block[:blocks] lists the blocks that are searched in each macroblock, from the largest shape to the smallest. All
	// seven shapes together have 41.
	blocks int32
	block  [41]block
	// vectorCost is the cost of a vector's x or y, indexed by the distance from the predictor in cost units.
	vectorCost [vectorCosts]int32
}

// block is a rectangle of a macroblock, in pixels.
type block struct{ x, y, width, height, shape int32 }

// quadrant returns the raster index of the 8×8 quadrant where the block starts.
func (b block) quadrant() int32 { return b.x/8 + b.y/8*2 }

// pair is a request as the kernels see it. It matches Pair in kernels/plan.cl byte for byte.
type pair struct {
	// current and references are indices in batch.pictures.
	current    int32
	references [MaxReferences]int32
	// The region of interest is in macroblocks, and excludes right and bottom.
	left, top, right, bottom int32
}

func (p *pair) inRegion(column, row int) bool {
	return column >= int(p.left) && column < int(p.right) && row >= int(p.top) && row < int(p.bottom)
}

// regionSize counts the macroblocks in the region of interest.
func (p *pair) regionSize() int { return int((p.right - p.left) * (p.bottom - p.top)) }

// regionAt returns the macroblock that has an index in the raster order of the region of interest.
func (p *pair) regionAt(index int) (column, row int) {
	width := int(p.right - p.left)
	return int(p.left) + index%width, int(p.top) + index/width
}

// planeSet says which planes of a frame are prepared.
type planeSet int

const (
	lumaOnly planeSet = iota
	lumaAndChroma
)

var (
	// shapeSizes holds each shape's width and height.
	shapeSizes = [shapeCount][2]int32{{16, 16}, {16, 8}, {8, 16}, {8, 8}, {8, 4}, {4, 8}, {4, 4}}
	// fixedShapes holds the only shape of each block size but BlockAuto.
	fixedShapes = map[Block]Shape{Block16: Shape16x16, Block8: Shape8x8, Block4: Shape4x4}
	finestSteps = map[Subpel]int32{Integer: wholePixel, Half: halfPixel, Quarter: quarterPixel}
	searches    = map[Search]struct{ method, radiusX, radiusY int32 }{
		Window2x2:   {exhaustive, 2, 2},
		Window4x4:   {exhaustive, 4, 4},
		Window16x12: {exhaustive, 16, 12},
		Diamond:     {diamond, 16, 12},
		Pyramid:     {pyramid, 128, 128},
	}
	// costTables holds the vector costs of Intel's motion estimation extensions.
	costTables = map[Penalty][8]int{
		NoPenalty:     {},
		LowPenalty:    {1, 4, 5, 9, 10, 12, 14, 15},
		NormalPenalty: {5, 20, 26, 44, 52, 60, 72, 72},
		HighPenalty:   {26, 104, 128, 224, 256, 288, 352, 384},
	}
)

func newPlan(c Config, size image.Point, prepared planeSet) *plan {
	search := searches[cmp.Or(c.Search, Pyramid)]
	p := &plan{
		search:           search.method,
		radiusX:          search.radiusX,
		radiusY:          search.radiusY,
		finest:           finestSteps[cmp.Or(c.Subpel, Quarter)],
		haar:             flag(c.Metric == Haar),
		precision:        int32(log2(max(c.CostUnit, 1))),
		weight:           int32(c.Weight),
		backwardPenalty:  int32(c.BackwardPenalty),
		referencePenalty: int32(c.ReferencePenalty),
		grid:             int32(c.Block.Side()),
	}
	p.layOutPlanes(size, prepared)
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

// log2 rounds down.
func log2(n int) int { return bits.Len(uint(n)) - 1 }

// vectorCost interpolates a cost table, whose first seven entries are for the powers of two from 1 to 64.
func vectorCost(table [8]int, distance int) int {
	switch {
	case distance == 0 || table == [8]int{}:
		return 0
	case distance > 64:
		return min(table[7]+distance-64, max(table[7], 255))
	}
	below := log2(distance)
	return table[below] + (table[below+1]-table[below])*(distance-1<<below)>>below
}

// layOutPlanes places the planes of a prepared picture.
func (p *plan) layOutPlanes(size image.Point, prepared planeSet) {
	p.width, p.height = int32(size.X), int32(size.Y)
	p.columns, p.rows = (p.width+15)/16, (p.height+15)/16
	addPlane := func(level int) (origin int32) {
		p.pitch[level] = int32(compute.RoundUp(int(16*p.columns>>level)+2*pad, 16))
		origin = p.pictureBytes + pad*p.pitch[level] + pad
		p.pictureBytes += p.pitch[level] * p.paddedRows(level)
		return origin
	}
	p.origin[0] = addPlane(0)
	p.planeBytes = p.pictureBytes
	p.pictureBytes += 3 * p.planeBytes // the half-pixel planes
	for level := 1; level < levels; level++ {
		p.origin[level] = addPlane(level)
	}
	if prepared == lumaAndChroma {
		p.chroma = [2]int32{addPlane(1), addPlane(1)}
	}
}

func (p *plan) hasChroma() bool { return p.chroma[0] != 0 }

func (p *plan) needsHalfPixels() bool { return p.finest < wholePixel }

func (p *plan) paddedRows(level int) int32 { return 16*p.rows>>level + 2*pad }

func (p *plan) macroblocks() int { return int(p.columns * p.rows) }

// cells returns the size of the vector field.
func (p *plan) cells() (across, down int) {
	return compute.CeilDiv(int(p.width), int(p.grid)), compute.CeilDiv(int(p.height), int(p.grid))
}

// levelSize converts a length in macroblocks to a length in the 8×8 blocks of a smaller level of the pyramid.
func levelSize(macroblocks int32, level int) int {
	return compute.CeilDiv(int(macroblocks), 1<<(level-1))
}

// listBlocks fills in the shapes that may be chosen, and the blocks that are searched.
func (p *plan) listBlocks(c Config) {
	allowed := c.Shapes
	if shape, fixed := fixedShapes[cmp.Or(c.Block, Block16)]; fixed {
		allowed = []Shape{shape}
	}
	for shape := range shapeCount {
		mayChoose := len(allowed) == 0 || slices.Contains(allowed, shape)
		if mayChoose {
			p.shapes |= 1 << shape
			p.shapePenalty[shape] = int32(c.ShapePenalty[shape])
		}
		// Scene analysis reads the vectors of whole macroblocks, whatever shapes the field has.
		forScenes := shape == Shape16x16 && !c.NoScenes
		if !mayChoose && !forScenes {
			continue
		}
		width, height := shapeSizes[shape][0], shapeSizes[shape][1]
		for y := int32(0); y < 16; y += height {
			for x := int32(0); x < 16; x += width {
				p.block[p.blocks] = block{x, y, width, height, int32(shape)}
				p.blocks++
			}
		}
	}
}
