package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// mostOpening bounds the inputs that are being opened to see whether they are live.
const mostOpening = 256

var errIsFile = errors.New("it is not live")

// frames decodes the inputs: files so many at a time and in order, and live ones all at once. Those go to the job's
// dispatcher and not into this stream. An input's failure goes into its report, and stops nothing.
func (j *job) frames(buffer int) pipeline.Stream[item] {
	return pipeline.Generate(buffer, func(ctx context.Context, emit func(item) error) error {
		s := &scheduler{job: j, emit: emit, files: semaphore.NewWeighted(int64(j.Jobs)), opening: semaphore.NewWeighted(mostOpening)}
		if j.Roster != nil {
			j.Roster.follow(ctx, s)
		} else {
			s.running.Go(func() { s.startLive(ctx) })
			s.startFiles(ctx)
		}
		s.running.Wait()
		j.live.end()
		return context.Cause(ctx)
	})
}

type scheduler struct {
	*job
	emit           func(item) error
	files, opening *semaphore.Weighted
	running        sync.WaitGroup
	stills         stillOrder
}

// startLive starts the job's share of the inputs that may be live.
func (s *scheduler) startLive(ctx context.Context) {
	count := -1
	for index, in := range s.inputs {
		if !s.mayBeLive(in) {
			continue
		}
		if count++; count%max(s.seat.of, 1) == s.seat.place && s.opening.Acquire(ctx, 1) == nil {
			s.running.Go(func() { s.run(ctx, index, in, s.opening, nil) })
		}
	}
}

// startFiles takes the next of the others whenever there is room. Among several devices the first takes all pictures,
// since their order would be lost between devices.
func (s *scheduler) startFiles(ctx context.Context) {
	isFile := func(in source.Input) bool { return !s.mayBeLive(in) }
	if s.seat.of <= 1 {
		s.startEach(ctx, new(atomic.Int64), isFile)
		return
	}
	if s.seat.place == 0 {
		s.startEach(ctx, new(atomic.Int64), func(in source.Input) bool { return isFile(in) && in.NamesPicture() })
	}
	s.startEach(ctx, s.seat.files, func(in source.Input) bool { return isFile(in) && !in.NamesPicture() })
}

// startEach starts the wanted inputs. taken counts those that have been looked at.
func (s *scheduler) startEach(ctx context.Context, taken *atomic.Int64, wanted func(source.Input) bool) {
	for s.files.Acquire(ctx, 1) == nil {
		index := int(taken.Add(1)) - 1
		for index < len(s.inputs) && !wanted(s.inputs[index]) {
			index = int(taken.Add(1)) - 1
		}
		if index >= len(s.inputs) {
			s.files.Release(1)
			return
		}
		still := s.stills.join()
		s.running.Go(func() { s.run(ctx, index, s.inputs[index], s.files, still) })
	}
}

func (s *scheduler) turnFor(in source.Input) *semaphore.Weighted {
	if s.mayBeLive(in) {
		return s.opening
	}
	return s.files
}

// run takes an input to its report. It has been given a turn, unless the context has ended.
func (s *scheduler) run(ctx context.Context, index int, in source.Input, turn *semaphore.Weighted, still *stillTurn) {
	defer still.leave()
	endTurn := func() {
		if turn != nil {
			turn.Release(1)
			turn = nil
		}
	}
	defer endTurn()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer s.stoppers.add(index, stop)()
	if s.Skip != nil && s.Skip(index) {
		_ = s.emit(item{report: &Report{Source: in.Source(), Input: index, Status: Skipped}})
		return
	}
	r := s.open(ctx, index, in)
	for s.mayBeLive(in) && r.reader != nil {
		if r.live {
			if endTurn(); s.stream(ctx, r, stop) {
				return
			}
		}
		if !r.live && turn != s.files && s.files.TryAcquire(1) {
			endTurn()
			turn = s.files
		}
		if turn == s.files {
			break
		}
		// It is a file, and a server would not keep the connection while other files are read.
		r.close()
		hasTurn := s.files.Acquire(ctx, 1) == nil
		if endTurn(); hasTurn {
			turn = s.files
		}
		r = s.open(ctx, index, in)
	}
	if r.live {
		r.report.Err = errors.New("it is live, and a benchmark needs files")
	}
	if r.reader == nil || !r.reader.Info().Still {
		still.leave()
		still = nil
	}
	r.read(s.Source.Limit, func(i item) error {
		still.wait(ctx)
		err := s.emit(i)
		still.leave()
		still = nil
		if err == nil {
			r.report.Frames++
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	_ = s.emit(item{report: new(r.end(ctx))}) // fails only if the pipeline has stopped
}

// stream takes a live input to its report, unless it was only guessed to be one and proves to be a file.
func (s *scheduler) stream(ctx context.Context, r *reading, stop context.CancelCauseFunc) (ended bool) {
	queue := s.live.add(s.Source.Limit, func() { stop(errEnough) })
	r.read(0, func(i item) error {
		if i.frame.Received.IsZero() {
			i.Release()
			return errIsFile
		}
		return queue.put(i)
	})
	if errors.Is(r.report.Err, errIsFile) {
		r.report.Err = nil
		queue.withdraw()
		return false
	}
	queue.close(r.end(ctx))
	return true
}
