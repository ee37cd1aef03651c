package options

import (
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/stages/motion"
)

// AddSearch adds the flags of a motion search.
func AddSearch(flags *pflag.FlagSet) *motion.Config {
	c := new(motion.Config)
	Word(flags, &c.Block, "block", motion.Block16,
		"the block size: 16, 8 or 4, or auto for H.264 partitions chosen by cost")
	Word(flags, &c.Search, "search", motion.Pyramid,
		"the search: pyramid, diamond, or an exhaustive search of 2x2, 4x4 or 16x12")
	Word(flags, &c.Subpel, "subpel", motion.Quarter, "the precision of vectors: integer, half or quarter")
	Word(flags, &c.Metric, "metric", motion.SAD, "how blocks are compared: sad or haar")
	Word(flags, &c.Penalty, "penalty", motion.NormalPenalty, "the cost of long vectors: none, low, normal or high")
	Parsed(flags, &c.CutThreshold, "cut-threshold", "F", Ratio,
		"report a cut where cut_score is at least this (default 0.6)")
	return c
}
