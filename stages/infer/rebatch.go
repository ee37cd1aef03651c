package infer

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/cache"
	"github.com/vidinfer/vidinfer/internal/onnx"
)

var errUnlike = errors.New("it was exported for one, and gives other results in a batch")

// loadRebatched gives an accelerator batches of a model that was exported for one picture, which is several times
// faster. The rewritten model is used only if it gives what the original does. It is cached, with that verdict.
func (l *loader) loadRebatched(batch int) (trial, error) {
	engine, where := l.engine.Name()
	verdict := cache.PathFor("verdicts", l.model.Path, fmt.Sprint(batch), engine, where)
	known, unknown := os.ReadFile(verdict)
	if len(known) > 0 {
		return trial{}, errUnlike
	}
	path, err := cache.Derive("models", l.model.Path, fmt.Sprint("batch ", batch), func(file string) ([]byte, error) { return onnx.Rebatch(file, batch) })
	if err != nil {
		return trial{}, err
	}
	rewritten := *l.model
	rewritten.Path, rewritten.Input.Shape = path, slices.Concat([]int{batch}, l.model.Input.Shape[1:])
	if unknown == nil {
		return l.load(&rewritten, batch)
	}

	first, err := l.load(l.model, 1)
	if err != nil {
		return trial{}, err
	}
	second, err := l.try(1, 1)
	if err != nil {
		return trial{}, err
	}
	both, err := l.load(&rewritten, batch)
	if err == nil && !agree(both.outputs, first.outputs, second.outputs) {
		err = errUnlike
		_ = cache.Write(verdict, []byte("unlike")) // a verdict only saves time
	}
	if err == nil {
		_ = cache.Write(verdict, nil)
	}
	return both, err
}

// agree compares a batch of two pictures, the second repeated, with each alone. Rounding may differ, but by far less
// than the pictures' results do.
func agree(batch, first, second []Array) bool {
	const tolerance = 0.02
	distance := func(a, b Array) (sum float64) {
		others := b.floats()
		for i, v := range a.floats() {
			sum += float64(v-others[i]) * float64(v-others[i])
		}
		return math.Sqrt(sum)
	}
	for i, output := range batch {
		if !hasRows(first[i], 1) || !slices.Equal(output.Shape[1:], first[i].Shape[1:]) || !slices.Equal(first[i].Shape, second[i].Shape) {
			return false
		}
		apart := distance(first[i], second[i])
		if !(apart > 0 && distance(output.row(0), first[i]) <= tolerance*apart && distance(output.row(output.Shape[0]-1), second[i]) <= tolerance*apart) {
			return false
		}
	}
	return true
}
