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

// extractSources and allSources take "gpu" or "cpu".
func extractSources(variant string) []string {
	return []string{compute.Samples, "kernels/plan.cl", "kernels/" + variant + ".cl", "kernels/extract.cl"}
}

func allSources(variant string) []string {
	return append(extractSources(variant), "kernels/prepare.cl", "kernels/match.cl", "kernels/searcher.cl", "kernels/steps.cl",
		"kernels/search.cl", "kernels/decide.cl", "kernels/intra.cl", "kernels/scene.cl")
}

var (
	program = &compute.Program{
		Files: kernelFiles, GPU: allSources("gpu"), PTX: "kernels/motion.ptx",
		CPU: append(allSources("cpu"), "kernels/squares.cl", "kernels/lanes.cl"), Compiled: "motion",
	}
	// imageProgram only extracts.
	imageProgram = &compute.Program{
		Files: kernelFiles, GPU: append([]string{"-DIMAGES"}, extractSources("gpu")...), CPU: append([]string{"-DIMAGES"}, extractSources("cpu")...),
	}
)

// launcher queues a batch's kernels.
type launcher struct {
	*batch
	work   *compute.Work
	module compute.Module
	isCPU  bool
	// lanes is how many samples an item of the preparing kernels makes across.
	lanes                int32
	parameters, prepared *compute.Buffer
}

func newLauncher(e *Estimator, work *compute.Work, b *batch, prepared *compute.Buffer) *launcher {
	l := &launcher{batch: b, work: work, module: e.module, isCPU: e.device.Traits().CPU, lanes: 4, prepared: prepared}
	if l.isCPU {
		l.lanes = 16
	}
	b.plan.given = int32(unsafe.Sizeof(plan{})) + int32(len(b.pairs))*int32(unsafe.Sizeof(pair{}))
	l.parameters = l.upload(slices.Concat(compute.Cast[byte]([]plan{*b.plan}), compute.Cast[byte](b.pairs), compute.Cast[byte](b.given)))
	l.extract()
	if b.finest < 4 {
		l.launch("interpolate", l.strips(0), 1, b.referenced, prepared)
	}
	return l
}

func (l *launcher) upload(data []byte) *compute.Buffer {
	return l.work.Upload(len(data), func(to []byte) { copy(to, data) })
}

func (l *launcher) launch(kernel string, items, blocks, layers int, args ...any) {
	l.work.Launch(l.module, kernel, gridOf(items, blocks, layers), append([]any{l.parameters}, args...)...)
}

// launchLanes runs a kernel of kernels/lanes.cl, whose one item takes as many blocks of a row as there are lanes.
func (l *launcher) launchLanes(kernel string, columns, rows, layers int, args ...any) {
	grid := compute.Grid{Groups: [3]int{compute.CeilDiv(columns, int(l.lanes)), rows, layers}, Threads: 1}
	l.work.Launch(l.module, kernel, grid, append([]any{l.parameters}, args...)...)
}

func gridOf(items, blocks, layers int) compute.Grid {
	return compute.Grid{Groups: [3]int{compute.CeilDiv(items, threads), blocks, layers}, Threads: threads}
}

func scratch[T any](l *launcher, count int) *compute.Buffer {
	var element T
	return l.work.Scratch(count * int(unsafe.Sizeof(element)))
}

// strips counts the items that cover a padded plane.
func (l *launcher) strips(level int) int {
	const stripRows = 8
	return int(l.pitch[level]/l.lanes) * compute.CeilDiv(int(l.paddedRows(level)), stripRows)
}

func (l *launcher) extract() {
	extractions := l.extractions()
	pictures := make([][]compute.Region, len(extractions))
	for i, e := range extractions {
		pictures[i] = e.regions
	}
	sources, readers := l.work.PlaceAll(pictures)
	for _, reader := range readers {
		extracts, built := make([]extract, len(reader.Pictures)), program
		for at, i := range reader.Pictures {
			extracts[at] = extractions[i].extract
			copy(extracts[at].source[:], sources[i])
		}
		if reader.Variant == compute.Images {
			built = imageProgram
		}
		l.work.Run(built, "extract", gridOf(l.strips(0), 1, len(extracts)),
			l.parameters, l.upload(compute.Cast[byte](extracts)), reader.Planes[0], reader.Planes[1], reader.Planes[2], l.prepared)
	}
}

