package motion

import "github.com/vidinfer/vidinfer/internal/compute"

// Scene analysis reduces a pair's macroblock vectors to a summary, on the device:
//
//  1. The drift is the global motion and the change in brightness, measured on the pyramid's smallest level.
//  2. A trace says how far each macroblock's vector can be trusted.
//  3. The camera is fitted to the traces by RANSAC, and refined by least squares.
//  4. A verdict says whether each macroblock moves against the camera, and what evidence of a cut it holds.
//  5. A line adds up the verdicts of each row of macroblocks.
//
// The summary is the cameras and the lines, from which the host makes each [Scene]. The constants and types in this
// file match kernels/scene.cl, the types byte for byte.

const (
	// guesses counts the camera models that RANSAC tries.
	guesses = 64
	// voteShares counts the work-items that share the voting on each guess.
	voteShares = 16
	// refits counts the rounds of least squares that refine the best guess.
	refits = 2
	// driftRadius bounds the drift, in pixels of the pyramid's smallest level.
	driftRadius     = 8
	driftSpan       = 2*driftRadius + 1
	driftCandidates = driftSpan * driftSpan
	// maxRuns bounds the runs in a line.
	maxRuns = 12
	// cutLevel is the level of the pyramid where cuts are judged. Noise is a quarter as strong there as in the picture.
	cutLevel = 2
)

// drift is the displacement of the whole picture, found in a way that a change of brightness does not disturb.
type drift struct {
	// x and y are in pixels of the pyramid's smallest level.
	x, y int32
	// light is the change in mean brightness, summed over the twelve blocks that are compared.
	light int32
	cost  int32
}

// trace is a macroblock's vector, with measures of how reliable the vector is.
type trace struct {
	Vector
	// residual is the SAD of the match, after subtracting the mean difference.
	residual int32
	// A firm block has enough texture, in both directions, for its vector to be exact.
	firm bool
	// A marked block has at least some texture that its match explains.
	marked bool
}

// camera is a similarity transform: shift, zoom and rotation. It gives the position (px, py) the vector
// (x + zoom×px − turn×py, y + turn×px + zoom×py), in quarter pixels as 16.16 fixed point. Positions are in half
// macroblocks from the centre of the macroblock grid.
type camera struct{ x, y, zoom, turn int64 }

// moments are the sums from which least squares gives a camera. For blocks at (x, y) with the vectors (u, v), radius
// sums x²+y², along sums x×u + y×v, and around sums x×v − y×u.
type moments struct{ count, x, y, u, v, radius, along, around int64 }

// tally holds one share of the votes on a guess. Only the kernels read it.
type tally struct{ _ [6]int32 }

// verdict is what scene analysis concludes about one macroblock.
type verdict struct {
	// Vector is the block's motion relative to the camera, and weight is how much the block counts towards the velocity
	// of its region. weight is 0 for a block that does not move.
	Vector
	weight uint16
	// evidence is how much the block counts towards the cut score. unlike is the part of evidence that suggests a cut.
	unlike, evidence uint16
	_                uint16
}

// run is a horizontal run of moving macroblocks.
type run struct {
	// The run starts at column from, and ends before column to.
	from, to uint16
	// weight sums the blocks' weights, and x and y are the weighted sums of their motion.
	weight, x, y int32
}

// line is the summary of one row of macroblocks.
type line struct {
	// unlike and evidence are the sums of the row's verdicts.
	unlike, evidence int32
	runs, _          int32
	// If a row has more than maxRuns runs, the last entry covers all the rest.
	run [maxRuns]run
}

func (b *batch) summaryBytes() int {
	return len(b.pairs) * (sizeOf[camera]() + int(b.rows)*sizeOf[line]())
}

// splitSummary returns the two parts of a summary: a camera for each pair, and then a line for each row of each pair.
func (b *batch) splitSummary(summary []byte) ([]camera, []line) {
	pairs := len(b.pairs)
	cameras := compute.Cast[camera](summary)[:pairs]
	lines := compute.Cast[line](summary[pairs*sizeOf[camera]():])[:pairs*int(b.rows)]
	return cameras, lines
}
