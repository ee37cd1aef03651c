// Package share holds what the importers of other APIs' surfaces have in common.
package share

import (
	"fmt"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Way makes a frame of a surface.
type Way struct {
	Name  string
	Frame func() (*interop.Frame, error)
}

// Ladder finds the best way that works. A way without a copy has not run on every driver, so it is trusted only once
// it has given the same samples as the copy. It is safe for concurrent use.
type Ladder struct {
	mu sync.Mutex
	// trusted holds the ways that have matched, for each format and size.
	trusted map[string]bool
	failed  map[string]bool
	route   interop.ImportRoute
}

// Frame tries the direct ways in order, and last the copy, which gives host memory. A way that fails is not tried again.
func (l *Ladder) Frame(direct []Way, copied Way) (*interop.Frame, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trusted == nil {
		l.trusted, l.failed = map[string]bool{}, map[string]bool{}
	}
	var (
		reasons []string
		failed  []string
	)
	// If even the copy fails, the fault is the surface's, and no way is blamed.
	settle := func(way Way, zeroCopy bool) {
		for _, name := range failed {
			l.failed[name] = true
		}
		l.route = interop.ImportRoute{Way: way.Name, ZeroCopy: zeroCopy, Reasons: append(l.route.Reasons, reasons...)}
	}
	for _, way := range direct {
		if l.failed[way.Name] {
			continue
		}
		frame, err := l.try(way, copied)
		if err == nil {
			settle(way, true)
			return frame, nil
		}
		reasons, failed = append(reasons, way.Name+": "+err.Error()), append(failed, way.Name)
	}
	frame, err := copied.Frame()
	if err == nil {
		settle(copied, false)
	}
	return frame, err
}

func (l *Ladder) try(way, copied Way) (*interop.Frame, error) {
	frame, err := way.Frame()
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(way.Name, frame.Format, frame.Width, frame.Height)
	if err = frame.Validate(); err == nil && !l.trusted[key] {
		l.trusted[key], err = verify(frame, copied)
	}
	if err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

func verify(frame *interop.Frame, copied Way) (trusted bool, err error) {
	// Kernels read first, since Intel's copy decompresses the surface, and would so hide that they cannot read later ones.
	seen, err := planes.Read(frame)
	if err != nil {
		return false, err
	}
	reference, err := copied.Frame()
	if err != nil {
		return false, fmt.Errorf("there is no copy to check it against: %w", err)
	}
	defer reference.Release()
	return seen.Compare(reference)
}

// Took records a way that has no copy to be checked against.
func (l *Ladder) Took(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.route.Way, l.route.ZeroCopy = name, true
}

// Route is the way that the last frame took.
func (l *Ladder) Route() interop.ImportRoute {
	l.mu.Lock()
	defer l.mu.Unlock()
	route := l.route
	route.Reasons = slices.Clone(route.Reasons)
	return route
}

// Finish gives a new frame its owner's callback.
func Finish(frame *interop.Frame, onRelease func()) *interop.Frame {
	if own := frame.OnRelease; onRelease != nil {
		frame.OnRelease = func() {
			if own != nil {
				own()
			}
			onRelease()
		}
	}
	return frame
}
