// Package motion estimates motion between pictures as an H.264 encoder does, on any device. From the vectors it also
// finds the camera's motion, moving regions and cuts.
//
// A vector is in quarter pixels, and points from a block to its match: current(x, y) ≈ reference(x + X/4, y + Y/4).
// Every device gives the same results, to the bit. docs/motion.md defines the arithmetic.
package motion

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
)

// Config says how to search. The zero value finds a quarter-pixel vector for each 16×16 block with the pyramid search.
type Config struct {
	// Block defaults to Block16.
	Block Block
	// Shapes are the partitions that BlockAuto may choose. The default is every shape.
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
	// CostTable, if set, replaces the table that Penalty chooses. The first seven entries are the costs at 1, 2, 4 … 64
	// units from the predictor. The last entry is the base cost of longer distances.
	CostTable *[8]int
	// CostUnit is the cost table's unit of distance, in quarter pixels: 1 (the default), 2, 4 or 8.
	CostUnit int

	// Weight, if set, allows bidirectional prediction. It is the backward prediction's share of the blend, in
	// sixty-fourths: 16, 21, 32, 43 or 48.
	Weight int
	// BackwardPenalty is added to the cost of each backward vector.
	BackwardPenalty int
	// ReferencePenalty favours the nearest references. Counting each direction's references from 0, the penalty is added
	// once for references 1 and 2, twice for references 3 to 6, and three times for later references.
	ReferencePenalty int

	// NoScenes skips the analysis behind [Result.Scenes], for callers who need only the vectors.
	NoScenes bool
	// CutThreshold is the lowest [Scene.CutScore] that counts as a cut. The default is 0.6.
	CutThreshold float64
}

// Block is the size of the blocks that get a vector each.
type Block string

// The block sizes.
const (
	Block16 Block = "16"
	Block8  Block = "8"
	Block4  Block = "4"
	// BlockAuto chooses each macroblock's partition by cost, and reports the vectors on a 4×4 grid.
	BlockAuto Block = "auto"
)

// Side returns the width and height, in pixels, of a cell of the vector field. It returns 0 for an unknown size.
func (b Block) Side() int {
	switch b {
	case "", Block16:
		return 16
	case Block8:
		return 8
	case Block4, BlockAuto:
		return 4
	}
	return 0
}

// Shape is one of H.264's partitions, as width by height.
type Shape uint8

// The shapes. The last four are the partitions of an 8×8 quadrant of a macroblock.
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
	// Diamond is a diamond search that starts at each predictor, and stays within the 16x12 window.
	Diamond Search = "diamond"
	// Pyramid is a hierarchical search, which starts on downscaled pictures. It reaches ±72 pixels, and often more.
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

// maxPenalty keeps sums of costs from overflowing the kernels' integers.
const maxPenalty = 4095

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	penalties := []int{c.BackwardPenalty, c.ReferencePenalty}
	if c.CostTable != nil {
		penalties = append(penalties, c.CostTable[:]...)
	}
	shapes := slices.Clone(c.Shapes)
	for shape, penalty := range c.ShapePenalty {
		shapes = append(shapes, shape)
		penalties = append(penalties, penalty)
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
	case c.CutThreshold < 0 || math.IsNaN(c.CutThreshold):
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
