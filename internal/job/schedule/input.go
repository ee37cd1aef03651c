package schedule

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/internal/job/admission"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

var errIsFile = errors.New("it is not live")

// inputRun takes one input from its opening to its end.
type inputRun struct {
	*scheduler
	index int
	input source.Input
	// slot is the semaphore of which the input holds a place, or nil.
	slot  *semaphore.Weighted
	still *stillTurn

	stop    context.CancelCauseFunc
	reading Reading
	// queue is set once the input is read as a live input.
	queue *admission.Queue
	// sent counts the frames of a file.
	sent int
}

func (r *inputRun) run(ctx context.Context) {
	defer r.leaveStills()
	defer r.releaseSlot()
	ctx, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	if r.parent.Skip(r.index, r.input) {
		_ = r.endFile(r.index) // it fails only if the pipeline has stopped
		return
	}
	if r.isSurelyLive() {
		done := r.Admission.Expect()
		defer done()
	}
	r.reading = r.parent.Open(ctx, r.index, r.input, r.stop)
	if !r.parent.MayBeLive(r.input) || !r.readIfLive(ctx) {
		r.readFile(ctx)
	}
	r.reading.End()
	if r.queue != nil {
		r.queue.Close()
	} else {
		_ = r.endFile(r.index)
	}
}

// isSurelyLive is false for a web address, which may prove to be a file. Pacing would slow a job of many such files.
func (r *inputRun) isSurelyLive() bool {
	scheme, _, _ := strings.Cut(strings.ToLower(r.input.Path), "://")
	isWeb := scheme == "http" || scheme == "https"
	return r.Admission != nil && r.parent.MayBeLive(r.input) && !isWeb
}

func (r *inputRun) releaseSlot() {
	if r.slot != nil {
		r.slot.Release(1)
		r.slot = nil
	}
}

func (r *inputRun) leaveStills() {
	r.still.leave()
	r.still = nil
}

// readIfLive reads a live input to its end, and returns true. For an input that proves to be a file, it waits for a
// place among the files, and returns false with the file open.
func (r *inputRun) readIfLive(ctx context.Context) bool {
	for r.reading.IsOpen() {
		if r.reading.IsLive() {
			if r.readLive() {
				return true
			}
		} else if r.tryFileSlot() {
			return false
		}
		// A server would not keep the connection while other files are read.
		r.reading.Abandon()
		hasSlot := r.fileSlots.Acquire(ctx, 1) == nil
		r.releaseSlot()
		if hasSlot {
			r.slot = r.fileSlots
		}
		r.reading = r.parent.Open(ctx, r.index, r.input, r.stop)
	}
	return false
}

// tryFileSlot takes a place among the files, if that needs no waiting. It reports whether the input now holds a place.
func (r *inputRun) tryFileSlot() bool {
	if r.slot == r.fileSlots {
		return true
	}
	if !r.fileSlots.TryAcquire(1) {
		return false
	}
	r.releaseSlot()
	r.slot = r.fileSlots
	return true
}

// readLive returns false for an input that was down at first, and so was guessed to be live, but then gives a file.
func (r *inputRun) readLive() (wasLive bool) {
	r.becomeLive()
	wasLive = true
	r.reading.Read(func(frame *interop.Frame) error {
		if frame.Received.IsZero() {
			frame.Release()
			wasLive = false
			return errIsFile
		}
		r.queue.Put(frame)
		return nil
	})
	if !wasLive {
		r.queue.Withdraw()
		r.queue = nil
	}
	return wasLive
}

// becomeLive gives up the input's place, since live inputs are all read at once.
func (r *inputRun) becomeLive() {
	r.releaseSlot()
	r.leaveStills()
	r.queue = r.Admission.OpenQueue(admission.Input{
		Index: r.index, Limit: r.Limit, OnLimit: func() { r.stop(ErrEnough) }, OnAdmit: r.reading.Admitted,
	})
}

func (r *inputRun) readFile(ctx context.Context) {
	if !r.reading.IsStill() {
		r.leaveStills()
	}
	r.reading.Read(func(frame *interop.Frame) error {
		if r.queue == nil && r.reading.IsLive() {
			r.becomeLive()
		}
		if r.queue != nil {
			r.queue.Put(frame)
			return context.Cause(ctx)
		}
		return r.sendFrame(ctx, frame)
	})
}

func (r *inputRun) sendFrame(ctx context.Context, frame *interop.Frame) error {
	stamp := frame.Stamp
	r.still.wait(ctx)
	err := r.sendFile(frame)
	r.leaveStills()
	if err != nil {
		return err
	}
	r.reading.Admitted(stamp)
	r.sent++
	if r.sent == r.Limit {
		return ErrEnough
	}
	return context.Cause(ctx)
}
