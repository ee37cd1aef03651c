// Package motion estimates motion between pictures as an H.264 encoder does, on any device, and reduces the vectors
// to what moved: the camera, regions, or everything at a cut.
//
// A vector is in quarter pixels, and points from a block to its match: current(x, y) ≈ reference(x + X/4, y + Y/4).
// Every device gives the same results, to the bit. docs/motion.md defines the arithmetic.
package motion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
)

// Config says how to search. The zero value finds a quarter-pixel vector for each 16×16 block, by the pyramid.
type Config struct {
	// Block defaults to Block16.
	Block Block
	// Shapes are the partitions that BlockAuto may choose. The default is all.
	Shapes []Shape
	// ShapePenalty is added to the cost of each block of a shape. The default is 0.
	ShapePenalty map[Shape]int
	// Search defaults to Pyramid.
	Search Search
	// Subpel defaults to Quarter.
	Subpel Subpel
	// Metric defaults to SAD.
	Metric Metric

	// Penalty chooses the table of vector costs. The default is NormalPenalty.
	Penalty Penalty
	// CostTable, if set, replaces Penalty's: the costs at 1, 2, 4 … 64 units from the predictor, and the base for more.
	CostTable *[8]int
	// CostUnit is the table's unit in quarter pixels: 1 (the default), 2, 4 or 8.
	CostUnit int

	// Weight, if set, allows prediction from both directions, in sixty-fourths of the way from the forward to the
	// backward one: 16, 21, 32, 43 or 48.
	Weight int
	// BackwardPenalty is added to each backward vector's cost. ReferencePenalty is added once for a direction's
	// references 1 and 2, twice for 3 to 6, and three times for later ones.
	BackwardPenalty, ReferencePenalty int

	// NoScenes leaves out the work behind [Result.Scenes].
	NoScenes bool
	// CutThreshold is the [Scene.CutScore] from which a pair is a cut. The default is 0.6.
	CutThreshold float64
}

// Block is the size of the blocks that get a vector each.
type Block string

// The block sizes.
const (
	Block16 Block = "16"
	Block8  Block = "8"
	Block4  Block = "4"
	// BlockAuto chooses each macroblock's partition by cost, and reports it on the 4×4 grid.
	BlockAuto Block = "auto"
)

// Side is that of a cell of the field, in pixels.
func (b Block) Side() int {
	return map[Block]int{"": 16, Block16: 16, Block8: 8, Block4: 4, BlockAuto: 4}[b]
}

// Shape is one of H.264's partitions, as width by height.
type Shape uint8

// The shapes. The last four divide an 8×8 quadrant.
const (
	Shape16x16 Shape = iota
	Shape16x8
	Shape8x16
	Shape8x8
	Shape8x4
	Shape4x8
	Shape4x4
	shapeCount
)

// Search is how whole-pixel vectors are found.
type Search string

// The searches. A window of radius r is searched exhaustively, from −r to r−1 around each predictor.
const (
	Window2x2   Search = "2x2"
	Window4x4   Search = "4x4"
	Window16x12 Search = "16x12"
	// Diamond descends from each predictor, within the 16x12 window.
	Diamond Search = "diamond"
	// Pyramid starts from a search of smaller copies of the pictures, and reaches ±72 pixels and often more.
	Pyramid Search = "pyramid"
)

// Subpel is how finely vectors are refined.
type Subpel string

// The precisions.
const (
	Integer Subpel = "integer"
	Half    Subpel = "half"
	Quarter Subpel = "quarter"
)

// Metric measures the difference between a block and its prediction.
type Metric string

// The metrics.
const (
	// SAD is the sum of absolute differences.
	SAD Metric = "sad"
	// Haar sums the magnitudes of each 4×4 block's Haar transform.
	Haar Metric = "haar"
)

// Penalty names a table of vector costs.
type Penalty string

// The penalties.
const (
	NoPenalty     Penalty = "none"
	LowPenalty    Penalty = "low"
	NormalPenalty Penalty = "normal"
	HighPenalty   Penalty = "high"
)

// maxPenalty keeps sums of costs inside the kernels' integers.
const maxPenalty = 4095

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	penalties := []int{c.BackwardPenalty, c.ReferencePenalty}
	if c.CostTable != nil {
		penalties = append(penalties, c.CostTable[:]...)
	}
	shapes := slices.Clone(c.Shapes)
	for shape, penalty := range c.ShapePenalty {
		shapes, penalties = append(shapes, shape), append(penalties, penalty)
	}
	switch {
	case slices.Min(penalties) < 0 || slices.Max(penalties) > maxPenalty:
		return fmt.Errorf("penalties and costs must be from 0 to %d", maxPenalty)
	case slices.ContainsFunc(shapes, func(s Shape) bool { return s >= shapeCount }):
		return errors.New("unknown shape")
	case len(c.Shapes) > 0 && c.Block != BlockAuto:
		return errors.New("a choice of shapes needs the block size \"auto\"")
	case !slices.Contains([]int{0, 1, 2, 4, 8}, c.CostUnit):
		return fmt.Errorf("cost unit %d: want 1, 2, 4 or 8", c.CostUnit)
	case !slices.Contains([]int{0, 16, 21, 32, 43, 48}, c.Weight):
		return fmt.Errorf("weight %d: want 16, 21, 32, 43 or 48", c.Weight)
	case !(c.CutThreshold >= 0):
		return fmt.Errorf("cut threshold %g: want a number above 0", c.CutThreshold)
	}
	return cmp.Or(
		choice.Check("block", c.Block, Block16, Block8, Block4, BlockAuto),
		choice.Check("search", c.Search, Window2x2, Window4x4, Window16x12, Diamond, Pyramid),
		choice.Check("subpel", c.Subpel, Integer, Half, Quarter),
		choice.Check("metric", c.Metric, SAD, Haar),
		choice.Check("penalty", c.Penalty, NoPenalty, LowPenalty, NormalPenalty, HighPenalty),
	)
}
