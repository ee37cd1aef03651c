package e2e

import (
	"context"
	"errors"
	"image"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/source"
)

// eventually bounds a wait for something that must happen. It only turns a hang into a failure, however busy the
// machine is. The benchmarks measure how soon things happen.
const eventually = time.Minute

// patient has a timeout that does not adapt, so that a pause of a busy machine is no fault of a camera.
var patient = source.Config{Timeout: eventually}

func footage(tb testing.TB) string { return testserver.Footage(tb, "192x144", testclip.X264) }

func startMedia(tb testing.TB, paths ...string) *testserver.Media {
	media := testserver.NewMedia(tb)
	media.Start()
	for _, path := range paths {
		media.Publish(path, footage(tb))
	}
	return media
}

// liveJob makes tensors in the background, and keeps what it is told.
type liveJob struct {
	t      *testing.T
	cancel func()
	ended  chan struct{}

	mu      sync.Mutex
	rows    []liveRow
	faults  []error
	reports []vidinfer.Report
	// recoveries counts how often each input's pictures began to flow after a fault. isDown is set in between.
	recoveries map[int]int
	isDown     map[int]bool
	// read counts the rows that next has passed.
	read int
}

type liveRow struct {
	vidinfer.Row
	age time.Duration
}

func (r liveRow) size() image.Point { return r.Geometry.Picture.Size() }

func startJob(t *testing.T, config vidinfer.Config, pause time.Duration, paths ...string) *liveJob {
	ctx, cancel := context.WithCancel(t.Context())
	j := &liveJob{t: t, cancel: cancel, ended: make(chan struct{}), recoveries: map[int]int{}, isDown: map[int]bool{}}
	config.OwnDevice = devicetest.Open(t, "auto")
	config.OnDone = func(r vidinfer.Report) { j.locked(func() { j.reports = append(j.reports, r) }) }
	config.OnChange = func(c vidinfer.Change) { j.locked(func() { j.noteChange(c) }) }
	go func() {
		defer close(j.ended)
		for batch, err := range vidinfer.Tensors(ctx, source.Inputs(paths...), small, config) {
			if err != nil {
				_, isInputs := errors.AsType[*vidinfer.InputError](err)
				assert.True(t, isInputs || errors.Is(err, context.Canceled), err)
				continue
			}
			for _, row := range batch.Rows {
				j.locked(func() { j.rows = append(j.rows, liveRow{row, time.Since(row.Received)}) })
			}
			time.Sleep(pause)
		}
	}()
	t.Cleanup(func() { <-j.ended })
	return j
}

func (j *liveJob) noteChange(c vidinfer.Change) {
	if c.Fault != nil {
		j.faults = append(j.faults, c.Fault)
	} else if j.isDown[c.Input] {
		j.recoveries[c.Input]++
	}
	j.isDown[c.Input] = c.Fault != nil
}

func (j *liveJob) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}

func (j *liveJob) await(what string, ready func() bool) {
	j.t.Helper()
	readyUnderLock := func() (is bool) {
		j.locked(func() { is = ready() })
		return is
	}
	if !assert.Eventually(j.t, readyUnderLock, eventually, 5*time.Millisecond, what) {
		j.locked(func() { j.t.Fatalf("%d rows; faults %v; reports %v", len(j.rows), j.faults, j.reports) })
	}
}

// next waits for a row that matches, among those since the last that it returned.
func (j *liveJob) next(matches func(liveRow) bool) (row liveRow) {
	j.t.Helper()
	j.await("no such frame came", func() bool {
		at := slices.IndexFunc(j.rows[j.read:], matches)
		if at >= 0 {
			row, j.read = j.rows[j.read+at], j.read+at+1
		}
		return at >= 0
	})
	return row
}

// flow waits for so many frames that are newer than the call.
func (j *liveJob) flow(frames int) {
	j.t.Helper()
	now := time.Now()
	for range frames {
		j.next(func(r liveRow) bool { return r.Received.After(now) })
	}
}

func isGap(r liveRow) bool { return r.Gap }

// rowsOf returns the rows that an input has given so far.
func (j *liveJob) rowsOf(input int) (rows []liveRow) {
	j.locked(func() { rows = slices.Clone(j.rows) })
	return slices.DeleteFunc(rows, func(r liveRow) bool { return r.Input != input })
}

// assertGapsFollowFaults checks that an input of a stopped job has no more gaps than it had outages.
func (j *liveJob) assertGapsFollowFaults(input int) {
	j.t.Helper()
	gaps := slices.DeleteFunc(j.rowsOf(input), func(r liveRow) bool { return !r.Gap })
	assert.LessOrEqual(j.t, len(gaps), j.recoveries[input])
}

func (j *liveJob) awaitFault() (fault error) {
	j.t.Helper()
	j.locked(func() { j.faults = nil })
	j.await("no fault was told of", func() bool {
		if len(j.faults) > 0 {
			fault = j.faults[0]
		}
		return fault != nil
	})
	return fault
}

func (j *liveJob) awaitEnd() {
	j.t.Helper()
	select {
	case <-j.ended:
	case <-time.After(eventually):
		require.FailNow(j.t, "the job does not end")
	}
}

// stop also checks that numbers and times have run on, and that every frame is either given or counted.
func (j *liveJob) stop() {
	j.t.Helper()
	j.cancel()
	j.awaitEnd()
	last := map[int]liveRow{}
	for _, row := range j.rows {
		if before, seen := last[row.Input]; seen {
			require.Equal(j.t, before.Number+1+row.Dropped, row.Number)
			require.Greater(j.t, row.Time, before.Time)
		}
		last[row.Input] = row
	}
}
