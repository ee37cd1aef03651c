package onnx

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// addModels seeds a target with models that give every rewrite something to do.
func addModels(f *testing.F) {
	g, stacked := tm.New(tm.F32, 1, 1, 4, 4), []any{tm.Int("axis", 1)}
	ends, axes, steps := g.List(1<<40, 1<<40), g.List(2, 3), g.List(2, 2)
	for phase := range 4 {
		stacked = append(stacked, g.Op("Slice", tm.Input, g.List(phase/2, phase%2), ends, axes, steps))
	}
	focus := g.Op("Concat", stacked...)
	conv := g.Op("Conv", focus, g.Floats([]float32{1, 2, 3, 4}, 1, 4, 1, 1), tm.Ints("pads", 0, 0, 0, 0))
	larger := g.Op("Resize", g.Op("Cast", conv, tm.Int("to", tm.F32)), "", g.Floats([]float32{1, 1, 2, 2}, 4))
	f.Add(g.Output("y", g.Op("Reshape", larger, g.List(1, -1)), tm.F32, 1, 16).Bytes())
	f.Add(tm.Means("logits", -1, 3, 8, 8).Meta("names", "{0: 'a'}").Bytes())

	f.Add(tm.Compressed(1, tm.I8).Bytes())
	f.Add(tm.SignedActivations().Bytes())

	scalar := tm.New(tm.F32, 1, 3)
	f.Add(scalar.Output("y", scalar.Op("ReduceMean", tm.Input, tm.Int("keepdims", 0)), tm.F32).Bytes())
	cut := tm.New(tm.F32, 1, 3)
	f.Add(cut.Output("y", cut.Op("Softmax", tm.Input, tm.Int("axis", 0)[:9]), tm.F32, 1, 3).Bytes())
}

func FuzzWire(f *testing.F) {
	addModels(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parse(data)
		again, againErr := parse(m.encode())
		require.Equal(t, err == nil, againErr == nil, "damage is neither made nor hidden")
		require.Equal(t, m, again)
	})
}

// damagedAlong looks at every message on the way down to some fields.
func damagedAlong(data []byte, path ...protowire.Number) bool {
	m, err := parse(data)
	isDamaged := func(child []byte) bool { return damagedAlong(child, path[1:]...) }
	return err != nil || len(path) > 0 && slices.ContainsFunc(m.values(path[0]), isDamaged)
}

// A rewrite fails, or changes nothing of a model's outside but its batch.
func FuzzModel(f *testing.F) {
	const batch = 7
	addModels(f)
	path, rewritten := filepath.Join(f.TempDir(), "model.onnx"), filepath.Join(f.TempDir(), "rewritten.onnx")
	rewrites := map[string]func(string) ([]byte, error){
		"half": Half, "focus": FoldFocus, "wide": WidenWeights, "unsigned": UnsignActivations,
		"batch": func(path string) ([]byte, error) { return Rebatch(path, batch) },
	}
	graph := func(data []byte) []byte {
		model, _ := parse(data)
		return last(model.values(modelGraph))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(path, data, 0o644))
		before, readErr := Read(path)
		require.Equal(t, readErr == nil, len(before.Outputs) > 0)
		for name, rewrite := range rewrites {
			changed, err := rewrite(path)
			if err != nil {
				continue
			}
			require.NoError(t, readErr, name)
			require.NoError(t, os.WriteFile(rewritten, changed, 0o644))
			after, err := Read(rewritten)
			require.NoError(t, err, name)
			require.Equal(t, before.Metadata, after.Metadata, name)
			if name != "focus" { // which may drop the node
				require.Equal(t, damagedAlong(graph(data), graphNode), damagedAlong(graph(changed), graphNode),
					"%s: the engine must still see the damage", name)
			}
			if damagedAlong(graph(data), graphInitializer) ||
				damagedAlong(graph(data), graphInput, valueType, typeTensor, typeShape) ||
				damagedAlong(graph(data), graphOutput, valueType, typeTensor, typeShape) {
				continue
			}
			want, got := slices.Concat(before.Inputs, before.Outputs), slices.Concat(after.Inputs, after.Outputs)
			require.Len(t, got, len(want), name)
			for i, port := range want {
				require.False(t, slices.ContainsFunc(port.Shape, func(n int) bool { return n == 0 || n < -1 }), port)
				if name == "batch" && len(port.Shape) > 0 && (i < len(before.Inputs) || slices.Index(got[i].Shape, batch) == 0) {
					port.Shape = append([]int{batch}, port.Shape[1:]...)
				}
				port.Op = got[i].Op
				require.Equal(t, port, got[i], name)
			}
		}
	})
}
