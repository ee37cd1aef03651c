package compute

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
)

// maxIdleBytes bounds what a pool keeps for sizes that may never be asked for again.
const maxIdleBytes = 1 << 30

// Pool recycles buffers. It grows on demand and never waits, so holding buffers cannot deadlock a pipeline; the
// pipeline's bounded queues are what bound it.
type Pool struct {
	alloc func(size int) (*Buffer, error)
	// makeRoom is called before a failed allocation is tried again.
	makeRoom func()
	// exact gives each buffer just the size asked for.
	exact bool

	mu        sync.Mutex
	idle      []*Buffer // oldest first
	idleBytes int
	inUse     int
}

// NewPool returns an empty pool.
func NewPool(alloc func(size int) (*Buffer, error)) *Pool {
	p := &Pool{alloc: alloc}
	p.makeRoom = p.Trim
	return p
}

// Get returns a buffer of at least size bytes, with any contents.
func (p *Pool) Get(size int) (*Buffer, error) {
	buffer := p.takeIdle(size)
	if buffer == nil {
		var err error
		if buffer, err = p.alloc(p.sizeClass(size)); err != nil {
			p.makeRoom()
			if buffer, err = p.alloc(p.sizeClass(size)); err != nil {
				return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse++
	return buffer, nil
}

// takeIdle prefers the latest buffer, which is the likeliest to be in a cache.
func (p *Pool) takeIdle(size int) *Buffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, buffer := range slices.Backward(p.idle) {
		if buffer.Size == size || !p.exact && buffer.Size > size && buffer.Size <= 2*p.sizeClass(size) {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.idleBytes -= buffer.Size
			return buffer
		}
	}
	return nil
}

// sizeClass rounds up by a quarter at most, so that near sizes share buffers.
func (p *Pool) sizeClass(size int) int {
	if p.exact {
		return max(size, 1)
	}
	return RoundUp(max(size, 1), max(1<<bits.Len(uint(size))/8, 4096))
}

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// CeilDiv divides a number that is not negative, rounding up.
func CeilDiv(n, unit int) int { return (n + unit - 1) / unit }

// Put takes back a buffer from Get.
func (p *Pool) Put(buffer *Buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse--
	p.idle = append(p.idle, buffer)
	p.idleBytes += buffer.Size
	p.trimTo(max(maxIdleBytes, 4*buffer.Size))
}

// Trim frees the idle buffers.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trimTo(0)
}

func (p *Pool) trimTo(bytes int) {
	for p.idleBytes > bytes {
		p.idleBytes -= p.idle[0].Size
		p.idle[0].Free()
		p.idle = p.idle[1:]
	}
}

// InUse counts the buffers that are out.
func (p *Pool) InUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inUse
}
