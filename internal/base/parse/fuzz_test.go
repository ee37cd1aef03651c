package parse

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"90", " 1.5 ", "1m30s", "00:01:30.25", "1:30", "1e3", "-1", "nan", "2562047:47:16", "9999999999",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Time(text)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, got, time.Duration(0))
		if seconds, err := strconv.ParseFloat(text, 64); err == nil {
			require.InDelta(t, seconds, got.Seconds(), 1e-9+seconds*1e-15)
		}
		clock := fmt.Sprintf("%d:%02d:%02d.%09d", got/time.Hour, got/time.Minute%60, got/time.Second%60, got%time.Second)
		for _, spelling := range []string{got.String(), clock} {
			again, err := Time(spelling)
			require.NoError(t, err)
			require.Equal(t, got, again, spelling)
		}
	})
}

func FuzzBox(f *testing.F) {
	for _, seed := range []string{
		"0,0,640,360", "-5, 1.0, 2e1, 9", "1,2,3", "4,4,4,4", "0,0,1.5,2", "0,0,2147483648,1", "nan,0,1,1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		box, err := Box(text)
		if err != nil {
			return
		}
		require.Positive(t, min(box.Dx(), box.Dy()))
		again, err := Box(fmt.Sprintf("%d,%d,%d,%d", box.Min.X, box.Min.Y, box.Max.X, box.Max.Y))
		require.NoError(t, err)
		require.Equal(t, box, again)
	})
}
