package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/pipeline"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type counted struct {
	n    int
	live *atomic.Int64
}

func (c counted) Release() { c.live.Add(-1) }

func (c counted) share() counted {
	c.live.Add(1)
	return c
}

func count(live *atomic.Int64, n int, pause time.Duration) pipeline.Stream[counted] {
	return pipeline.Generate(2, func(_ context.Context, emit func(counted) error) error {
		for i := range n {
			time.Sleep(pause)
			if err := emit(counted{i, live}.share()); err != nil {
				return err
			}
		}
		return nil
	})
}

func numbers(t *testing.T, s pipeline.Stream[counted]) (got []int) {
	for item, err := range s.All(t.Context()) {
		require.NoError(t, err)
		got = append(got, item.n)
		item.Release()
	}
	return got
}

func sizes(t *testing.T, s pipeline.Stream[pipeline.Items[counted]]) (got []int) {
	for batch, err := range s.All(t.Context()) {
		require.NoError(t, err)
		got = append(got, len(batch))
		batch.Release()
	}
	return got
}

func TestMapKeepsOrderAndUsesItsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		slowFirst := pipeline.Map(count(new(atomic.Int64), 4, 0), 4, func(_ context.Context, c counted) (counted, error) {
			time.Sleep(time.Duration(4-c.n) * time.Second)
			return c, nil
		})
		assert.Equal(t, []int{0, 1, 2, 3}, numbers(t, slowFirst))
		assert.Equal(t, 4*time.Second, time.Since(start))
	})
}

func TestBatch(t *testing.T) {
	type config = pipeline.BatchConfig[counted]
	for name, c := range map[string]struct {
		config config
		want   []int
	}{
		"size":     {config{Size: 3}, []int{3, 3, 1}},
		"deadline": {config{Size: 9, Deadline: 1500 * time.Millisecond}, []int{2, 2, 2, 1}},
		"weight":   {config{Size: 2, Weight: func(c counted) int { return c.n % 2 }}, []int{4, 3}},
		"fit":      {config{Size: 9, Fits: func(_ pipeline.Items[counted], c counted) bool { return c.n != 5 }}, []int{5, 2}},
	} {
		synctest.Test(t, func(t *testing.T) {
			assert.Equal(t, c.want, sizes(t, pipeline.Batch(count(new(atomic.Int64), 7, time.Second), c.config)), name)
		})
	}
}

func TestFanInLimitsWorkersAndKeepsEachOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		emitTwice := func(_ context.Context, in string, emit func(string) error) error {
			time.Sleep(time.Second)
			return errors.Join(emit(in), emit(in+in))
		}
		stream := pipeline.FanIn([]string{"a", "b", "c", "d"}, 2, 0, emitTwice)
		got := map[byte][]string{}
		for item, err := range stream.All(t.Context()) {
			require.NoError(t, err)
			got[item[0]] = append(got[item[0]], item)
		}
		assert.Equal(t, map[byte][]string{'a': {"a", "aa"}, 'b': {"b", "bb"}, 'c': {"c", "cc"}, 'd': {"d", "dd"}}, got)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestFanOutReachesEveryBranch(t *testing.T) {
	var live atomic.Int64
	branches := pipeline.FanOut(count(&live, 2, 0), 3, counted.share)
	assert.ElementsMatch(t, []int{0, 0, 0, 1, 1, 1}, numbers(t, pipeline.Merge(branches...)))
	assert.Zero(t, live.Load())
}

func TestDropOldestGivesASlowConsumerTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var live, dropped atomic.Int64
		var got []int
		newest := pipeline.DropOldest(count(&live, 10, time.Second), 1, func(counted) { dropped.Add(1) })
		for item, err := range newest.All(t.Context()) {
			require.NoError(t, err)
			got = append(got, item.n)
			item.Release()
			time.Sleep(time.Minute)
		}
		assert.Equal(t, []int{0, 9}, got)
		assert.EqualValues(t, 8, dropped.Load())
		assert.Zero(t, live.Load())
	})
}

func TestAStreamRunsOnce(t *testing.T) {
	stream := count(new(atomic.Int64), 1, 0)
	require.Len(t, numbers(t, stream), 1)
	for _, err := range stream.All(t.Context()) {
		require.ErrorContains(t, err, "only once")
	}
}

func TestNothingLeaksHoweverItStops(t *testing.T) {
	broken := errors.New("broken")
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		how, at := []string{"error", "cancel", "break", "panic"}[seed%4], random.IntN(20)
		var live atomic.Int64
		branches := pipeline.FanOut(count(&live, 1000, 0), 2, counted.share)
		mapped := pipeline.Map(branches[0], 1+random.IntN(4), func(_ context.Context, c counted) (counted, error) {
			if how == "error" && c.n == at {
				c.Release()
				return counted{}, broken
			}
			return c, nil
		})
		merged := pipeline.Merge(mapped, pipeline.DropOldest(branches[1], 2, nil))
		batches := pipeline.Batch(merged, pipeline.BatchConfig[counted]{Size: 1 + random.IntN(5)})

		ctx, cancel := context.WithCancel(t.Context())
		var last error
		consume := func() {
			for batch, err := range batches.All(ctx) {
				batch.Release()
				last = err
				if how == "error" || len(batch) == 0 || batch[0].n < at {
					continue
				}
				switch how {
				case "cancel":
					cancel()
				case "break":
					return
				case "panic":
					panic("consumer")
				}
			}
		}
		if how == "panic" {
			require.Panics(t, consume)
		} else {
			consume()
		}
		cancel()
		require.ErrorIs(t, last, map[string]error{"error": broken, "cancel": context.Canceled}[how], "seed %d", seed)
		require.Zero(t, live.Load(), "seed %d, %s", seed, how)
	}
}

func Example() {
	words := pipeline.Generate(4, func(_ context.Context, emit func(string) error) error {
		return errors.Join(emit("decode"), emit("convert"), emit("infer"))
	})
	lengths := pipeline.Map(words, 2, func(_ context.Context, word string) (int, error) { return len(word), nil })
	for batch, err := range pipeline.Batch(lengths, pipeline.BatchConfig[int]{Size: 2}).All(context.Background()) {
		fmt.Println(batch, err)
	}
	// Output:
	// [6 7] <nil>
	// [5] <nil>
}
