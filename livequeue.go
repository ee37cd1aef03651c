package vidinfer

import (
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// A live frame may wait so long, among so many, which rides out a burst. Past that only the newest is kept.
const longestWait, mostWaiting = 200 * time.Millisecond, 32

// liveQueue holds a live input's frames until the job has room. Its dispatcher's lock guards it.
type liveQueue struct {
	dispatcher *dispatcher
	waiting    []waiting
	// late is set once the job has not kept up, until it next takes a frame.
	late bool
	// limit, if not 0, is how many frames are given before stop is called.
	limit int
	stop  func()

	frames, dropped int
	// report is set when the input has ended.
	report *Report
}

type waiting struct {
	item
	since time.Time
}

// put owns its frame, and never waits.
func (q *liveQueue) put(i item) error {
	d := q.dispatcher
	d.mu.Lock()
	defer d.unlock()
	if q.limit > 0 && q.frames == q.limit {
		d.discarded = append(d.discarded, i)
		return errEnough
	}
	if q.waiting = append(q.waiting, waiting{i, time.Now()}); len(q.waiting) == 1 {
		d.turns = append(d.turns, q)
	}
	q.thin()
	return nil
}

// close puts the report after the last frame.
func (q *liveQueue) close(report Report) {
	d := q.dispatcher
	d.mu.Lock()
	defer d.unlock()
	if q.report = &report; len(q.waiting) == 0 {
		d.turns = append(d.turns, q)
	}
}

// withdraw ends a queue that has had nothing, without a report.
func (q *liveQueue) withdraw() {
	q.dispatcher.mu.Lock()
	defer q.dispatcher.unlock()
	q.dispatcher.open--
}

// thin keeps only the newest frame, if the job is not keeping up.
func (q *liveQueue) thin() {
	q.late = q.late || len(q.waiting) > mostWaiting || len(q.waiting) > 1 && (q.dispatcher.slow() || time.Since(q.waiting[0].since) > longestWait)
	for ; q.late && len(q.waiting) > 1; q.waiting = q.waiting[1:] {
		old, next := q.waiting[0].frame, q.waiting[1].frame
		next.Dropped, next.Gap = next.Dropped+old.Dropped+1, next.Gap || old.Gap
		q.dispatcher.discarded = append(q.dispatcher.discarded, q.waiting[0].item)
	}
}

// peek returns what take would.
func (q *liveQueue) peek() item {
	if q.thin(); len(q.waiting) > 0 {
		return q.waiting[0].item
	}
	q.report.Frames, q.report.Dropped = q.frames, q.dropped
	return item{report: q.report}
}

// take removes what peek has just returned, and reports whether more is waiting.
func (q *liveQueue) take() (more bool) {
	if len(q.waiting) == 0 {
		q.dispatcher.open--
		return false
	}
	q.frames, q.dropped, q.late = q.frames+1, q.dropped+q.waiting[0].frame.Dropped, false
	if q.waiting = q.waiting[1:]; q.frames == q.limit {
		q.stop()
		q.clear()
	}
	return len(q.waiting) > 0 || q.report != nil
}

func (q *liveQueue) clear() {
	for _, w := range q.waiting {
		q.dispatcher.discarded = append(q.dispatcher.discarded, w.item)
	}
	q.waiting = nil
}

// losses is what has gone missing from a live input since its last result.
type losses struct {
	dropped int
	gap     bool
}

func (l *losses) add(frame *interop.Frame) {
	l.dropped, l.gap = l.dropped+frame.Dropped, l.gap || frame.Gap
}

// settle returns an owned frame, like that one, which tells of them all.
func (l *losses) settle(frame *interop.Frame) *interop.Frame {
	defer func() { *l = losses{} }()
	if *l == (losses{frame.Dropped, frame.Gap}) {
		return frame.Retain()
	}
	view := frame.View(frame.ROI)
	view.Dropped, view.Gap = l.dropped, l.gap
	return view
}
