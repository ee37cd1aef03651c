// Package schedule decides when each of a job's inputs is read, and where its frames go. Files are read a few at a
// time, in order, and wait for the stages. Live inputs are all read at once, into the queues of package admission.
package schedule

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/internal/job/admission"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// maxOpening bounds the inputs that are being opened to see whether they are live.
const maxOpening = 256

// The causes for which an input is stopped through no fault of its own.
var (
	ErrEnough  = errors.New("the limit is reached")
	ErrRemoved = errors.New("it was removed")
)

// Parent is the job, as the scheduler sees it. Calls come from many goroutines.
type Parent interface {
	// MayBeLive is false for an input that is read in its turn among the files.
	MayBeLive(source.Input) bool
	// Skip reports whether an input is not to be read.
	Skip(index int, in source.Input) bool
	// Open returns a reading also for an input that does not open. stop ends the input early.
	Open(ctx context.Context, index int, in source.Input, stop context.CancelCauseFunc) Reading
	// Removed hears the name of the inputs that a roster has just stopped.
	Removed(name string)
}

// Reading is an input that has been opened. End or Abandon must follow.
type Reading interface {
	// IsOpen is false where the input has failed to open.
	IsOpen() bool
	// IsLive can become true at the first frame, for a caller's own frames.
	IsLive() bool
	IsStill() bool
	// Read gives put each frame, which put then owns. An error of put ends the reading.
	Read(put func(*interop.Frame) error)
	// Admitted hears of each frame that enters the stages.
	Admitted(interop.Stamp)
	// End closes the input. Abandon closes an input that will be opened again.
	End()
	Abandon()
}

// Shard is a job's place among the jobs that share a list of inputs, each on its own device. The zero value is a job
// that has them all.
type Shard struct {
	Index, Count int
	// NextFile is shared by the jobs, so that each file goes to the first job with room.
	NextFile *atomic.Int64
}

// Config says what to read.
type Config struct {
	Inputs []source.Input
	Shard  Shard
	// Roster may be nil.
	Roster *Roster
	// Jobs is the most files open at once.
	Jobs int
	// Limit, if not 0, is the most frames of each input.
	Limit int
	// Admission is nil where no input can be live. Run closes it.
	Admission *admission.Controller
}

type scheduler struct {
	Config
	parent Parent
	// sendFile and endFile pass on what the files give.
	sendFile func(*interop.Frame) error
	endFile  func(input int) error

	fileSlots, openingSlots *semaphore.Weighted
	running                 sync.WaitGroup
	stills                  stillOrder
}

// Run reads the inputs, and sends their frames and ends. An input's failure stops nothing.
func Run(ctx context.Context, parent Parent, config Config, out pipeline.Output[*interop.Frame]) error {
	s := &scheduler{
		Config: config, parent: parent, sendFile: out.Send, endFile: out.EndInput,
		fileSlots: semaphore.NewWeighted(int64(config.Jobs)), openingSlots: semaphore.NewWeighted(maxOpening),
	}
	if s.Admission == nil {
		s.readAll(ctx)
		return context.Cause(ctx)
	}
	defer s.Admission.Close()
	s.sendFile = func(frame *interop.Frame) error { return s.Admission.SendFile(ctx, frame) }
	s.endFile = func(input int) error { return s.Admission.EndFile(ctx, input) }
	var feeding sync.WaitGroup
	feeding.Go(func() { _ = s.Admission.Feed(ctx, out) }) // it fails only with the context
	s.readAll(ctx)
	s.Admission.End()
	feeding.Wait()
	return context.Cause(ctx)
}

func (s *scheduler) readAll(ctx context.Context) {
	if s.Roster != nil {
		s.followRoster(ctx)
	} else {
		s.running.Go(func() { s.startLive(ctx) })
		s.startFiles(ctx)
	}
	s.running.Wait()
}

// startLive starts the job's share of the inputs that may be live.
func (s *scheduler) startLive(ctx context.Context) {
	count := 0
	for index, in := range s.Inputs {
		if !s.parent.MayBeLive(in) {
			continue
		}
		isOwn := count%max(s.Shard.Count, 1) == s.Shard.Index
		count++
		if isOwn && s.openingSlots.Acquire(ctx, 1) == nil {
			run := &inputRun{scheduler: s, index: index, input: in, slot: s.openingSlots}
			s.running.Go(func() { run.run(ctx) })
		}
	}
}

// startFiles starts the next file whenever there is room. Among several devices the first takes all still pictures,
// since their order would be lost between devices.
func (s *scheduler) startFiles(ctx context.Context) {
	isFile := func(in source.Input) bool { return !s.parent.MayBeLive(in) }
	if s.Shard.Count <= 1 {
		s.startEach(ctx, new(atomic.Int64), isFile)
		return
	}
	if s.Shard.Index == 0 {
		s.startEach(ctx, new(atomic.Int64), func(in source.Input) bool { return isFile(in) && in.NamesPicture() })
	}
	s.startEach(ctx, s.Shard.NextFile, func(in source.Input) bool { return isFile(in) && !in.NamesPicture() })
}

// startEach starts the wanted inputs. next is the index of the first input that has not been looked at.
func (s *scheduler) startEach(ctx context.Context, next *atomic.Int64, wanted func(source.Input) bool) {
	for s.fileSlots.Acquire(ctx, 1) == nil {
		index := int(next.Add(1)) - 1
		for index < len(s.Inputs) && !wanted(s.Inputs[index]) {
			index = int(next.Add(1)) - 1
		}
		if index >= len(s.Inputs) {
			s.fileSlots.Release(1)
			return
		}
		run := &inputRun{scheduler: s, index: index, input: s.Inputs[index], slot: s.fileSlots, still: s.stills.join()}
		s.running.Go(func() { run.run(ctx) })
	}
}
