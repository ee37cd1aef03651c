package share

import (
	"errors"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// maxIdle is above the size of a decoder's or a camera's pool.
const maxIdle = 64

// Cache keeps what was made for each of a producer's buffers, since producers cycle through a few. It is safe for
// concurrent use. Each entry holds the device.
type Cache[K comparable, V interface{ Free() }] struct {
	Device *interop.Device

	mu      sync.Mutex
	entries []*entry[K, V] // least recently used first
	closed  bool
}

type entry[K comparable, V interface{ Free() }] struct {
	key   K
	value V
	users int
}

// Get returns a key's value, which it makes if need be, and keeps it at least until done is called.
func (c *Cache[K, V]) Get(key K, create func() (V, error)) (value V, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return value, nil, errors.New("the importer is closed")
	}
	e := &entry[K, V]{key: key}
	if at := slices.IndexFunc(c.entries, func(e *entry[K, V]) bool { return e.key == key }); at >= 0 {
		e = c.entries[at]
		c.entries = slices.Delete(c.entries, at, at+1)
	} else {
		if err := (*compute.Device)(c.Device).Hold(); err != nil {
			return value, nil, err
		}
		if e.value, err = create(); err != nil {
			(*compute.Device)(c.Device).Drop()
			return value, nil, err
		}
	}
	c.entries, e.users = append(c.entries, e), e.users+1
	return e.value, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.users--
		c.trim()
	}, nil
}

func (c *Cache[K, V]) trim() {
	excess := len(c.entries) - maxIdle
	c.entries = slices.DeleteFunc(c.entries, func(e *entry[K, V]) bool {
		if e.users > 0 || !c.closed && excess <= 0 {
			return false
		}
		excess--
		e.value.Free()
		(*compute.Device)(c.Device).Drop()
		return true
	})
}

// Close frees each value once it is no longer used. It may be repeated.
func (c *Cache[K, V]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.trim()
}
