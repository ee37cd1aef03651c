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

	"github.com/vidinfer/vidinfer/pipeline"
)

// Three inputs at a time take turns, and each gives ten items.
func (c counted) Position() (input, number int) { return c.n/30*3 + c.n%3, c.n }

// marked gives n items, and ends each input that has given its ten. It flushes after every few items, if every > 0.
func marked(live *atomic.Int64, n, every int, passed func(pipeline.Cost)) pipeline.Stream[counted] {
	return pipeline.GenerateMarked(0, func(_ context.Context, out pipeline.Output[counted]) (err error) {
		for i := 0; i < n && err == nil; i++ {
			item := counted{i, live}.share()
			err = out.Send(item)
			if input, _ := item.Position(); err == nil && i%30 >= 27 {
				err = out.EndInput(input)
			}
			if err == nil && every > 0 && (i+1)%every == 0 {
				err = out.Flush(passed)
			}
		}
		return err
	})
}

func sleeping(in pipeline.Stream[counted], workers int, pause time.Duration) pipeline.Stream[counted] {
	return pipeline.Map(in, workers, func(_ context.Context, c counted) (counted, error) {
		time.Sleep(pause)
		return c, nil
	})
}

func keeping(in pipeline.Stream[counted], keep func(n int) bool) pipeline.Stream[counted] {
	return pipeline.Filter(in, func(_ context.Context, c counted) (bool, error) { return keep(c.n), nil })
}

func rebatched(in pipeline.Stream[counted], size int) pipeline.Stream[counted] {
	return pipeline.Flatten(pipeline.Batch(in, pipeline.BatchConfig[counted]{Size: size}))
}

func releaseItem(c counted) error {
	c.Release()
	return nil
}

// randomStages nests branches, which leave the items in no order.
func randomStages(random *rand.Rand, in pipeline.Stream[counted], depth int) pipeline.Stream[counted] {
	for range 1 + random.IntN(3) {
		size := 1 + random.IntN(9)
		switch random.IntN(6) {
		case 0:
			in = sleeping(in, size, time.Duration(random.IntN(3)))
		case 1:
			in = keeping(in, func(n int) bool { return n%size != 1 })
		case 2:
			in = rebatched(in, size)
		case 3:
			in = pipeline.DropOldest(in, size, nil)
		case 4:
			in = pipeline.Late(in, func(in pipeline.Stream[counted]) (pipeline.Stream[counted], error) {
				return pipeline.Buffer(in, size), nil
			})
		case 5:
			if depth > 0 {
				b := pipeline.FanOut(in, 3, counted.share)
				firstTwo := pipeline.Merge(b[0], randomStages(random, b[1], depth-1))
				in = pipeline.Merge(randomStages(random, firstTwo, depth-1), b[2])
			}
		}
	}
	return in
}

func TestEveryMarkComesOnceAndOvertakesNoItem(t *testing.T) {
	for seed := range uint64(300) {
		synctest.Test(t, func(t *testing.T) {
			var live, passed atomic.Int64
			source := marked(&live, 60, int(seed%2)*5, func(pipeline.Cost) { passed.Add(1) })
			var ended []int
			err := randomStages(rand.New(rand.NewPCG(seed, 0)), source, 2).Run(t.Context(), func(c counted) error {
				input, _ := c.Position()
				assert.NotContains(t, ended, input, "seed %d", seed)
				return releaseItem(c)
			}, func(input int) error {
				ended = append(ended, input)
				return nil
			})
			require.NoError(t, err)
			assert.Equal(t, []int{0, 1, 2, 3, 4, 5}, ended, "seed %d", seed)
			assert.EqualValues(t, seed%2*12, passed.Load(), "seed %d", seed)
			assert.Zero(t, live.Load(), "seed %d", seed)
		})
	}
}

func TestOnlyAFlushCutsABatchShort(t *testing.T) {
	for every, want := range map[int][]int{0: {25, 25, 10}, 20: {20, 20, 20}} {
		batches := pipeline.Batch(marked(new(atomic.Int64), 60, every, nil), pipeline.BatchConfig[counted]{Size: 25})
		assert.Equal(t, want, sizes(t, batches))
	}
}

func TestAMarkTellsWhatItsItemsCost(t *testing.T) {
	const second = time.Second
	type stream = pipeline.Stream[counted]
	for name, c := range map[string]struct {
		stages func(stream) stream
		want   pipeline.Cost
	}{
		"the slowest stage counts": {
			func(s stream) stream { return sleeping(sleeping(s, 1, second), 2, 6*second) },
			pipeline.Cost{Stage: 12 * second, Workers: 2, Consumer: 4 * second},
		},
		"waiting to send does not": {
			func(s stream) stream { return keeping(s, func(int) bool { return true }) },
			pipeline.Cost{Consumer: 4 * second},
		},
		"nor does a stage on batches": {
			func(s stream) stream {
				batches := pipeline.Batch(s, pipeline.BatchConfig[counted]{Size: 4})
				return pipeline.Map(batches, 1, func(_ context.Context, b pipeline.Items[counted]) (counted, error) {
					time.Sleep(time.Hour)
					return b[0], nil
				})
			},
			pipeline.Cost{Consumer: second, Batched: true},
		},
		"nor what follows DropOldest": {
			func(s stream) stream { return sleeping(pipeline.DropOldest(s, 9, nil), 1, time.Hour) },
			pipeline.Cost{},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var costs []pipeline.Cost
			source := marked(new(atomic.Int64), 8, 4, func(cost pipeline.Cost) { costs = append(costs, cost) })
			require.NoError(t, c.stages(source).Run(t.Context(), func(counted) error {
				time.Sleep(second)
				return nil
			}, nil))
			assert.Equal(t, []pipeline.Cost{c.want, c.want}, costs, name)
		})
	}
}