func (l *launcher) estimate(out []*compute.Buffer) {
	scenes, pairs := len(out) > 4, len(l.pairs)
	layers := pairs * int(l.references)
	for level := 1; level < levels && (l.search == pyramid || scenes); level++ {
		l.launch("shrink", l.strips(level), 1, len(l.pictures), l.prepared, int32(level))
	}
	coarse := l.climb(layers)
	var drifted, traces *compute.Buffer
	if scenes {
		drifted, traces = scratch[drift](l, pairs*drifts), scratch[trace](l, pairs*l.macroblocks())
		l.launch("try_drifts", drifts, 1, pairs, l.prepared, drifted)
		l.launch("choose_drift", 1, 1, pairs, drifted)
	}
	matches := scratch[match](l, layers*int(l.blocks)*l.macroblocks())
	if l.isCPU && l.search == pyramid && l.haar == 0 && l.predictors == 0 && l.shapes == 1<<Shape16x16 {
		l.launchLanes("search_in_lanes", int(l.columns), int(l.rows), layers, l.prepared, coarse, matches, drifted, traces)
	} else {
		l.launch("search", l.macroblocks(), int(l.blocks), layers, l.prepared, coarse, matches)
		if scenes {
			l.launch("trace", l.macroblocks(), 1, pairs, l.prepared, matches, drifted, traces)
		}
	}
	l.launch("decide", l.macroblocks(), 1, pairs, l.prepared, matches, out[0], out[1], out[2], out[3])
	if scenes {
		l.reduce(traces, out[4])
	}
}

// climb returns the vectors of the pyramid's smaller levels.
func (l *launcher) climb(layers int) *compute.Buffer {
	coarse := scratch[Vector](l, layers*(levels-1)*l.macroblocks())
	for level := levels - 1; level > 0 && l.search == pyramid; level-- {
		columns, rows := levelSize(l.columns, level), levelSize(l.rows, level)
		if l.isCPU {
			l.launchLanes("search_coarse_in_lanes", columns, rows, layers, l.prepared, coarse, int32(level))
		} else {
			l.launch("search_coarse", columns*rows, 1, layers, l.prepared, coarse, int32(level))
		}
	}
	return coarse
}

func (l *launcher) reduce(traces, reduced *compute.Buffer) {
	n, rows := len(l.pairs), int(l.rows)
	verdicts := scratch[verdict](l, n*l.macroblocks())
	cameras, scores, sums := scratch[camera](l, n*guesses), scratch[int32](l, n*guesses), scratch[moments](l, n*rows)
	const shares = 16 // as in scene.cl
	type tally struct{ _ [6]int32 }
	tallies := scratch[tally](l, n*guesses*shares)
	l.launch("guess", guesses, 1, n, traces, cameras)
	if l.isCPU {
		l.launchLanes("vote_in_lanes", guesses, shares, n, traces, cameras, tallies)
	} else {
		l.launch("vote", guesses*shares, 1, n, traces, cameras, tallies)
	}
	l.launch("score", guesses, 1, n, tallies, scores)
	for range refits {
		l.launch("gather", rows, 1, n, traces, cameras, scores, sums)
		l.launch("fit", 1, 1, n, sums, cameras, scores, reduced)
	}
	l.launch("judge", l.macroblocks(), 1, n, l.prepared, traces, reduced, verdicts)
	l.launch("summarize", rows, 1, n, verdicts, reduced, int32(n))
}

func (l *launcher) check(out []*compute.Buffer) {
	across, down := l.cells()
	l.launch("check", across*down*int(l.predictors), 1, 1, l.prepared, out[0])
}

func (l *launcher) intra(out []*compute.Buffer) {
	l.launch("intra", l.macroblocks(), IntraBlocks, len(l.pairs), l.prepared, out[0], out[1])
}
