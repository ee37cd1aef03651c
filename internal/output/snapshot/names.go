package snapshot

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/vidinfer/vidinfer/stages/events"
)

// maxPartBytes keeps a file's name within every file system's limit.
const maxPartBytes = 80

// Names gives each event a different relative path, without an extension: RUN/INPUT/EVENT.
type Names struct {
	run string
	// counts holds the number of each input's events so far.
	counts map[int]int
}

// NewNames returns the names of one run. The run's folder has the time and some random letters, so that runs which
// start together differ too.
func NewNames() *Names {
	run := time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	return &Names{run: run, counts: map[int]int{}}
}

// Next returns the path of an input's next event. Numbers make it unique, and names only make it readable.
func (n *Names) Next(event events.Event) string {
	n.counts[event.Input]++
	name := fmt.Sprintf("%06d-%s", n.counts[event.Input], event.Kind)
	if shape := event.Line + event.Zone; shape != "" {
		name += "-" + safePart(shape)
	}
	return filepath.Join(n.run, fmt.Sprintf("%d-%s", event.Input, safePart(path.Base(event.Source))), name)
}

// Forget is called at an input's end.
func (n *Names) Forget(input int) { delete(n.counts, input) }

// safePart keeps letters, digits and hyphens, so that a name can neither leave its folder nor add an extension.
func safePart(name string) string {
	safe := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
	return strings.ToValidUTF8(safe[:min(len(safe), maxPartBytes)], "")
}

// PrepareFolder makes a folder, and checks that files may be made in it, so that a wrong path fails early. A full disk
// is no error: it must not stop the events, and may have room later.
func PrepareFolder(folder string) error {
	const mayWriteAndSearch = 0b011
	err := os.MkdirAll(folder, 0o777)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return nil
	}
	if err == nil {
		err = syscall.Access(folder, mayWriteAndSearch)
	}
	if err != nil {
		return fmt.Errorf("writing in %s: %w", folder, err)
	}
	return nil
}
