package admission_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/job/admission"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

const (
	frameTime = 40 * time.Millisecond
	// The file's index is above those of the cameras.
	file = 1000
)

type frames = pipeline.Stream[*interop.Frame]

// job simulates cameras at 25 frames a second, and perhaps a file, in synctest's time.
type job struct {
	cameras, framesEach, fileFrames, limit int
	// burst is the number of frames that arrive together.
	burst int
	// opening is how long the cameras take to open.
	opening time.Duration

	unreleased atomic.Int64
	// seen holds each input's frames as they were consumed, and maxAge the longest time from arrival until then.
	seen   map[int][]interop.Stamp
	maxAge time.Duration
	ended  []int
}

func (j *job) newFrame(stamp interop.Stamp) *interop.Frame {
	j.unreleased.Add(1)
	return &interop.Frame{Stamp: stamp, OnRelease: func() { j.unreleased.Add(-1) }}
}

func (j *job) camera(ctx context.Context, q *admission.Queue, input int) {
	defer q.Close()
	for n := 0; n < j.framesEach && ctx.Err() == nil; n++ {
		if burst := max(j.burst, 1); n%burst == 0 {
			time.Sleep(time.Duration(burst) * frameTime)
		}
		stamp := interop.Stamp{Input: input, Number: n, Received: time.Now()}
		if n >= 50 { // the camera starts afresh at frame 50
			stamp.Gap, stamp.GapsSoFar = n == 50, 1
		}
		q.Put(j.newFrame(stamp))
	}
}

// source admits frames for a stage that takes batches of that size.
func (j *job) source(batch int) frames {
	c := admission.New(4)
	c.AddStage(pipeline.BatchConfig[*interop.Frame]{Size: batch}, 2)
	return pipeline.GenerateMarked(0, func(ctx context.Context, out pipeline.Output[*interop.Frame]) error {
		defer c.Close()
		var inputs, feeding sync.WaitGroup
		for input := range j.cameras {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			camera := admission.Input{Index: input, Limit: j.limit, OnLimit: stop, OnAdmit: func(interop.Stamp) {}}
			done := c.Expect()
			inputs.Go(func() {
				defer done()
				time.Sleep(j.opening)
				j.camera(ctx, c.OpenQueue(camera), input)
			})
		}
		inputs.Go(func() {
			for n := range j.fileFrames {
				_ = c.SendFile(ctx, j.newFrame(interop.Stamp{Input: file, Number: n}))
			}
			_ = c.EndFile(ctx, file)
		})
		feeding.Go(func() { _ = c.Feed(ctx, out) })
		inputs.Wait()
		c.End()
		feeding.Wait()
		return context.Cause(ctx)
	})
}

func (j *job) note(frame *interop.Frame) {
	defer frame.Release()
	j.seen[frame.Input] = append(j.seen[frame.Input], frame.Stamp)
	if frame.Input != file {
		j.maxAge = max(j.maxAge, time.Since(frame.Received))
	}
}

// consume runs a stream to its end, and checks that every input ends and every frame is released.
func consume[T any](t *testing.T, j *job, s pipeline.Stream[T], use func(T)) {
	t.Helper()
	j.seen = map[int][]interop.Stamp{}
	require.NoError(t, s.Run(t.Context(), func(item T) error {
		use(item)
		return nil
	}, func(input int) error {
		j.ended = append(j.ended, input)
		return nil
	}))
	assert.Len(t, j.ended, j.cameras+1)
	assert.Zero(t, j.unreleased.Load())
}

func (j *job) consumeFrames(t *testing.T, s frames, pause time.Duration) {
	consume(t, j, s, func(frame *interop.Frame) {
		j.note(frame)
		time.Sleep(pause)
	})
}

// assertCounted checks that every frame was either seen or counted as dropped, and that the gap was told once.
func (j *job) assertCounted(t *testing.T) {
	t.Helper()
	for input := range j.cameras {
		next, gaps := 0, 0
		for _, stamp := range j.seen[input] {
			require.Equal(t, next+stamp.Dropped, stamp.Number)
			next = stamp.Number + 1
			if stamp.Gap {
				gaps++
			}
		}
		assert.Equal(t, []int{j.framesEach, 1}, []int{next, gaps}, "the last frame is never dropped")
	}
}

func slowStage(in frames, workers int, pause time.Duration) frames {
	return pipeline.Map(in, workers, func(_ context.Context, frame *interop.Frame) (*interop.Frame, error) {
		time.Sleep(pause)
		return frame, nil
	})
}

func TestAJobThatKeepsUpDropsNothingEvenInBursts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{cameras: 3, framesEach: 100, burst: 10}
		j.consumeFrames(t, j.source(8), 5*time.Millisecond)
		j.assertCounted(t)
		assert.Len(t, j.seen[2], 100)
	})
}

