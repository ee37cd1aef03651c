package options

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/source"
)

// readsBack checks that a parsed value, written out, is parsed the same again.
func readsBack[T any](t *testing.T, parse func(string) (T, error), value T, written string) {
	t.Helper()
	again, err := parse(written)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(value), fmt.Sprint(again)) // as text, NaN equals itself
}

func withCommas(list any) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
}

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{
		"2", "0.5", "30000/1001", "1/0", "640X360", "0x1", "0,5, 10-20", "9-3", "0-4611686018427387903", "1.9,1,1.6",
		"nan,1,inf", "person, car",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := Positive(text); err == nil {
			require.Positive(t, n)
		}
		if ratio, err := Ratio(text); err == nil {
			require.True(t, ratio > 0 && ratio <= math.MaxFloat64, ratio)
			readsBack(t, Ratio, ratio, fmt.Sprint(ratio))
		}
		if size, err := parseSize(text); err == nil {
			require.Positive(t, min(size.X, size.Y))
			readsBack(t, parseSize, size, fmt.Sprint(size.X, "x", size.Y))
		}
		if frames, err := parseFrames(text); err == nil {
			require.GreaterOrEqual(t, slices.Min(frames), 0)
			require.LessOrEqual(t, len(frames), source.MaxCount)
			frames = frames[:min(len(frames), 100)]
			readsBack(t, parseFrames, frames, withCommas(frames))
		}
		if numbers, err := parseNumbers(text); err == nil {
			require.Len(t, numbers, strings.Count(text, ",")+1)
			readsBack(t, parseNumbers, numbers, withCommas(numbers))
		}
		if gains, err := parseGains(text); err == nil {
			require.True(t, gains[0] > 0 && gains[1] > 0 && gains[2] > 0, gains)
		}
		if names, err := Names(text); err == nil {
			require.NotContains(t, names, "")
			readsBack(t, Names, names, strings.Join(names, ","))
		}
	})
}
