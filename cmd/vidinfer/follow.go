package main

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

const (
	// A list is looked at every listInterval. It is read once it has stayed the same for listSettling.
	listInterval = 200 * time.Millisecond
	listSettling = 400 * time.Millisecond
	// removalSettling takes the place of listSettling for a change that would stop an input or cannot be used, since
	// that is how a half-written list looks.
	removalSettling = 2 * time.Second
	// A job with more than maxFollowedInputs is a dataset's. A roster would spend a goroutine on each waiting file.
	maxFollowedInputs = 10_000
)

// follower makes a live job follow the changes to its lists.
type follower struct {
	roster *vidinfer.Roster
	r      *reporter
	flags  *inputFlags
	lists  []*followedList
	// others holds the inputs that came from no followed list.
	others []source.Input
	stop   func()

	// mu guards open and the roster, so that the job cannot end in the middle of a change.
	mu sync.Mutex
	// open holds the source of each input that has not ended, by the input's number.
	open map[int]string
}

// argument is an INPUT of the command, and the inputs that it stood for at the start.
type argument struct {
	text   string
	inputs []source.Input
}

// followedList is an @LIST that is a regular file.
type followedList struct {
	path string
	// inputs is the last good state.
	inputs []source.Input
	// content is the file as it has been since changedAt, or nil if it could not be read.
	content   []byte
	changedAt time.Time
	isHandled bool
	// refusal is the last message about a state that could not be used, until the next good state.
	refusal string
}

// newFollower returns nil unless the job has a list and may have a live input. It sets the config's roster. The job
// still ends when all its inputs have.
func (f *inputFlags) newFollower(r *reporter) *follower {
	if len(r.inputs) > maxFollowedInputs || !slices.ContainsFunc(r.inputs, f.Config.Source.MayBeLive) {
		return nil
	}
	w := &follower{roster: new(vidinfer.Roster), r: r, flags: f, open: map[int]string{}}
	for _, arg := range f.arguments {
		if path, isList := followablePath(arg.text); isList {
			// The content is unknown, so the list is read once more. It may have changed since the start.
			w.lists = append(w.lists, &followedList{path: path, inputs: arg.inputs, refusal: f.problemOf(arg.inputs)})
		} else {
			w.others = append(w.others, arg.inputs...)
		}
	}
	if w.lists == nil {
		return nil
	}
	for index, in := range r.inputs {
		w.open[index] = in.Source()
	}
	f.Config.Roster = w.roster
	f.Config.OnDone = func(report vidinfer.Report) {
		r.done(report)
		w.ended(report.Input)
	}
	return w
}

// followablePath returns the path of an @LIST that can be read again.
func followablePath(arg string) (path string, isList bool) {
	path, isList = strings.CutPrefix(arg, "@")
	if _, err := os.Stat(arg); err == nil || !isList || path == "-" {
		return "", false
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = home + path[1:]
	}
	info, err := os.Stat(path)
	return path, err == nil && info.Mode().IsRegular()
}

// start looks at the lists until close. It polls, which also works for editors that replace the file, for links, and on
// network file systems.
func (w *follower) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var polling sync.WaitGroup
	w.stop = func() {
		cancel()
		polling.Wait()
	}
	polling.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-time.After(listInterval):
				for _, list := range w.lists {
					w.poll(list, now)
				}
			}
		}
	})
}

func (w *follower) ended(input int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.open, input)
	if len(w.open) == 0 {
		w.roster.Close()
	}
}

func (w *follower) poll(list *followedList, now time.Time) {
	content, _ := os.ReadFile(list.path) // expanding the list gives the error
	if !bytes.Equal(content, list.content) {
		list.content, list.changedAt, list.isHandled = content, now, false
	}
	sameFor := now.Sub(list.changedAt)
	if list.isHandled || sameFor < listSettling {
		return
	}
	inputs := withoutOutputs(w.flags.Expand("@"+list.path), w.flags.outputs)
	if again, _ := os.ReadFile(list.path); !bytes.Equal(again, content) {
		return
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	change := w.compare(w.inputsWith(list, list.inputs), w.inputsWith(list, inputs))
	problem := cmp.Or(w.flags.problemOf(inputs), w.problemOfAdding(change.added))
	if len(w.open) == 0 || sameFor < removalSettling && (problem != "" || change.removed != nil) {
		return
	}
	list.isHandled = true
	if problem == "" {
		list.inputs = inputs
		w.apply(list, change)
	} else if problem != list.refusal {
		w.r.printf("@%s: %s; the job goes on with the list as it was", list.path, problem)
	}
	list.refusal = problem
}

// inputsWith returns all the job's inputs, as they would be if one list had those inputs.
func (w *follower) inputsWith(changed *followedList, inputs []source.Input) []source.Input {
	all := slices.Concat(w.others, inputs)
	for _, list := range w.lists {
		if list != changed {
			all = append(all, list.inputs...)
		}
	}
	return all
}

// problemOf says why a list's inputs cannot all be opened, or returns "".
func (f *inputFlags) problemOf(inputs []source.Input) string {
	for _, in := range inputs {
		if _, err := f.Config.Source.For(in); err != nil {
			return err.Error()
		}
	}
	return ""
}

// problemOfAdding says why the job cannot take more inputs, or returns "".
func (w *follower) problemOfAdding(added []source.Input) string {
	if added == nil {
		return ""
	}
	all := slices.Concat(w.r.allInputs(), added)
	err := w.flags.checkStdin(all)
	if err == nil && w.flags.checkOutputsFor != nil {
		err = w.flags.checkOutputsFor(all)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// apply needs the lock.
func (w *follower) apply(list *followedList, change listChange) {
	for _, name := range change.removed {
		w.roster.Remove(name)
	}
	for _, in := range change.added {
		w.open[w.r.addInput(in)] = in.Source()
		w.roster.Add(in)
	}
	for _, in := range change.updated {
		w.roster.Update(in, func(err error) { w.r.printf("%s: %v; it keeps what it had", in.Source(), err) })
	}
	if text := change.String(); text != "" {
		w.r.printf("@%s: %s", list.path, text)
	}
}
