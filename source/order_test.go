package source

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNaturalOrder(t *testing.T) {
	want := []string{
		"a/2/z", "a/10/a", "a.png", "f", "f01", "f1", "f2", "f2b", "f10",
		"f99999999999999999999", "f100000000000000000000", "fa",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		got := slices.Clone(want)
		random.Shuffle(len(got), func(i, j int) { got[i], got[j] = got[j], got[i] })
		slices.SortFunc(got, compareNaturally)
		require.Equal(t, want, got)
	}
}
