package e2e

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
)

type ownCache struct{ *testing.M }

func (m ownCache) Run() int { return testmodel.Main(m.M.Run) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(ownCache{m}) }

var small = convert.Spec{Width: 96, Height: 64, DType: interop.U8, Layout: convert.NHWC}

// collected holds a job's results, by input.
type collected struct {
	rows    map[int][][]byte
	stamps  map[int][]interop.Stamp
	reports map[int]vidinfer.Report
}

func collect(t *testing.T, config vidinfer.Config, paths ...string) collected {
	t.Helper()
	return collectSpec(t, small, config, paths...)
}

func collectSpec(t *testing.T, spec convert.Spec, config vidinfer.Config, paths ...string) collected {
	t.Helper()
	c := collected{map[int][][]byte{}, map[int][]interop.Stamp{}, map[int]vidinfer.Report{}}
	config.OnDone = func(r vidinfer.Report) {
		require.Len(t, c.rows[r.Input], r.Frames, "a report came before its last frame")
		c.reports[r.Input] = r
	}
	for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(paths...), spec, config) {
		if _, ok := errors.AsType[*vidinfer.InputError](err); ok {
			continue
		}
		require.NoError(t, err)
		data, err := batch.Tensor.Map(interop.Read)
		require.NoError(t, err)
		for i, row := range slices.Collect(slices.Chunk(slices.Clone(data), len(data)/len(batch.Rows))) {
			stamp := batch.Rows[i].Stamp
			c.rows[stamp.Input], c.stamps[stamp.Input] = append(c.rows[stamp.Input], row), append(c.stamps[stamp.Input], stamp)
		}
	}
	return c
}

//go:norace
func largestDifference(a, b []byte) (largest int) {
	for i := range a {
		largest = max(largest, int(a[i])-int(b[i]), int(b[i])-int(a[i]))
	}
	return largest
}

func contentsOf(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}
