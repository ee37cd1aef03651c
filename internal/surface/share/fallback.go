// Package share holds what the importers of other APIs' surfaces have in common: the fallback chain, the cache of
// imports, and the handling of dma-bufs.
package share

import (
	"fmt"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Way is one method of making a frame of a producer's surface.
type Way struct {
	// Name is the extension or the call, as [interop.ImportRoute] reports it.
	Name  string
	Frame func() (*interop.Frame, error)
}

// FallbackChain imports each surface by the best way that works. The zero-copy ways have not been run on every driver,
// so the chain trusts such a way only once it has given the same samples as a copy. It is safe for concurrent use.
type FallbackChain struct {
	mu sync.Mutex
	// trusted holds the zero-copy ways that have matched the copy. failed holds the names of those that are given up.
	trusted map[trustKey]bool
	failed  map[string]bool
	route   interop.ImportRoute
}

// trustKey has the format and the size as well as the way, because they decide how a driver lays a surface out.
type trustKey struct {
	way           string
	format        interop.Format
	width, height int
}

// failure is why a zero-copy way did not work.
type failure struct {
	way string
	err error
}

// Frame tries the zero-copy ways in order, and then the copy, which must give host memory. A zero-copy way that fails
// is never tried again, unless the copy fails too. In that case the surface is at fault, and no way is blamed.
func (c *FallbackChain) Frame(zeroCopy []Way, copied Way) (*interop.Frame, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trusted == nil {
		c.trusted = map[trustKey]bool{}
		c.failed = map[string]bool{}
	}
	var failures []failure
	for _, way := range zeroCopy {
		if c.failed[way.Name] {
			continue
		}
		frame, err := c.try(way, copied)
		if err == nil {
			c.record(way.Name, true, failures)
			return frame, nil
		}
		failures = append(failures, failure{way.Name, err})
	}
	frame, err := copied.Frame()
	if err != nil {
		return nil, err
	}
	c.record(copied.Name, false, failures)
	return frame, nil
}

// record notes the way that worked, and gives up the ways that failed before it. The caller holds c.mu.
func (c *FallbackChain) record(way string, isZeroCopy bool, failures []failure) {
	c.route.Way = way
	c.route.ZeroCopy = isZeroCopy
	for _, f := range failures {
		c.failed[f.way] = true
		c.route.Reasons = append(c.route.Reasons, f.way+": "+f.err.Error())
	}
}

func (c *FallbackChain) try(way, copied Way) (*interop.Frame, error) {
	frame, err := way.Frame()
	if err != nil {
		return nil, err
	}
	if err := c.check(frame, way.Name, copied); err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

// check compares a zero-copy frame with the copy, until one such comparison has been conclusive.
func (c *FallbackChain) check(frame *interop.Frame, way string, copied Way) error {
	if err := frame.Validate(); err != nil {
		return err
	}
	key := trustKey{way, frame.Format, frame.Width, frame.Height}
	if c.trusted[key] {
		return nil
	}
	// Kernels must read before the copy is made. Intel's copy decompresses the surface in place, which would hide that
	// kernels cannot read the compressed surfaces that follow.
	seen, err := planes.Read(frame)
	if err != nil {
		return err
	}
	reference, err := copied.Frame()
	if err != nil {
		return fmt.Errorf("there is no copy to check it against: %w", err)
	}
	defer reference.Release()
	conclusive, err := seen.Compare(reference)
	c.trusted[key] = conclusive
	return err
}

// RecordUnchecked notes that a frame came by a zero-copy way outside the chain, which has no copy to compare it with.
func (c *FallbackChain) RecordUnchecked(way string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.record(way, true, nil)
}

// Route returns the way by which the last frame came.
func (c *FallbackChain) Route() interop.ImportRoute {
	c.mu.Lock()
	defer c.mu.Unlock()
	route := c.route
	route.Reasons = slices.Clone(route.Reasons)
	return route
}
