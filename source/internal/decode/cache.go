package decode

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdle is as many decoders as a job has files open.
	maxIdle = 32
	// UsualLife is long enough for a program's next call to come.
	UsualLife = 5 * time.Second
)

// Cache keeps idle decoders for later streams that are set up alike. Opening one of NVDEC's takes 50 to 80 ms and closing
// it 30, and the driver does neither for two at once. A nil cache keeps nothing.
type Cache struct {
	life time.Duration
	// opening gives decoders turns. Several at once would all be ready only when the last is.
	opening sync.Mutex
	// waiting counts the streams that need a new decoder, and have yet to get it.
	waiting atomic.Int32
	// instances counts those of NVDEC that exist. returned wakes a stream that waits for one.
	instances atomic.Int32
	returned  chan struct{}

	mu sync.Mutex
	// idle has the oldest first.
	idle     []idleDecoder
	closed   bool
	expiring sync.WaitGroup
}

// idler is a decoder that a cache can keep.
type idler interface{ free() }

type idleDecoder struct {
	idler
	expiry *time.Timer
}

// NewCache returns one that closes a decoder once it has been idle for so long.
func NewCache(life time.Duration) *Cache { return &Cache{life: life, returned: make(chan struct{})} }

// take prefers the latest decoder, so that a surplus expires. It returns nil if there is none.
func (c *Cache) take(fits func(idler) bool) idler {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, d := range slices.Backward(c.idle) {
		if fits(d.idler) {
			return c.remove(at)
		}
	}
	return nil
}

func (c *Cache) remove(at int) idler {
	d := c.idle[at]
	d.expiry.Stop()
	c.idle = slices.Delete(c.idle, at, at+1)
	return d.idler
}

// takeTurn waits until no other decoder is opening.
func (c *Cache) takeTurn() (end func()) {
	if c == nil {
		return func() {}
	}
	c.opening.Lock()
	return c.opening.Unlock
}

// expectOpening counts a stream as waiting for a new decoder, until the function is first called.
func (c *Cache) expectOpening() (opened func()) {
	c.waiting.Add(1)
	return sync.OnceFunc(func() { c.waiting.Add(-1) })
}

// IsOpening reports whether a GPU's decoder is opening now, or is about to.
func (c *Cache) IsOpening() bool {
	if c == nil {
		return false
	}
	if c.waiting.Load() > 0 || !c.opening.TryLock() {
		return true
	}
	c.opening.Unlock()
	return false
}

// inUse counts the instances that streams have.
func (c *Cache) inUse() int {
	return int(c.instances.Load()) - c.count(func(idle idler) bool {
		_, isInstance := idle.(*instance)
		return isInstance
	})
}

func (c *Cache) count(fits func(idler) bool) (count int) {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.idle {
		if fits(d.idler) {
			count++
		}
	}
	return count
}

func (c *Cache) put(d idler) {
	// Freeing is slow, so it is done without the lock.
	if surplus := c.add(d); surplus != nil {
		surplus.free()
	}
	select {
	case c.returned <- struct{}{}:
	default:
	}
}

func (c *Cache) add(d idler) (surplus idler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return d
	}
	c.idle = append(c.idle, idleDecoder{d, time.AfterFunc(c.life, func() { c.expire(d) })})
	if len(c.idle) > maxIdle {
		return c.remove(0)
	}
	return nil
}

func (c *Cache) expire(d idler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.idle, func(other idleDecoder) bool { return other.idler == d }); at >= 0 {
		c.expiring.Go(c.remove(at).free)
	}
}

// Trim closes the idle decoders.
func (c *Cache) Trim() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim()
}

func (c *Cache) trim() {
	for len(c.idle) > 0 {
		c.remove(0).free()
	}
	c.expiring.Wait()
}

// Close returns once every idle decoder is closed. Those that come later are closed at once.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.trim()
}
