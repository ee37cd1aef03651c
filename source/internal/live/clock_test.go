package live

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
)

func TestTheClockRunsOnThroughJumps(t *testing.T) {
	const step = 40 * time.Millisecond
	for seed := range uint64(50) {
		random, c := rand.New(rand.NewPCG(seed, 6)), clock{}
		pts, start := time.Duration(random.Int64N(1e15)), time.Now()
		for n := range 200 {
			jumps := n > 2 && random.IntN(20) == 0
			if pts += step; jumps {
				pts += time.Duration(2*random.IntN(2)-1) * (2*time.Second + time.Duration(random.Int64N(1e14)))
			}
			stamp := interop.Stamp{PTS: pts, HasPTS: true, Received: start.Add(time.Duration(n) * step)}
			require.Equal(t, jumps, c.next(&stamp, 0), "seed %d, frame %d", seed, n)
			require.Equal(t, []any{n, time.Duration(n) * step}, []any{stamp.Number, stamp.Time})
		}
	}
}

func TestTheClockGoesByArrivalWhereTimestampsStandStill(t *testing.T) {
	c, start := clock{}, time.Now()
	for at := time.Duration(0); at < time.Second; at += 40 * time.Millisecond {
		stamp := interop.Stamp{PTS: time.Hour, HasPTS: true, Received: start.Add(at)}
		require.False(t, c.next(&stamp, 0))
		require.Equal(t, at, stamp.Time)
	}
}

func TestTheClockGoesByArrivalWhereTimestampsStepBackAndCreep(t *testing.T) {
	const step, tick = 100 * time.Millisecond, time.Second / 90000
	for _, creep := range []time.Duration{0, tick} {
		c, start, pts := clock{}, time.Now(), time.Hour
		for n := range 60 {
			switch {
			case n == 10:
				pts -= 2 * step
			case n > 10 && n < 40:
				pts += creep
			default:
				pts += step
			}
			at := time.Duration(n) * step
			stamp := interop.Stamp{PTS: pts, HasPTS: true, Received: start.Add(at)}
			require.False(t, c.next(&stamp, 0))
			require.InDelta(t, at, stamp.Time, float64(step), "creep %v, frame %d", creep, n)
		}
	}
}
