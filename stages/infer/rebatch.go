package infer

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
)

var errUnlike = errors.New("it was exported for one, and gives other results in a batch")

// loadRebatched gives an accelerator batches of a model that was exported for one picture, which is several times
// faster. The rewritten model is used only if it gives what the original does. It is cached, with that verdict.
func (l *loader) loadRebatched(batch int) (trial, error) {
	engine, where := l.engine.Name()
	verdict := cache.PathFor("verdicts", l.model.Path, fmt.Sprint(batch, l.recipe.Spec, l.config.Head), engine, where)
	known, unknown := os.ReadFile(verdict)
	if len(known) > 0 {
		return trial{}, errUnlike
	}
	path, err := onnx.Cached(l.model.Path, fmt.Sprint("batch ", batch), func(file string) ([]byte, error) { return onnx.Rebatch(file, batch) })
	if err != nil {
		return trial{}, err
	}
	rewritten := *l.model
	rewritten.Path, rewritten.Input.Shape = path, slices.Concat([]int{batch}, l.model.Input.Shape[1:])
	if unknown == nil {
		return l.load(&rewritten, batch)
	}

	t, same, err := l.compareRebatched(&rewritten, batch)
	switch {
	case err != nil:
		return t, err
	case !same:
		_ = cache.Write(verdict, []byte("unlike")) // a verdict only saves time
		return t, errUnlike
	}
	_ = cache.Write(verdict, nil)
	return t, nil
}

// compareRebatched leaves the rewritten model loaded. Errors are in proportion to how far apart two pictures' outputs
// are. Another batch size rounds otherwise, but nothing at all should depend on a picture's neighbours.
func (l *loader) compareRebatched(rewritten *Model, batch int) (_ trial, same bool, err error) {
	const rounding, independence = 0.2, 0.005
	var first, second, mixed, pure trial
	// On levels that a model was not trained for, pictures differ little and rounding counts for much.
	if first, err = l.load(l.model, 1); err == nil {
		err = l.takeHead(first)
	}
	if err == nil {
		first, err = l.try(0, 1)
	}
	if err == nil {
		second, err = l.try(1, 1)
	}
	if err == nil {
		mixed, err = l.load(rewritten, batch)
	}
	if err == nil {
		pure, err = l.try(0, 1)
	}
	if err != nil {
		return trial{}, false, err
	}
	for i, output := range mixed.outputs {
		apart := distance(first.outputs[i], second.outputs[i])
		if !hasRows(first.outputs[i], 1) || !hasRows(pure.outputs[i], batch) || !(apart > 0 && apart < math.Inf(1)) ||
			!(distance(output.row(0), first.outputs[i].row(0)) <= rounding*apart) ||
			!(distance(output.row(batch-1), second.outputs[i].row(0)) <= rounding*apart) ||
			!(distance(output.row(0), pure.outputs[i].row(0)) <= independence*apart) {
			return mixed, false, nil
		}
	}
	return mixed, true, nil
}

func distance(a, b Array) (sum float64) {
	if !slices.Equal(a.Shape, b.Shape) {
		return math.Inf(1)
	}
	others := b.floats()
	for i, v := range a.floats() {
		sum += float64(v-others[i]) * float64(v-others[i])
	}
	return math.Sqrt(sum)
}
