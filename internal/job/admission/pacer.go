package admission

import (
	"math"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

const (
	// maxQueueDelay bounds the work that is queued ahead of a new live frame.
	maxQueueDelay = 100 * time.Millisecond
	// minDepth lets one batch be worked on while the consumer has another.
	minDepth = 2
)

// pacer decides how much may be inside the stages, from what earlier batches cost. The controller's lock guards it.
type pacer struct {
	// stages say what fills a batch of each stage, and depth is the number of batches that keep them all busy.
	stages []pipeline.BatchConfig[*interop.Frame]
	depth  int

	// batches and frames count what has been admitted and has not passed.
	batches, frames int

	// perFrame is the average time that a frame adds to the slowest stage, or consumer, that takes frames singly.
	// That stage has some workers.
	perFrame time.Duration
	workers  int
	// perBatch is the average time of a consumer that takes batches.
	perBatch time.Duration
	// isMeasured is set once a frame has passed.
	isMeasured bool
	// sawUnpacedWork is set when frames went in without a flush, since the next flush's cost then includes theirs.
	sawUnpacedWork bool
}

// ticket is an admitted batch.
type ticket struct {
	frames int
	// isOwnCost is set if the cost that comes back will be this batch's alone.
	isOwnCost bool
}

// isSlow reports whether a frame that waits would be stale by its turn.
func (p *pacer) isSlow() bool { return max(p.perFrame, p.perBatch) > maxQueueDelay/2 }

// fitting is how many pieces of work of that cost may be queued.
func fitting(cost time.Duration) int {
	if cost <= 0 {
		return math.MaxInt
	}
	return max(int(maxQueueDelay/cost), 1)
}

// room is the number of frames that the next batch may have.
func (p *pacer) room() int {
	maxBatches, maxFrames := 1, 1
	if p.isMeasured {
		maxBatches = min(max(p.depth, minDepth, p.workers), fitting(p.perBatch))
		maxFrames = max(fitting(p.perFrame), p.workers)
	}
	if p.batches >= maxBatches {
		return 0
	}
	return max(maxFrames-p.frames, 0)
}

func (p *pacer) admit(entries []entry) *ticket {
	t := &ticket{isOwnCost: !p.sawUnpacedWork}
	p.sawUnpacedWork = false
	for _, e := range entries {
		if e.frame != nil {
			t.frames++
		}
	}
	p.batches++
	p.frames += t.frames
	return t
}

// settle hears that a batch has passed.
func (p *pacer) settle(t *ticket, cost pipeline.Cost) {
	p.batches--
	p.frames -= t.frames
	if t.frames == 0 || !t.isOwnCost {
		return
	}
	p.isMeasured = true
	singly := cost.Stage
	p.workers = cost.Workers
	if cost.Batched {
		p.perBatch = movingAverage(p.perBatch, cost.Consumer)
	} else if cost.Consumer > singly {
		singly, p.workers = cost.Consumer, 1
	}
	p.perFrame = movingAverage(p.perFrame, singly/time.Duration(t.frames))
}

// movingAverage passes over a sample of 0, which comes of a batch that gave no result.
func movingAverage(average, sample time.Duration) time.Duration {
	switch {
	case sample <= 0:
		return average
	case average == 0:
		return sample
	}
	return average + (sample-average)/3
}

// filling is a batch that is being gathered. It is full when it fills a batch of any stage, or the room.
type filling struct {
	stages  []pipeline.BatchConfig[*interop.Frame]
	weights []int
	room    int
}

func (p *pacer) newFilling() *filling {
	return &filling{stages: p.stages, weights: make([]int, len(p.stages)), room: p.room()}
}

// add takes nil for the end of an input, which weighs nothing.
func (f *filling) add(frame *interop.Frame) {
	if frame == nil {
		return
	}
	f.room--
	for i, stage := range f.stages {
		if stage.Weight != nil {
			f.weights[i] += stage.Weight(frame)
		} else {
			f.weights[i]++
		}
	}
}

func (f *filling) isFull() bool {
	for i, stage := range f.stages {
		if f.weights[i] >= max(stage.Size, 1) {
			return true
		}
	}
	return f.room == 0
}
