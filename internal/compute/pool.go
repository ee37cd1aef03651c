package compute

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
)

// maxIdleBytes bounds the memory that a pool keeps idle, because some sizes may never be asked for again.
const maxIdleBytes = 1 << 30

// Pool recycles buffers. It grows on demand and never waits for a buffer to come back, so holding buffers cannot
// deadlock a pipeline. The pipeline's bounded queues are what limit a pool's size. It is safe for concurrent use.
type Pool struct {
	alloc func(size int) (*Buffer, error)
	// makeRoom is called after an allocation has failed, before the second and last attempt.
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

// Get returns a buffer of at least size bytes. Its contents are undefined.
func (p *Pool) Get(size int) (*Buffer, error) {
	buffer := p.takeIdle(size)
	if buffer == nil {
		var err error
		if buffer, err = p.allocate(p.sizeClass(size)); err != nil {
			return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse++
	return buffer, nil
}

func (p *Pool) allocate(size int) (*Buffer, error) {
	if buffer, err := p.alloc(size); err == nil {
		return buffer, nil
	}
	p.makeRoom()
	return p.alloc(size)
}

// takeIdle returns an idle buffer that suits the size, or nil. It prefers the buffer that came back last, which is the
// likeliest to be in a cache still.
func (p *Pool) takeIdle(size int) *Buffer {
	largest := size
	if !p.exact {
		largest = 2 * p.sizeClass(size)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, buffer := range slices.Backward(p.idle) {
		if size <= buffer.Size && buffer.Size <= largest {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.idleBytes -= buffer.Size
			return buffer
		}
	}
	return nil
}

// sizeClass rounds a size up, so that similar sizes can share buffers. It adds less than a page, or else at most a
// quarter, and at most maxStep.
func (p *Pool) sizeClass(size int) int {
	const pageBytes, maxStep = 4096, 16 << 20
	if p.exact {
		return max(size, 1)
	}
	nextPowerOfTwo := 1 << bits.Len(uint(size))
	return RoundUp(max(size, 1), min(max(nextPowerOfTwo/8, pageBytes), maxStep))
}

// Put takes back a buffer from Get.
func (p *Pool) Put(buffer *Buffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inUse--
	p.idle = append(p.idle, buffer)
	p.idleBytes += buffer.Size
	// Even very large buffers are kept a few at a time, so that a stream of them is not allocated over and over.
	p.trimTo(max(maxIdleBytes, 4*buffer.Size))
}

// Trim frees the idle buffers.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trimTo(0)
}

// trimTo frees the oldest idle buffers until at most the given bytes are idle. The caller holds p.mu.
func (p *Pool) trimTo(bytes int) {
	for p.idleBytes > bytes {
		p.idleBytes -= p.idle[0].Size
		p.idle[0].Free()
		p.idle = p.idle[1:]
	}
}

// InUse counts the buffers that Get has returned and Put has not taken back.
func (p *Pool) InUse() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inUse
}
