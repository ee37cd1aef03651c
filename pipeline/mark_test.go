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

// Items belong to three inputs in turn.
func (c counted) Position() (input, number int) { return c.n % 3, c.n }

// marked gives n items. After every few comes a mark, whose value is the number of items before it.
func marked(live *atomic.Int64, n, every int, passed func(pipeline.Cost), flush bool) pipeline.Stream[counted] {
	return pipeline.GenerateMarked(0, func(_ context.Context, out pipeline.Output[counted]) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = out.Send(counted{i, live}.share())
			if err == nil && (i+1)%every == 0 {
				err = out.Mark(pipeline.Mark{Value: i + 1, Flush: flush, OnPassed: passed})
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
			source := marked(&live, 60, 5, func(pipeline.Cost) { passed.Add(1) }, seed%2 == 0)
			lastMark := 0
			err := randomStages(rand.New(rand.NewPCG(seed, 0)), source, 2).Run(t.Context(), func(c counted) error {
				assert.GreaterOrEqual(t, c.n, lastMark, "seed %d", seed)
				return releaseItem(c)
			}, func(value any) error {
				assert.Equal(t, lastMark+5, value, "seed %d", seed)
				lastMark += 5
				return nil
			})
			require.NoError(t, err)
			assert.Equal(t, []int64{60, 12, 0}, []int64{int64(lastMark), passed.Load(), live.Load()}, "seed %d", seed)
		})
	}
}

func TestOnlyAFlushCutsABatchShort(t *testing.T) {
	for flush, want := range map[bool][]int{false: {4, 4, 1}, true: {3, 3, 3}} {
		batches := pipeline.Batch(marked(new(atomic.Int64), 9, 3, nil, flush), pipeline.BatchConfig[counted]{Size: 4})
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
			source := marked(new(atomic.Int64), 8, 4, func(cost pipeline.Cost) { costs = append(costs, cost) }, true)
			require.NoError(t, c.stages(source).Run(t.Context(), func(counted) error {
				time.Sleep(second)
				return nil
			}, nil))
			assert.Equal(t, []pipeline.Cost{c.want, c.want}, costs, name)
		})
	}
}

func TestAProcessorEmitsAtMarksAndAtTheEnd(t *testing.T) {
	sum, closed := 0, false
	give := func(emit func(int) error) error {
		defer func() { sum = 0 }()
		return emit(sum)
	}
	sums := pipeline.Process(marked(new(atomic.Int64), 8, 3, nil, false), pipeline.Processor[counted, int]{
		Item: func(_ context.Context, c counted, _ func(int) error) error {
			sum += c.n
			return nil
		},
		Mark:  func(_ any, emit func(int) error) error { return give(emit) },
		End:   give,
		Close: func() { closed = true },
	})
	var got []int
	for sum, err := range sums.All(t.Context()) {
		require.NoError(t, err)
		got = append(got, sum)
	}
	assert.Equal(t, []int{0 + 1 + 2, 3 + 4 + 5, 6 + 7}, got)
	assert.True(t, closed)
}

func TestJoinMatchesWhateverEachBranchDropsOrGathers(t *testing.T) {
	const items = 700
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var live atomic.Int64
			var keeps [2]func(int) bool
			branches := pipeline.FanOut(marked(&live, items, 1+random.IntN(400), nil, seed%2 == 0), 2, counted.share)
			for i := range branches {
				every := []int{1, 2, 7, items}[random.IntN(4)]
				keeps[i] = func(n int) bool { return n%every == 0 }
				branches[i] = sleeping(rebatched(keeping(branches[i], keeps[i]), 1+random.IntN(300)), 2, time.Duration(i))
			}
			seen, last, lastMark := map[int]bool{}, [3]int{-1, -1, -1}, 0
			err := pipeline.Join(branches[0], branches[1]).Run(t.Context(), func(j pipeline.Joined[counted, counted]) error {
				defer j.Release()
				input, n := j.Position()
				require.Equal(t, [2]bool{keeps[0](n), keeps[1](n)}, [2]bool{j.HasLeft, j.HasRight}, "seed %d: %d", seed, n)
				require.True(t, n > last[input] && n >= lastMark, "seed %d: %d is out of order", seed, n)
				require.Less(t, live.Load(), int64(6*128), "seed %d holds too many", seed)
				seen[n], last[input] = true, n
				return nil
			}, func(value any) error {
				lastMark = value.(int)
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
		b := pipeline.FanOut(marked(&live, 1000, 7, nil, at%2 == 0), 3, counted.share)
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
	twice := source()
	unbuilt := func(pipeline.Stream[counted]) (none pipeline.Stream[counted], _ error) {
		return none, errors.New("no device")
	}
	for want, stream := range map[string]pipeline.Stream[struct{}]{
		"leads nowhere":    pipeline.Discard(pipeline.FanOut(source(), 2, counted.share)[0]),
		"feeds two stages": pipeline.Merge(pipeline.Discard(twice), pipeline.Discard(twice)),
		"of one FanOut":    pipeline.Discard(pipeline.Join(source(), source())),
		"no device":        pipeline.Discard(pipeline.Late(source(), unbuilt)),
		"zero value":       {},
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
