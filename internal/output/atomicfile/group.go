package atomicfile

import (
	"context"
	"fmt"
	"os"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Group is the state that all the files of one sink share.
type Group struct {
	// Context, when it ends, stops writes to pipes and requests to web servers.
	Context context.Context
	// Inputs are the job's inputs, without any that a roster adds, and Source is how they are read.
	Inputs []source.Input
	Source source.Config

	onNote func(string)
	// isPipe caches Input.IsPipe, which asks the file system, by input number.
	isPipe map[int]bool
	// keptAs maps the old name of each recording that was set aside to its new name.
	keptAs      map[string]string
	inputFailed bool
}

// NewGroup returns a group with no files. onNote may be nil.
func NewGroup(ctx context.Context, inputs []source.Input, config source.Config, onNote func(string)) *Group {
	return &Group{
		Context: ctx,
		Inputs:  inputs,
		Source:  config,
		onNote:  onNote,
		isPipe:  map[int]bool{},
		keptAs:  map[string]string{},
	}
}

// Note tells the user about a file that is not where they would look for it.
func (g *Group) Note(format string, args ...any) {
	if g.onNote != nil {
		g.onNote(fmt.Sprintf(format, args...))
	}
}

// OriginOf returns the origin of the frame that has the stamp.
func (g *Group) OriginOf(stamp interop.Stamp) Origin {
	switch {
	case !stamp.Received.IsZero():
		return FromLive
	case g.mayBePipe(stamp.Input):
		return FromPipe
	case stamp.Version == "" && g.Inputs[stamp.Input].IsURL():
		// A response without a length or an ETag may come from a camera that began with a long backlog.
		return FromPipe
	}
	return FromFiles
}

func (g *Group) mayBePipe(input int) bool {
	if input < 0 || input >= len(g.Inputs) {
		return true // a roster added the input, so nothing is known about it
	}
	isPipe, known := g.isPipe[input]
	if !known {
		isPipe = g.Inputs[input].IsPipe()
		g.isPipe[input] = isPipe
	}
	return isPipe
}

// InputEnded tells the group how an input ended, and what error ending its files gave.
func (g *Group) InputEnded(ending Ending, err error) {
	if err != nil || ending == Discard || ending == KeepPartial {
		g.inputFailed = true
	}
}

// SharedEnding returns the ending for outputs that all inputs share, and that must end alike. It turns Finish into
// KeepPartial if an input has failed and any of the paths exists, so that incomplete results replace no earlier ones.
func (g *Group) SharedEnding(ending Ending, paths ...string) Ending {
	if ending != Finish || !g.inputFailed {
		return ending
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !IsStream(path) {
			g.Note("an input failed, so the earlier %s stays, and this job's is %s", path, PartialName(path))
			return KeepPartial
		}
	}
	return ending
}
