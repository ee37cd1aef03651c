package testmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Identity returns a model whose output, "pixels", is its input.
func Identity(dtype int, shape ...int) *Graph {
	return New(dtype, shape...).Output("pixels", Input, dtype, shape...)
}

// Means returns a model whose output is the mean of each channel of an NCHW picture.
func Means(output string, shape ...int) *Graph {
	g := New(F32, shape...)
	means := g.Op("ReduceMean", Input, Ints("axes", 2, 3), Int("keepdims", 0))
	return g.Output(output, means, F32, shape[0], 3)
}

// Constant adds an output that is the same for every picture. The shape leaves out the batch.
func (g *Graph) Constant(name string, values []float32, shape ...int) *Graph {
	mean := g.Op("ReduceMean", Input, Ints("axes", 1, 2, 3))
	// Adding a zero for each picture broadcasts the constant to the batch.
	onePerPicture := append([]int{-1}, slices.Repeat([]int{1}, len(shape))...)
	zero := g.Op("Mul", g.Op("Reshape", mean, g.List(onePerPicture...)), g.Floats([]float32{0}))
	return g.Output(name, g.Op("Add", zero, g.Floats(values, shape...)), F32, append([]int{-1}, shape...)...)
}

// Spotter is a real, if simple, detector. It finds the box around everything that is bright red, and its output has the
// layout of an export that needs no NMS. Its only class is "spot".
func Spotter(batch, side int) *Graph {
	g := New(F32, batch, 3, side, side)
	number := func(v float32) string { return g.Floats([]float32{v}) }
	plane := func(channel int) string { return g.Op("Slice", Input, g.List(channel), g.List(channel+1), g.List(1)) }
	red := g.Op("Cast", g.Op("Greater", g.Op("Sub", plane(0), plane(1)), number(0.6)), Int("to", F32))
	// edge finds the first or the last red line, after reducing the picture along one axis.
	edge := func(across int, last bool) string {
		line := g.Op("ReduceMax", red, Ints("axes", across), Int("keepdims", 0))
		if last { // the line is reversed, because not every provider has select_last_index
			line = g.Op("Slice", line, g.List(-1), g.List(-side-1), g.List(2), g.List(-1))
		}
		at := g.Op("Cast", g.Op("ArgMax", line, Int("axis", 2)), Int("to", F32))
		if last {
			return g.Op("Sub", number(float32(side)), at)
		}
		return at
	}
	found := g.Op("Reshape", g.Op("ReduceMax", red, Ints("axes", 1, 2, 3)), g.List(-1, 1, 1))
	left, top, right, bottom := edge(2, false), edge(3, false), edge(2, true), edge(3, true)
	score := g.Op("Mul", found, number(0.9))
	class := g.Op("Mul", found, number(0))
	row := g.Op("Concat", left, top, right, bottom, score, class, Int("axis", 2))
	return g.Output("output0", row, F32, batch, 1, 6).Meta("names", "{0: 'spot'}")
}

// Corpus returns the path of a real file under VIDINFER_CORPUS, such as models/yolox_nano.onnx. It skips the test if
// the file is missing.
func Corpus(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(os.Getenv("VIDINFER_CORPUS"), name)
	if _, err := os.Stat(path); err != nil {
		tb.Skip("VIDINFER_CORPUS does not name a folder with ", name)
	}
	return path
}

// Main runs a package's tests with a temporary cache folder, so that test models do not fill the user's cache.
func Main(run func() int) int {
	own, err := os.MkdirTemp("", "vidinfer-test-cache")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(own) }()
	if err := useCache(own); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return run()
}

// useCache makes a folder the user's cache. Compiled kernels and test clips are slow to make, so their folders are
// links into the real cache.
func useCache(folder string) error {
	shared, _ := os.UserCacheDir()
	if err := os.Mkdir(filepath.Join(folder, "vidinfer"), 0o700); err != nil {
		return err
	}
	for _, kept := range []string{"vidinfer/kernels", "vidinfer/test-clips", "vidinfer/pocl"} {
		if err := os.MkdirAll(filepath.Join(shared, kept), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(filepath.Join(shared, kept), filepath.Join(folder, kept)); err != nil {
			return err
		}
	}
	return os.Setenv("XDG_CACHE_HOME", folder)
}
