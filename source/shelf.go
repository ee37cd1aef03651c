package source

import (
	"image"
	"slices"
	"sync"
	"time"
)

const (
	// mostShelved is as many as a job has files open.
	mostShelved = 20
	// shelfLife is long enough for a program's next call to come.
	shelfLife = 5 * time.Second
)

// shelf keeps a GPU's idle decoders for later files, also those of later jobs. Opening one takes about 80 ms and closing
// it 30, and the driver does neither for two at once.
type shelf struct {
	life time.Duration
	// opening gives decoders turns. Several at once would all be ready only when the last is.
	opening sync.Mutex

	mu       sync.Mutex
	idle     []shelved // oldest first
	closed   bool
	expiring sync.WaitGroup
}

type shelved struct {
	*hardware
	expiry *time.Timer
}

// take gives a decoder that was opened for the same key, or nil. It prefers the latest, so that a surplus expires.
func (s *shelf) take(key string) *hardware {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, h := range slices.Backward(s.idle) {
		if h.key == key {
			h.replayable, h.size = true, image.Point{}
			return s.remove(at)
		}
	}
	return nil
}

func (s *shelf) isOpening() bool {
	if !s.opening.TryLock() {
		return true
	}
	s.opening.Unlock()
	return false
}

func (s *shelf) remove(at int) *hardware {
	h := s.idle[at]
	h.expiry.Stop()
	s.idle = slices.Delete(s.idle, at, at+1)
	return h.hardware
}

func (s *shelf) count(key string) (count int) {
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
func (s *shelf) put(h *hardware) {
	surplus := h
	s.mu.Lock()
	if h.warm != nil && !s.closed {
		h.forget()
		h.giveUp = nil // it would keep its reader alive
		s.idle, surplus = append(s.idle, shelved{h, time.AfterFunc(s.life, func() { s.expire(h) })}), nil
		if len(s.idle) > mostShelved {
			surplus = s.remove(0)
		}
	}
	if s.mu.Unlock(); surplus != nil {
		surplus.close()
	}
}

func (s *shelf) expire(h *hardware) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.IndexFunc(s.idle, func(other shelved) bool { return other.hardware == h }); at >= 0 {
		s.expiring.Go(s.remove(at).close)
	}
}

// Close returns once every idle decoder is closed. Those that come later are closed at once.
func (s *shelf) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.closed = true; len(s.idle) > 0; {
		s.remove(0).close()
	}
	s.expiring.Wait()
}