func TestAProcessorEmitsAtEachInputsEndAndAtItsOwn(t *testing.T) {
	counts, closed := map[int]int{}, false
	totals := pipeline.Process(marked(new(atomic.Int64), 34, 0, nil), pipeline.Processor[counted, int]{
		Item: func(_ context.Context, c counted, _ func(int) error) error {
			input, _ := c.Position()
			counts[input]++
			return nil
		},
		InputEnded: func(input int, emit func(int) error) error { return emit(counts[input]) },
		End:        func(emit func(int) error) error { return emit(counts[3]) },
		Close:      func() { closed = true },
	})
	var got []int
	for total, err := range totals.All(t.Context()) {
		require.NoError(t, err)
		got = append(got, total)
	}
	assert.Equal(t, []int{10, 10, 10, 2}, got)
	assert.True(t, closed)
}

func TestJoinMatchesWhateverEachBranchDropsOrGathers(t *testing.T) {
	const items = 700
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var live atomic.Int64
			var keeps [2]func(int) bool
			branches := pipeline.FanOut(marked(&live, items, int(seed%2)*random.IntN(400), nil), 2, counted.share)
			for i := range branches {
				every := []int{1, 2, 7, items}[random.IntN(4)]
				keeps[i] = func(n int) bool { return n%every == 0 }
				branches[i] = sleeping(rebatched(keeping(branches[i], keeps[i]), 1+random.IntN(300)), 2, time.Duration(i))
			}
			seen, next := map[int]bool{}, map[int]int{}
			err := pipeline.Join(branches[0], branches[1]).Run(t.Context(), func(j pipeline.Joined[counted, counted]) error {
				defer j.Release()
				input, n := j.Position()
				require.Equal(t, [2]bool{keeps[0](n), keeps[1](n)}, [2]bool{j.HasLeft, j.HasRight}, "seed %d: %d", seed, n)
				require.GreaterOrEqual(t, n, next[input], "seed %d", seed)
				require.Less(t, live.Load(), int64(6*128), "seed %d holds too many", seed)
				seen[n], next[input] = true, n+1
				return nil
			}, func(input int) error {
				next[input] = items
				return nil
			})
			require.NoError(t, err)
			for n := range items {
				require.Equal(t, keeps[0](n) || keeps[1](n), seen[n], "seed %d: %d", seed, n)
			}
			assert.Zero(t, live.Load())
		})
	}
}

func TestJoinedBranchesLeakNothingWhereverTheyStop(t *testing.T) {
	stop := errors.New("stop")
	for at := range 200 {
		var live atomic.Int64
		b := pipeline.FanOut(marked(&live, 1000, at%2*7, nil), 3, counted.share)
		two := pipeline.Join(rebatched(b[0], 20), keeping(b[1], func(n int) bool { return n%4 > 0 }))
		three := pipeline.Join(two, pipeline.Buffer(sleeping(b[2], 1+at%3, 0), at%5))
		err := three.Run(t.Context(), func(j pipeline.Joined[pipeline.Joined[counted, counted], counted]) error {
			defer j.Release()
			if _, n := j.Position(); n >= at {
				return stop
			}
			return nil
		}, nil)
		require.ErrorIs(t, err, stop)
		require.Zero(t, live.Load(), "at %d", at)
	}
}

func TestAGraphThatCannotRunIsAnError(t *testing.T) {
	source := func() pipeline.Stream[counted] { return count(new(atomic.Int64), 9, 0) }
	twice, forgotten := source(), pipeline.Discard(source())
	pipeline.Buffer(forgotten, 1)
	toNil := func(context.Context, counted) (*counted, error) { return nil, nil }
	unbuilt := func(pipeline.Stream[counted]) (none pipeline.Stream[counted], _ error) {
		return none, errors.New("no device")
	}
	for want, stream := range map[string]pipeline.Stream[struct{}]{
		"leads nowhere":        pipeline.Discard(pipeline.FanOut(source(), 2, counted.share)[0]),
		"feeds two stages":     pipeline.Merge(pipeline.Discard(twice), pipeline.Discard(twice)),
		"of one FanOut":        pipeline.Discard(pipeline.Join(source(), source())),
		"no device":            pipeline.Discard(pipeline.Late(source(), unbuilt)),
		"first stage's result": forgotten,
		"gave a nil":           pipeline.Discard(pipeline.Map(source(), 1, toNil)),
		"zero value":           {},
	} {
		assert.ErrorContains(t, stream.Run(t.Context(), func(struct{}) error { return nil }, nil), want)
	}
}

func ExampleFilter() {
	numbers := pipeline.Generate(0, func(_ context.Context, emit func(int) error) error {
		return pipeline.Items[int]{1, 2, 3, 4}.SendEach(emit)
	})
	isEven := func(_ context.Context, n int) (bool, error) { return n%2 == 0, nil }
	for n := range pipeline.Filter(numbers, isEven).All(context.Background()) {
		fmt.Println(n)
	}
	// Output:
	// 2
	// 4
}
