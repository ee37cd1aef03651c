package testmodel

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Identity gives its input back, as "pixels".
func Identity(dtype int, shape ...int) *Graph {
	return New(dtype, shape...).Output("pixels", Input, dtype, shape...)
}

// Means gives the mean of each of an NCHW picture's channels, under that name.
func Means(output string, shape ...int) *Graph {
	g := New(F32, shape...)
	return g.Output(output, g.Op("ReduceMean", Input, Ints("axes", 2, 3), Int("keepdims", 0)), F32, shape[0], 3)
}

// Constant adds an output that is the same for every picture. The shape leaves out the batch.
func (g *Graph) Constant(name string, values []float32, shape ...int) *Graph {
	mean := g.Op("ReduceMean", Input, Ints("axes", 1, 2, 3))
	zero := g.Op("Mul", g.Op("Reshape", mean, g.List(append([]int{-1}, slices.Repeat([]int{1}, len(shape))...)...)), g.Floats([]float32{0}))
	return g.Output(name, g.Op("Add", zero, g.Floats(values, shape...)), F32, append([]int{-1}, shape...)...)
}

// Spotter is a real, if simple, detector: it gives the box around all that is brightly red, as an export without
// suppression does. Its one class is "spot".
func Spotter(batch, side int) *Graph {
	g := New(F32, batch, 3, side, side)
	number := func(v float32) string { return g.Floats([]float32{v}) }
	plane := func(channel int) string { return g.Op("Slice", Input, g.List(channel), g.List(channel+1), g.List(1)) }
	red := g.Op("Cast", g.Op("Greater", g.Op("Sub", plane(0), plane(1)), number(0.6)), Int("to", F32))
	edge := func(across, last int) string {
		line := g.Op("ReduceMax", red, Ints("axes", across), Int("keepdims", 0))
		if last == 1 { // not every provider has select_last_index
			line = g.Op("Slice", line, g.List(-1), g.List(-side-1), g.List(2), g.List(-1))
		}
		at := g.Op("Cast", g.Op("ArgMax", line, Int("axis", 2)), Int("to", F32))
		if last == 1 {
			return g.Op("Sub", number(float32(side)), at)
		}
		return at
	}
	found := g.Op("Reshape", g.Op("ReduceMax", red, Ints("axes", 1, 2, 3)), g.List(-1, 1, 1))
	row := g.Op("Concat", edge(2, 0), edge(3, 0), edge(2, 1), edge(3, 1), g.Op("Mul", found, number(0.9)), g.Op("Mul", found, number(0)), Int("axis", 2))
	return g.Output("output0", row, F32, batch, 1, 6).Meta("names", "{0: 'spot'}")
}

// Corpus returns a real file under VIDINFER_CORPUS, such as models/yolox_nano.onnx, and skips the test without it.
func Corpus(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(os.Getenv("VIDINFER_CORPUS"), name)
	if _, err := os.Stat(path); err != nil {
		tb.Skip("VIDINFER_CORPUS does not name a folder with ", name)
	}
	return path
}

// Main runs a package's tests with a cache of their own for models, so that the user's does not fill with them.
// Compiled kernels and test clips are slow to make, and stay where they are.
func Main(run func() int) int {
	shared, _ := os.UserCacheDir()
	own, err := os.MkdirTemp("", "vidinfer-test-cache")
	if err == nil {
		defer func() { _ = os.RemoveAll(own) }()
		err = os.Mkdir(filepath.Join(own, "vidinfer"), 0o700)
	}
	for _, kept := range []string{"vidinfer/kernels", "vidinfer/test-clips", "vidinfer/pocl"} {
		err = cmp.Or(err, os.MkdirAll(filepath.Join(shared, kept), 0o700), os.Symlink(filepath.Join(shared, kept), filepath.Join(own, kept)))
	}
	if err = cmp.Or(err, os.Setenv("XDG_CACHE_HOME", own)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return run()
}
