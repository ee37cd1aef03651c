package decode

import (
	"slices"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

const (
	// maxIdle is as many decoders as a job has files open.
	maxIdle = 20
	// UsualLife is long enough for a program's next call to come.
	UsualLife = 5 * time.Second
)

// Cache keeps idle decoders for later streams that are set up alike. Opening one of NVDEC's takes about 80 ms and closing
// it 30, and the driver does neither for two at once. A nil cache keeps nothing.
type Cache struct {
	life time.Duration
	// opening gives decoders turns. Several at once would all be ready only when the last is.
	opening sync.Mutex

	mu sync.Mutex
	// idle has the oldest first.
	idle     []idleDecoder
	closed   bool
	expiring sync.WaitGroup
}

type idleDecoder struct {
	*codecDecoder
	expiry *time.Timer
}

// NewCache returns one that closes a decoder once it has been idle for so long.
func NewCache(life time.Duration) *Cache { return &Cache{life: life} }

// take prefers the latest decoder, so that a surplus expires. It returns nil if there is none.
func (c *Cache) take(key string, stream *demux.Stream) *codecDecoder {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for at, d := range slices.Backward(c.idle) {
		if d.key == key {
			d.stream, d.isReused = stream, true
			return c.remove(at)
		}
	}
	return nil
}

func (c *Cache) remove(at int) *codecDecoder {
	d := c.idle[at]
	d.expiry.Stop()
	c.idle = slices.Delete(c.idle, at, at+1)
	return d.codecDecoder
}

// takeTurn waits until no other decoder is opening.
func (c *Cache) takeTurn() (end func()) {
	if c == nil {
		return func() {}
	}
	c.opening.Lock()
	return c.opening.Unlock
}

// IsOpening reports whether a GPU's decoder is opening now.
func (c *Cache) IsOpening() bool {
	if c == nil {
		return false
	}
	if !c.opening.TryLock() {
		return true
	}
	c.opening.Unlock()
	return false
}

// Count returns how many of the GPU's idle decoders suit a stream.
func (c *Cache) Count(stream *demux.Stream) (count int) {
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.idle {
		if d.key == stream.DecoderKey {
			count++
		}
	}
	return count
}

func (c *Cache) put(d *codecDecoder) {
	// Freeing is slow, so it is done without the lock.
	if surplus := c.add(d); surplus != nil {
		surplus.free()
	}
}

func (c *Cache) add(d *codecDecoder) (surplus *codecDecoder) {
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

func (c *Cache) expire(d *codecDecoder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(c.idle, func(other idleDecoder) bool { return other.codecDecoder == d }); at >= 0 {
		c.expiring.Go(c.remove(at).free)
	}
}

// Close returns once every idle decoder is closed. Those that come later are closed at once.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for len(c.idle) > 0 {
		c.remove(0).free()
	}
	c.expiring.Wait()
}
