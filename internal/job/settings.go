package job

import (
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/source"
)

// Settings follows the lines, zones and classes of a job's inputs, for one stage. One goroutine uses it at a time.
type Settings struct {
	job *Job
	// seen holds the roster's latest update that the stage has had for each input, which is nil if there has been none.
	seen   map[int]*schedule.Update
	failed map[int]bool
}

// NewSettings is called for a stage before the job runs.
func (j *Job) NewSettings() *Settings {
	return &Settings{job: j, seen: map[int]*schedule.Update{}, failed: map[int]bool{}}
}

// Follow is called for each frame. It calls apply at an input's first frame, and after each update by the roster. An
// error of the first call fails the input, and Follow then returns false for all its frames. A later error only refuses
// the update, since a mistake in a list must not stop a camera that works.
func (s *Settings) Follow(input int, apply func(source.Input) error) (isUsable bool) {
	update := s.job.Roster.UpdateOf(input)
	last, isKnown := s.seen[input]
	if s.failed[input] || isKnown && update == last {
		return !s.failed[input]
	}
	s.seen[input] = update
	in := s.job.inputAt(input)
	if update != nil {
		in = update.Input
	}
	err := apply(in)
	switch {
	case err == nil:
	case !isKnown:
		s.failed[input] = true
		s.job.Fail(input, err)
	case update.OnRefused != nil:
		update.OnRefused(err)
	}
	return !s.failed[input]
}

// Forget is called at an input's end.
func (s *Settings) Forget(input int) {
	delete(s.seen, input)
	delete(s.failed, input)
}

// inputAt returns an input that is being read, or the zero value if there is no such input.
func (j *Job) inputAt(index int) source.Input {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := j.readings[index]; r != nil {
		return r.input
	}
	return source.Input{}
}
