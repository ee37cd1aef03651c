package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

var errLoopLeft = errors.New("the loop was left")

// run is one loop over a graph.
type run[T any] struct {
	inputs []source.Input
	config Config
	graph  Graph[T]
	yield  func(T, error) bool

	// jobs and streams have an element for each device.
	jobs      []*Job
	streams   []pipeline.Stream[T]
	sinkLocks sync.Map
	// isReported marks the listed inputs whose reports have been given.
	isReported []bool
}

func (r *run[T]) run(ctx context.Context) error {
	defer func() {
		for _, j := range r.jobs {
			j.core.Close()
		}
	}()
	if err := r.openDevices(); err != nil {
		return err
	}
	r.isReported = make([]bool, len(r.inputs))
	err := pipeline.Merge(r.streams...).Run(ctx, r.lend, r.endInput)
	if failure, isInputs := errors.AsType[*InputError](err); isInputs {
		// The loop would take that type to mean that the other inputs go on.
		err = fmt.Errorf("a stage failed: %s: %w", failure.Source, failure.Err)
	}
	r.reportTheRest(cmp.Or(err, errors.New("the graph did not read it")))
	return err
}

// openDevices makes a job for each named device, or under "auto" for each GPU that is worth using.
func (r *run[T]) openDevices() error {
	names, err := r.config.deviceNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := r.addJob(name, false); err != nil {
			return err
		}
	}
	first := r.jobs[0]
	if job.IsAuto(r.config.Device) && r.config.OwnDevice == nil && !first.isTied() {
		for _, name := range first.core.Siblings() {
			if err := r.addJob(name, true); err != nil {
				first.core.Reasons = append(first.core.Reasons, fmt.Sprintf("%s is not used: %v", name, err))
			}
		}
	}
	if len(r.jobs) > 1 {
		nextFile, fairShare := new(atomic.Int64), max(compute.CeilDiv(len(r.inputs), len(r.jobs)), 1)
		for i, j := range r.jobs {
			j.core.Shard = schedule.Shard{Index: i, Count: len(r.jobs), NextFile: nextFile}
			if r.config.Roster == nil { // a roster deals out the files itself
				j.core.Jobs = min(j.core.FilesAtOnce(), fairShare)
			}
		}
	}
	return nil
}

func (c Config) deviceNames() ([]string, error) {
	names := strings.Split(c.Device, ",")
	switch {
	case c.OwnDevice != nil || len(names) == 1:
		return names[:1], nil
	case slices.ContainsFunc(names, job.IsAuto):
		return nil, fmt.Errorf("device %s: %w", c.Device, discover.ErrName)
	}
	return names, nil
}

// addJob joins the graph for one more device, and opens that device. A sibling is refused if its model would not run on
// it.
func (r *run[T]) addJob(device string, isSibling bool) error {
	j := &Job{core: r.config.newCore(r.inputs, device), sinkLocks: &r.sinkLocks}
	frames := j.core.Frames()
	if r.config.OnFrame != nil {
		frames = j.core.Hook(frames, r.config.OnFrame)
	}
	stream := r.graph(j, frames)
	if err := cmp.Or(j.invalid, r.config.Validate(), descriptors.Check()); err != nil {
		return err
	}
	err := j.open()
	if err == nil && isSibling && j.isTied() {
		err = fmt.Errorf("the model would run on %s", j.core.Engine)
	}
	if err == nil {
		err = stream.Build()
		err = cmp.Or(j.invalid, err) // a Late stage may have added stages
	}
	if err != nil {
		j.core.Close()
		return err
	}
	r.jobs = append(r.jobs, j)
	r.streams = append(r.streams, stream)
	return nil
}

// lend gives the loop's body an item.
func (r *run[T]) lend(item T) error {
	defer release(item)
	defer r.jobs[0].core.Watch.Stage("output", framesIn(item), time.Now())
	if !r.yield(item, nil) {
		return errLoopLeft
	}
	return nil
}

func framesIn(item any) int {
	switch item := item.(type) {
	case *Batch:
		return len(item.Rows)
	case *MotionBatch:
		return len(item.Pairs)
	}
	return 1
}

// endInput reports an input whose end has come through the graph.
func (r *run[T]) endInput(input int) error {
	for _, j := range r.jobs {
		outcome, isOwn := j.core.Outcome(input)
		if !isOwn {
			continue
		}
		j.core.Forget(input)
		report := r.report(outcome)
		var zero T
		if report.Status == Failed && !r.yield(zero, &InputError{Source: report.Source, Err: report.Err}) {
			return errLoopLeft
		}
	}
	return nil
}

func (r *run[T]) report(outcome job.Outcome) Report {
	if outcome.Input < len(r.isReported) {
		r.isReported[outcome.Input] = true
	}
	report := reportOf(outcome)
	if r.config.OnDone != nil {
		r.config.OnDone(report)
	}
	return report
}

// reportTheRest reports the inputs that the job's end has cut short, and then the inputs that it never started.
func (r *run[T]) reportTheRest(cause error) {
	if r.config.OnDone == nil {
		return
	}
	for _, j := range r.jobs {
		for _, outcome := range j.core.Unreported(cause) {
			r.report(outcome)
		}
	}
	for index, in := range r.inputs {
		if !r.isReported[index] {
			r.report(job.Outcome{Source: in.Source(), Input: index, Skipped: true, Stopped: true, Err: cause})
		}
	}
}
