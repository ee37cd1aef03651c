package source

import (
	"image"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// mostSpares is as many as a job has files open.
	mostSpares = 16
	mostLanes  = 16
	// The pictures that lanes decode ahead may take a quarter of the GPU's free memory, up to this.
	mostBytesAhead = 16 << 30
)

// spares shares a GPU's decoding engines among an opener's readers, and keeps the decoders that they are done with.
// Opening one takes 85 ms, and only one opens at a time.
type spares struct {
	engines, bytesAhead int
	// cores is nil unless software may decode beside the engines.
	cores  *semaphore.Weighted
	demand demand

	mu      sync.Mutex
	idle    []*hardware
	readers int
	closed  bool
}

// allowance is one reader's.
type allowance struct{ lanes, runBytes int }

// share aims at two decoders for each engine, which keeps it fed. One file can keep few more than one each busy.
func (s *spares) share() allowance {
	s.mu.Lock()
	defer s.mu.Unlock()
	lanes := min(max(2*s.engines/s.readers, 1), s.engines+1, 2*s.engines-1, mostLanes)
	// A decoder keeps the memory of up to two runs.
	return allowance{lanes, s.bytesAhead / (2 * lanes * s.readers)}
}

// join counts a reader in or, with −1, out.
func (s *spares) join(readers int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers += readers
}

// take gives a decoder that was opened for the same key, or nil.
func (s *spares) take(key string) *hardware {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.idle, func(h *hardware) bool { return h.key == key })
	if at < 0 {
		return nil
	}
	h := s.idle[at]
	s.idle, h.replayable, h.size = slices.Delete(s.idle, at, at+1), true, image.Point{}
	return h
}

func (s *spares) count(key string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.idle {
		if h.key == key {
			count++
		}
	}
	return count
}

// put owns the hardware.
func (s *spares) put(h *hardware) {
	s.mu.Lock()
	if h.warm != nil && !s.closed {
		h.forget()
		if s.idle, h = append(s.idle, h), nil; len(s.idle) > mostSpares {
			h, s.idle = s.idle[0], s.idle[1:]
		}
	}
	if s.mu.Unlock(); h != nil {
		h.close()
	}
}

func (s *spares) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.idle {
		h.close()
	}
	s.idle, s.closed = nil, true
}
