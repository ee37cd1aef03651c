package motion

import (
	"embed"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

//go:generate go run ../../internal/tools/ptxgen kernels/motion.ptx sample.cl kernels/plan.cl kernels/gpu.cl kernels/extract.cl kernels/prepare.cl kernels/match.cl kernels/searcher.cl kernels/steps.cl kernels/search.cl kernels/decide.cl kernels/intra.cl kernels/scene.cl
//go:generate go run ../../internal/tools/cpugen motion sample.cl kernels/plan.cl kernels/cpu.cl kernels/extract.cl kernels/prepare.cl kernels/match.cl kernels/searcher.cl kernels/steps.cl kernels/search.cl kernels/decide.cl kernels/intra.cl kernels/scene.cl kernels/squares.cl kernels/lanes.cl

//go:embed kernels
var kernelFiles embed.FS

// extractSources lists the files that the extract kernel needs. variant is "gpu" or "cpu".
func extractSources(variant string) []string {
	return []string{compute.Samples, "kernels/plan.cl", "kernels/" + variant + ".cl", "kernels/extract.cl"}
}

// commonSources lists the files of every kernel that both GPUs and CPUs run. variant is "gpu" or "cpu".
func commonSources(variant string) []string {
	return append(extractSources(variant),
		"kernels/prepare.cl", "kernels/match.cl", "kernels/searcher.cl", "kernels/steps.cl",
		"kernels/search.cl", "kernels/decide.cl", "kernels/intra.cl", "kernels/scene.cl")
}

var (
	program = &compute.Program{
		Files:    kernelFiles,
		GPU:      commonSources("gpu"),
		PTX:      "kernels/motion.ptx",
		CPU:      append(commonSources("cpu"), "kernels/squares.cl", "kernels/lanes.cl"),
		Compiled: "motion",
	}
	// imageProgram holds only the extract kernel, built to read OpenCL images instead of buffers.
	imageProgram = &compute.Program{
		Files: kernelFiles,
		GPU:   append([]string{"-DIMAGES"}, extractSources("gpu")...),
		CPU:   append([]string{"-DIMAGES"}, extractSources("cpu")...),
	}
)

// launcher queues a batch's kernels.
type launcher struct {
	*batch
	work   *compute.Work
	module compute.Module
	isCPU  bool
	// lanes matches LANES in kernels/gpu.cl or kernels/cpu.cl. It is the width of the kernels' vectors.
	lanes int32
	// parameters is every kernel's first argument. It holds the plan, then the pairs, then the given vectors.
	parameters *compute.Buffer
	// prepared holds the prepared pictures.
	prepared *compute.Buffer
}

func newLauncher(e *Estimator, work *compute.Work, b *batch, prepared *compute.Buffer) *launcher {
	l := &launcher{batch: b, work: work, module: e.module, isCPU: e.device.Traits().CPU, lanes: 4, prepared: prepared}
	if l.isCPU {
		l.lanes = 16
	}
	b.plan.given = int32(sizeOf[plan]() + len(b.pairs)*sizeOf[pair]())
	l.parameters = l.upload(slices.Concat(
		compute.Cast[byte]([]plan{*b.plan}), compute.Cast[byte](b.pairs), compute.Cast[byte](b.given)))
	return l
}

func sizeOf[T any]() int {
	var value T
	return int(unsafe.Sizeof(value))
}

func (l *launcher) upload(data []byte) *compute.Buffer {
	return l.work.Upload(len(data), func(to []byte) { copy(to, data) })
}

// scratch returns a buffer for count values of a type, which lasts until the work is done.
func scratch[T any](l *launcher, count int) *compute.Buffer {
	return l.work.Scratch(count * sizeOf[T]())
}

// launch queues a kernel on a grid of items × blocks × layers. The kernel gets its place on the grid from ITEM,
// get_group_id(1) and LAYER.
func (l *launcher) launch(kernel string, items, blocks, layers int, args ...any) {
	l.work.Launch(l.module, kernel, gridOf(items, blocks, layers), append([]any{l.parameters}, args...)...)
}

// launchLanes queues a kernel of kernels/lanes.cl, in which one work-item takes l.lanes columns of a row.
func (l *launcher) launchLanes(kernel string, columns, rows, layers int, args ...any) {
	grid := compute.Grid{Groups: [3]int{compute.CeilDiv(columns, int(l.lanes)), rows, layers}, Threads: 1}
	l.work.Launch(l.module, kernel, grid, append([]any{l.parameters}, args...)...)
}

func gridOf(items, blocks, layers int) compute.Grid {
	return compute.Grid{Groups: [3]int{compute.CeilDiv(items, threads), blocks, layers}, Threads: threads}
}

// strips counts the work-items that cover a level's padded plane. Each work-item writes a strip that is l.lanes
// samples wide.
func (l *launcher) strips(level int) int {
	const stripRows = 8 // STRIP in kernels/extract.cl
	return int(l.pitch[level]/l.lanes) * compute.CeilDiv(int(l.paddedRows(level)), stripRows)
}

// prepare makes the planes that every operation reads. Only estimate needs the pyramid, and makes it itself.
func (l *launcher) prepare() {
	l.extract()
	if l.needsHalfPixels() {
		l.launch("interpolate", l.strips(0), 1, l.referenced, l.prepared)
	}
}

// extract copies the frames into the prepared pictures, with one launch for all the planes that share their buffers.
func (l *launcher) extract() {
	extractions := l.extractions()
	regions := make([][]compute.Region, len(extractions))
	for i, e := range extractions {
		regions[i] = e.regions
	}
	sources, readers := l.work.PlaceAll(regions)
	for _, reader := range readers {
		extracts := make([]extract, len(reader.Pictures))
		for at, i := range reader.Pictures {
			extracts[at] = extractions[i].extract
			copy(extracts[at].source[:], sources[i])
		}
		variant := program
		if reader.Variant == compute.Images {
			variant = imageProgram
		}
		uploaded := l.upload(compute.Cast[byte](extracts))
		l.work.Run(variant, "extract", gridOf(l.strips(0), 1, len(extracts)),
			l.parameters, uploaded, reader.Planes[0], reader.Planes[1], reader.Planes[2], l.prepared)
	}
}

func (l *launcher) estimate(out []*compute.Buffer) {
	withScenes := len(out) > summaryOutput
	pairs, macroblocks := len(l.pairs), l.macroblocks()
	// The search has a layer for each reference of each pair.
	layers := pairs * int(l.references)

	if l.search == pyramid || withScenes {
		for level := 1; level < levels; level++ {
			l.launch("shrink", l.strips(level), 1, len(l.pictures), l.prepared, int32(level))
		}
	}
	coarse := scratch[Vector](l, layers*(levels-1)*macroblocks)
	if l.search == pyramid {
		l.searchCoarse(layers, coarse)
	}

	var drifts, traces *compute.Buffer
	if withScenes {
		drifts = scratch[drift](l, pairs*driftCandidates)
		traces = scratch[trace](l, pairs*macroblocks)
		l.launch("try_drifts", driftCandidates, 1, pairs, l.prepared, drifts)
		l.launch("choose_drift", 1, 1, pairs, drifts)
	}

	matches := scratch[match](l, layers*int(l.blocks)*macroblocks)
	if l.canSearchInLanes() {
		// This kernel also does the work of "trace".
		l.launchLanes("search_in_lanes", int(l.columns), int(l.rows), layers, l.prepared, coarse, matches, drifts, traces)
	} else {
		l.launch("search", macroblocks, int(l.blocks), layers, l.prepared, coarse, matches)
		if withScenes {
			l.launch("trace", macroblocks, 1, pairs, l.prepared, matches, drifts, traces)
		}
	}
	l.launch("decide", macroblocks, 1, pairs,
		l.prepared, matches, out[forwardOutput], out[backwardOutput], out[costsOutput], out[modesOutput])
	if withScenes {
		l.summarize(traces, out[summaryOutput])
	}
}

// canSearchInLanes reports whether the CPU's fast path applies: the pyramid search of 16×16 blocks by SAD, without
// predictors.
func (l *launcher) canSearchInLanes() bool {
	return l.isCPU && l.search == pyramid && l.haar == 0 && l.predictors == 0 && l.shapes == 1<<Shape16x16
}

// searchCoarse fills coarse with the vectors of the pyramid's smaller levels, starting at the smallest level.
func (l *launcher) searchCoarse(layers int, coarse *compute.Buffer) {
	for level := levels - 1; level > 0; level-- {
		columns, rows := levelSize(l.columns, level), levelSize(l.rows, level)
		if l.isCPU {
			l.launchLanes("search_coarse_in_lanes", columns, rows, layers, l.prepared, coarse, int32(level))
		} else {
			l.launch("search_coarse", columns*rows, 1, layers, l.prepared, coarse, int32(level))
		}
	}
}

// summarize fits each pair's camera to its traces, judges each macroblock against the camera, and writes the summary.
func (l *launcher) summarize(traces, summary *compute.Buffer) {
	pairs, rows := len(l.pairs), int(l.rows)
	verdicts := scratch[verdict](l, pairs*l.macroblocks())
	cameras := scratch[camera](l, pairs*guesses)
	scores := scratch[int32](l, pairs*guesses)
	sums := scratch[moments](l, pairs*rows)
	tallies := scratch[tally](l, pairs*guesses*voteShares)

	l.launch("guess", guesses, 1, pairs, traces, cameras)
	if l.isCPU {
		l.launchLanes("vote_in_lanes", guesses, voteShares, pairs, traces, cameras, tallies)
	} else {
		l.launch("vote", guesses*voteShares, 1, pairs, traces, cameras, tallies)
	}
	l.launch("score", guesses, 1, pairs, tallies, scores)
	for range refits {
		l.launch("gather", rows, 1, pairs, traces, cameras, scores, sums)
		l.launch("fit", 1, 1, pairs, sums, cameras, scores, summary)
	}
	l.launch("judge", l.macroblocks(), 1, pairs, l.prepared, traces, summary, verdicts)
	l.launch("summarize", rows, 1, pairs, verdicts, summary, int32(pairs))
}

func (l *launcher) check(out []*compute.Buffer) {
	across, down := l.cells()
	l.launch("check", across*down*int(l.predictors), 1, 1, l.prepared, out[0])
}

func (l *launcher) intra(out []*compute.Buffer) {
	l.launch("intra", l.macroblocks(), IntraBlocks, len(l.pairs), l.prepared, out[0], out[1])
}