func TestSlowWorkGetsFreshFramesWhereverItIs(t *testing.T) {
	const pause = 300 * time.Millisecond
	for name, run := range map[string]func(*testing.T, *job){
		"in the loop": func(t *testing.T, j *job) { j.consumeFrames(t, j.source(32), pause) },
		"in a stage":  func(t *testing.T, j *job) { j.consumeFrames(t, slowStage(j.source(32), 1, pause), 0) },
	} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{cameras: 8, framesEach: 500}
			run(t, j)
			j.assertCounted(t)
			// Once the cameras have ended, their last frames wait their turns.
			for input, stamps := range j.seen {
				assert.InDelta(t, 500*frameTime/pause/8, len(stamps), 2, "%s: input %d gets its share", name, input)
				for _, stamp := range stamps[1 : len(stamps)-1] {
					assert.InDelta(t, 8*pause/frameTime, stamp.Dropped+1, 1, "%s: only the newest frame is taken", name)
				}
			}
		})
	}
}

func TestASlowStageDelaysAFrameByItsOwnWorkAlone(t *testing.T) {
	const pause = 300 * time.Millisecond
	for _, workers := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			j := &job{cameras: 1, framesEach: 500, limit: 30}
			start := time.Now()
			j.consumeFrames(t, slowStage(j.source(32), workers, pause), 0)
			assert.LessOrEqual(t, j.maxAge, pause+frameTime)
			assert.Len(t, j.seen[0], 30, "dropped frames do not count towards the limit")
			assert.Less(t, time.Since(start), 30*pause/time.Duration(workers)+2*pause, "every worker is used")
		})
	}
}

func TestASlowConsumerOfBatchesStillGetsEveryCamera(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{cameras: 8, framesEach: 200}
		var sizes []int
		batches := pipeline.Batch(j.source(32), pipeline.BatchConfig[*interop.Frame]{Size: 32})
		consume(t, j, batches, func(batch pipeline.Items[*interop.Frame]) {
			sizes = append(sizes, len(batch))
			for _, frame := range batch {
				j.note(frame)
			}
			time.Sleep(time.Second)
		})
		j.assertCounted(t)
		assert.Equal(t, slices.Repeat([]int{8}, 6), sizes[1:7])
	})
}

func TestAStageThatDropsFramesStallsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{cameras: 2, framesEach: 200}
		lateOnes := pipeline.Filter(j.source(32), func(_ context.Context, frame *interop.Frame) (bool, error) {
			return frame.Number >= 150, nil
		})
		gathered := pipeline.Flatten(pipeline.Batch(lateOnes, pipeline.BatchConfig[*interop.Frame]{Size: 32}))
		j.consumeFrames(t, gathered, 0)
		assert.Len(t, j.seen[1], 50)
		assert.Zero(t, j.maxAge, "no frame waits for a batch to fill")
	})
}

func TestABranchBehindDropOldestSlowsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{cameras: 2, framesEach: 100}
		branches := pipeline.FanOut(j.source(8), 2, (*interop.Frame).Retain)
		dropAll := func(context.Context, *interop.Frame) (bool, error) { return false, nil }
		slow := pipeline.Filter(slowStage(pipeline.DropOldest(branches[1], 1, nil), 1, time.Second), dropAll)
		j.consumeFrames(t, pipeline.Merge(branches[0], slow), 0)
		assert.Len(t, j.seen[0], 100)
		assert.Zero(t, j.maxAge)
	})
}

func TestAFileTakesTurnsWithCamerasAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := &job{cameras: 1, framesEach: 100, fileFrames: 500}
		j.consumeFrames(t, j.source(2), 30*time.Millisecond)
		j.assertCounted(t)
		assert.Greater(t, len(j.seen[0]), 40)
		assert.Less(t, j.maxAge, 400*time.Millisecond)
		require.Len(t, j.seen[file], 500)
		assert.True(t, slices.IsSortedFunc(j.seen[file], func(a, b interop.Stamp) int { return a.Number - b.Number }))
	})
}

func TestAFileDoesNotFillTheStagesWhileACameraOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pause = 400 * time.Millisecond
		j := &job{cameras: 1, framesEach: 100, fileFrames: 50, opening: time.Second}
		j.consumeFrames(t, pipeline.Buffer(j.source(2), 8), pause)
		assert.LessOrEqual(t, j.maxAge, 2*pause)
		assert.Len(t, j.seen[file], 50)
	})
}

func TestStoppingAnywhereReleasesEveryFrame(t *testing.T) {
	errStop := errors.New("stop")
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			j := &job{cameras: 1 + random.IntN(5), framesEach: 1000, fileFrames: random.IntN(50), burst: random.IntN(9)}
			left, pause := random.IntN(60), time.Duration(random.IntN(90))*time.Millisecond
			err := slowStage(j.source(1+random.IntN(8)), 2, pause).Run(t.Context(), func(frame *interop.Frame) error {
				frame.Release()
				left--
				if left < 0 {
					return errStop
				}
				return nil
			}, nil)
			require.ErrorIs(t, err, errStop)
			require.Zero(t, j.unreleased.Load(), "seed %d", seed)
		})
	}
}

func TestNoDelayBuildsUpBehindDropOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pause = 500 * time.Millisecond
		j := &job{cameras: 1, framesEach: 500}
		newest := pipeline.DropOldest(j.source(8), 1, nil)
		j.consumeFrames(t, slowStage(pipeline.Buffer(slowStage(newest, 4, 0), 8), 1, pause), 0)
		assert.Less(t, j.maxAge, 2*pause, "only the last frame waits for the frame before it")
		assert.InDelta(t, 500*frameTime/pause, len(j.seen[0]), 2)
	})
}
