package infer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/model/onnx"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func randomFloats(random *rand.Rand, count int) []float32 {
	all := make([]float32, count)
	for i := range all {
		all[i] = random.Float32()*2 - 1
	}
	return all
}

// focused is a network that starts as YOLOX does, with its batch of one written into a Reshape.
func focused(random *rand.Rand, end int) *tm.Graph {
	g, stacked := tm.New(tm.F32, 1, 3, 16, 16), []any{tm.Int("axis", 1)}
	for _, phase := range random.Perm(4) {
		rows := g.Op("Slice", tm.Input, g.List(phase/2), g.List(end), g.List(2), g.List(2))
		stacked = append(stacked, g.Op("Slice", rows, g.List(phase%2), g.List(end), g.List(3), g.List(2)))
	}
	focus := g.Op("Concat", stacked...)
	weights, bias := g.Floats(randomFloats(random, 5*12*9), 5, 12, 3, 3), g.Floats(randomFloats(random, 5), 5)
	conv := g.Op("Conv", focus, weights, bias, tm.Ints("pads", 1, 1, 1, 1))
	larger := g.Op("Resize", g.Op("Sigmoid", conv), "", g.Floats([]float32{1, 1, 2, 2}, 4))
	return g.Output("y", g.Op("Reshape", larger, g.List(1, 5, -1)), tm.F32, 1, 5, 256)
}

func rawValues(t *testing.T, runner *infer.Runner) (all []float32) {
	for _, result := range results(t, runner, noise(0, 16, 16), noise(1, 16, 16), noise(2, 16, 16), noise(3, 16, 16)) {
		all = append(all, values(result.Outputs[0])...)
	}
	return all
}

var raw = infer.Config{Head: infer.Raw}

func TestFoldingFocusChangesNothing(t *testing.T) {
	b := onCPU(t)
	for seed := range uint64(6) {
		// Slices that stop at 16 are the same ones, and are not recognised.
		folded := focused(rand.New(rand.NewPCG(seed, 0)), 1<<62).Save(t)
		plain := focused(rand.New(rand.NewPCG(seed, 0)), 16).Save(t)
		data, err := onnx.FoldFocus(folded)
		require.NoError(t, err)
		assert.NotContains(t, string(data), "Slice")
		_, err = onnx.FoldFocus(plain)
		require.Error(t, err)
		require.InDeltaSlice(t, rawValues(t, b.load(t, plain, raw)), rawValues(t, b.load(t, folded, raw)), 1e-5)
	}
}

func TestARewriteDoesNotHideDamage(t *testing.T) {
	g := focused(rand.New(rand.NewPCG(1, 0)), 1<<62)
	path := g.Output("z", g.Op("Softmax", tm.Input, tm.Int("axis", 1)[:9]), tm.F32, 1, 3, 16, 16).Save(t)
	model, err := infer.Open(t.Context(), path, nil)
	require.NoError(t, err)
	eachEngine(t, func(t *testing.T, b bench) {
		_, err := infer.New(b.engine, b.device, model, raw)
		require.Error(t, err)
	})
}

func TestHalfPrecision(t *testing.T) {
	path := focused(rand.New(rand.NewPCG(1, 0)), 1<<62).Save(t)
	full := rawValues(t, onCPU(t).load(t, path, raw))
	inF16 := openBench(t, engines.Config{Name: "onnxruntime", Precision: infer.F16, Device: "cpu"})
	half := rawValues(t, inF16.load(t, path, raw))
	require.InDeltaSlice(t, full, half, 5e-3)
	assert.NotEqual(t, full, half)
}

// accelerator is a real engine that is treated as a GPU would be.
type accelerator struct {
	infer.Engine
	loads *int
}

func (accelerator) Name() (string, string) { return "pretend", "gpu:0" }

func (a accelerator) Load(model *infer.Model, config infer.LoadConfig) (infer.Session, error) {
	*a.loads++
	return a.Engine.Load(model, config)
}

func TestAnAcceleratorGetsBatchesOnlyIfThatChangesNothing(t *testing.T) {
	mixing := tm.New(tm.F32, 1, 3, 16, 16)
	mean := mixing.Op("Mul", mixing.Op("ReduceMean", tm.Input, tm.Ints("axes", 0)), mixing.Floats([]float32{0.05}))
	mixing.Output("y", mixing.Op("Sub", tm.Input, mean), tm.F32, 1, 3, 16, 16)
	baked := tm.New(tm.F32, -1, 3, 16, 16)
	baked.Output("y", baked.Op("Reshape", tm.Input, baked.List(1, 768)), tm.F32, -1, 768)

	cpu := onCPU(t)
	for name, c := range map[string]struct {
		graph        *tm.Graph
		batch, loads int
	}{"plain": {focused(rand.New(rand.NewPCG(2, 0)), 1<<62), 3, 1}, "mixing": {mixing, 1, 1}, "baked": {baked, 1, 2}} {
		path, loads := c.graph.Save(t), 0
		for range 2 {
			loads = 0
			runner := bench{accelerator{cpu.engine, &loads}, cpu.device}.load(t, path, infer.Config{Head: infer.Raw, Batch: 3})
			assert.Equal(t, c.batch, runner.Plan().Batch, name)
			assert.Equal(t, c.batch == 1, strings.Contains(fmt.Sprint(runner.Plan().Notes), "one picture at a time"), name)
			require.InDeltaSlice(t, rawValues(t, cpu.load(t, path, raw)), rawValues(t, runner), 1e-5, name)
		}
		assert.Equal(t, c.loads, loads, "%s: the verdict is cached", name)
	}
}

func TestCachesFollowTheFileAndSurviveDamage(t *testing.T) {
	eachEngine(t, func(t *testing.T, b bench) {
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		model := func(seed uint64) *tm.Graph { return focused(rand.New(rand.NewPCG(seed, 0)), 1<<62) }
		path, config := model(1).Save(t), infer.Config{Head: infer.Raw, Batch: 1}
		first := rawValues(t, b.load(t, path, config))
		cached, err := filepath.Glob(os.Getenv("XDG_CACHE_HOME") + "/vidinfer/[mo]*/*")
		require.NoError(t, err)
		require.Greater(t, len(cached), 1)
		assert.Equal(t, first, rawValues(t, b.load(t, path, config)))

		for _, file := range cached {
			info, err := os.Stat(file)
			require.NoError(t, err)
			data, err := os.ReadFile(file)
			require.NoError(t, errors.Join(err, os.Remove(file), os.WriteFile(file, data[:info.Size()/2], 0o600)))
		}
		assert.Equal(t, first, rawValues(t, b.load(t, path, config)))

		require.NoError(t, os.WriteFile(path, model(2).Bytes(), 0o644))
		assert.NotEqual(t, first, rawValues(t, b.load(t, path, config)))
	})
}
