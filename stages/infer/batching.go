package infer

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// An accelerator's default batch is limited both in pictures and in pixels.
const (
	maxDefaultBatch       = 32
	maxDefaultBatchPixels = 8 << 20
)

var errRebatchedDiffers = errors.New("it was exported for one, and gives other results in a batch")

// wantedBatch returns the config's batch size, or the default for the engine.
func (l *loader) wantedBatch() int {
	limit := convert.MaxBatch / l.clipLength()
	if l.config.Batch > 0 {
		return min(l.config.Batch, limit)
	}
	if !l.isAccelerated && !l.config.Crops {
		return min(1, limit) // a CPU does better with one picture on each core
	}
	fitting := maxDefaultBatchPixels / (l.probeSize.X * l.probeSize.Y * l.clipLength())
	powerOfTwo := 1 << max(bits.Len(uint(fitting))-1, 0)
	return min(powerOfTwo, maxDefaultBatch, limit)
}

// loadBatched loads the model for the best batch size that works, and returns the probe run. It falls back to single
// pictures, since many models declare an open batch axis and yet have a batch of 1 written into their graph.
func (l *loader) loadBatched() (*head.Probe, error) {
	declared, wanted := l.model.Input.Shape[0], l.wantedBatch()
	canRebatch := l.isAccelerated && l.model.IsONNX()
	var probe *head.Probe
	var err error
	switch {
	case declared > 1:
		return l.loadAndProbe(l.model, declared)
	case wanted == 1, declared == 1 && !canRebatch:
		return l.loadAndProbe(l.model, 1)
	case declared == 1:
		probe, err = l.loadRebatched(wanted)
	default:
		probe, err = l.loadAndProbe(l.model, wanted)
	}
	if err == nil {
		return probe, nil
	}
	l.notes = append(l.notes, fmt.Sprintf("it runs on one picture at a time, not %d: %.200s", wanted, err))
	return l.loadAndProbe(l.model, 1)
}

// loadRebatched rewrites a model that was exported for one picture so that it takes batches, which an accelerator runs
// several times faster. The rewritten model is used only if it gives what the original gives. The cache keeps both
// the rewritten model and the verdict, as a file that is empty if the two models agree.
func (l *loader) loadRebatched(batch int) (*head.Probe, error) {
	engine, engineDevice := l.engine.Name()
	key := fmt.Sprint(batch, l.preprocessing.Spec, l.config.Head)
	verdictPath := onnx.CachePath("verdicts", l.model.Path, key, engine, engineDevice)
	verdict, err := os.ReadFile(verdictPath)
	hasVerdict := err == nil
	if len(verdict) > 0 {
		return nil, errRebatchedDiffers
	}

	rebatch := func(path string) ([]byte, error) { return onnx.Rebatch(path, batch) }
	rewritten := *l.model
	rewritten.Input = withBatch(l.model.Input, batch)
	rewritten.ExtraInputs = nil
	for _, input := range l.model.ExtraInputs {
		rewritten.ExtraInputs = append(rewritten.ExtraInputs, withBatch(input, batch))
	}
	rewritten.Path, err = onnx.Cached(l.model.Path, fmt.Sprint("batch ", batch), rebatch)
	if err != nil {
		return nil, err
	}
	if hasVerdict {
		return l.loadAndProbe(&rewritten, batch)
	}

	runs, err := l.probeBothModels(&rewritten, batch)
	if err != nil {
		return nil, err
	}
	// A verdict only saves time, so a failure to write it is no error.
	if !runs.agree() {
		_ = cache.Write(verdictPath, []byte("unlike"))
		return nil, errRebatchedDiffers
	}
	_ = cache.Write(verdictPath, nil)
	return runs.mixed, nil
}

// withBatch returns a port whose first axis has a new length. A scalar stays as it is.
func withBatch(port Port, batch int) Port {
	if len(port.Shape) > 0 {
		port.Shape = slices.Concat([]int{batch}, port.Shape[1:])
	}
	return port
}

// rebatchProbes are the probe runs that compare a rewritten model with its original, on two pictures.
type rebatchProbes struct {
	// first and second are the original model's runs, on one picture each.
	first, second *head.Probe
	// mixed is the rewritten model's run on the first picture, with the second picture in every other row.
	mixed *head.Probe
	// uniform is the rewritten model's run with the first picture in every row.
	uniform *head.Probe
}

// probeBothModels leaves the rewritten model loaded.
func (l *loader) probeBothModels(rewritten *Model, batch int) (runs rebatchProbes, err error) {
	probe, err := l.loadAndProbe(l.model, 1)
	if err != nil {
		return runs, err
	}
	// The comparison needs the head's own preprocessing. On levels that a model was not trained for, the outputs for
	// two pictures differ little, and rounding errors would look large beside that difference.
	if err := l.chooseHead(probe); err != nil {
		return runs, err
	}
	if runs.first, err = l.probe(0); err != nil {
		return runs, err
	}
	if runs.second, err = l.probe(1); err != nil {
		return runs, err
	}
	if runs.mixed, err = l.loadAndProbe(rewritten, batch); err != nil {
		return runs, err
	}
	runs.uniform, err = l.probe(0)
	return runs, err
}

// agree reports whether the rewritten model gives what the original gives.
func (p rebatchProbes) agree() bool {
	// Both tolerances are fractions of the distance between the two pictures' outputs. Another batch size rounds
	// differently, but a picture's outputs should not depend at all on the other pictures in its batch.
	const rounding, crosstalk = 0.2, 0.005
	rows := p.mixed.Rows
	for i, mixed := range p.mixed.Outputs {
		first, second, uniform := p.first.Outputs[i], p.second.Outputs[i], p.uniform.Outputs[i]
		apart := distance(first, second)
		canTellApart := apart > 0 && apart < math.Inf(1)
		if !canTellApart || !first.HasRows(1) || !uniform.HasRows(rows) {
			return false
		}
		matchesOriginal := distance(mixed.Row(0), first.Row(0)) <= rounding*apart &&
			distance(mixed.Row(rows-1), second.Row(0)) <= rounding*apart
		ignoresOtherRows := distance(mixed.Row(0), uniform.Row(0)) <= crosstalk*apart
		if !matchesOriginal || !ignoresOtherRows {
			return false
		}
	}
	return true
}

// distance returns the Euclidean distance between two arrays, which is infinite if their shapes differ.
func distance(a, b modelio.Array) float64 {
	if !slices.Equal(a.Shape, b.Shape) {
		return math.Inf(1)
	}
	var sum float64
	others := b.Floats()
	for i, value := range a.Floats() {
		difference := float64(value - others[i])
		sum += difference * difference
	}
	return math.Sqrt(sum)
}
