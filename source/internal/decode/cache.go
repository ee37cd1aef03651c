package decode

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxIdle bounds the idle decoders. It matches the number of files that a job has open.
	maxIdle = 32
	// DefaultIdleTimeout is how long an idle decoder is kept. It is long enough for a program's next call to reuse the
	// decoder.
	DefaultIdleTimeout = 5 * time.Second
)

// Cache keeps idle decoders for later streams with the same configuration. Opening an NVDEC decoder takes 50 to 80 ms,
// closing it takes 30 ms, and the driver does neither for two decoders at once. A nil cache keeps nothing.
type Cache struct {
	idleTimeout time.Duration
	// opening makes decoders open one at a time. If several opened at once, none would be ready until the last was.
	opening sync.Mutex
	// waiting counts the streams that need a new decoder, and have not got it yet.
	waiting atomic.Int32
	// instances counts the NVDEC instances that exist. returned wakes a stream that waits for an idle instance.
	instances atomic.Int32
	returned  chan struct{}

	mu sync.Mutex
	// idle holds the idle decoders, oldest first.
	idle     []idleDecoder
	closed   bool
	expiring sync.WaitGroup
}

// cacheable is a decoder that a cache can keep.
type cacheable interface{ free() }

type idleDecoder struct {
	cacheable
	expiry *time.Timer
}

// NewCache returns a cache that closes a decoder once it has been idle for idleTimeout.
func NewCache(idleTimeout time.Duration) *Cache {
	return &Cache{idleTimeout: idleTimeout, returned: make(chan struct{})}
}

// take removes and returns an idle decoder that fits, or returns nil. It prefers the newest, so that surplus decoders
// expire.
func (c *Cache) take(fits func(cacheable) bool) cacheable {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, d := range slices.Backward(c.idle) {
		if fits(d.cacheable) {
			return c.remove(at)
		}
	}
	return nil
}

func (c *Cache) remove(at int) cacheable {
	d := c.idle[at]
	d.expiry.Stop()
	c.idle = slices.Delete(c.idle, at, at+1)
	return d.cacheable
}

// lockOpening waits until no other decoder is opening, and keeps others from opening until unlock is called.
func (c *Cache) lockOpening() (unlock func()) {
	if c == nil {
		return func() {}
	}
	c.opening.Lock()
	return c.opening.Unlock
}

// expectOpening counts a stream as waiting for a new decoder, until the first call of the returned function.
func (c *Cache) expectOpening() (opened func()) {
	c.waiting.Add(1)
	return sync.OnceFunc(func() { c.waiting.Add(-1) })
}

// IsOpening reports whether a hardware decoder is opening now, or is about to.
func (c *Cache) IsOpening() bool {
	if c == nil {
		return false
	}
	if c.waiting.Load() > 0 {
		return true
	}
	if !c.opening.TryLock() {
		return true
	}
	c.opening.Unlock()
	return false
}

// inUse counts the NVDEC instances that are not idle.
func (c *Cache) inUse() int {
	return int(c.instances.Load()) - c.count(func(idle cacheable) bool {
		_, isInstance := idle.(*instance)
		return isInstance
	})
}

func (c *Cache) count(fits func(cacheable) bool) (count int) {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.idle {
		if fits(d.cacheable) {
			count++
		}
	}
	return count
}

func (c *Cache) put(d cacheable) {
	// Freeing is slow, so it is done without the lock.
	if surplus := c.add(d); surplus != nil {
		surplus.free()
	}
	select {
	case c.returned <- struct{}{}:
	default:
	}
}

func (c *Cache) add(d cacheable) (surplus cacheable) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return d
	}
	expiry := time.AfterFunc(c.idleTimeout, func() { c.expire(d) })
	c.idle = append(c.idle, idleDecoder{d, expiry})
	if len(c.idle) > maxIdle {
		return c.remove(0)
	}
	return nil
}

func (c *Cache) expire(d cacheable) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.idle, func(other idleDecoder) bool { return other.cacheable == d }); at >= 0 {
		expired := c.remove(at)
		c.expiring.Go(expired.free)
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

// Close returns once every idle decoder is closed. A decoder that is returned to the cache later is closed at once.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.trim()
}
