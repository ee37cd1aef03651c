package share

import (
	"errors"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// maxEntries is the size above which a cache frees idle entries. A decoder's or a camera's pool has fewer buffers.
const maxEntries = 64

// Cache keeps the import of each of a producer's buffers, because producers cycle through a small pool and importing is
// slow. Each entry holds the device. A cache is safe for concurrent use.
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

// Get returns a key's value, and calls create if the cache lacks it. The value stays valid until done is called.
func (c *Cache[K, V]) Get(key K, create func() (V, error)) (value V, done func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return value, nil, errors.New("the importer is closed")
	}
	e, err := c.takeOrCreate(key, create)
	if err != nil {
		return value, nil, err
	}
	e.users++
	c.entries = append(c.entries, e)
	return e.value, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		e.users--
		c.trim()
	}, nil
}

// takeOrCreate returns the key's entry, which is then not in the list. The caller holds c.mu.
func (c *Cache[K, V]) takeOrCreate(key K, create func() (V, error)) (*entry[K, V], error) {
	for i, e := range c.entries {
		if e.key == key {
			c.entries = slices.Delete(c.entries, i, i+1)
			return e, nil
		}
	}
	device := (*compute.Device)(c.Device)
	if err := device.Hold(); err != nil {
		return nil, err
	}
	value, err := create()
	if err != nil {
		device.Drop()
		return nil, err
	}
	return &entry[K, V]{key: key, value: value}, nil
}

// trim frees idle entries, oldest first, until the cache is small enough. A closed cache keeps no idle entry. The
// caller holds c.mu.
func (c *Cache[K, V]) trim() {
	excess := len(c.entries) - maxEntries
	if c.closed {
		excess = len(c.entries)
	}
	c.entries = slices.DeleteFunc(c.entries, func(e *entry[K, V]) bool {
		if e.users > 0 || excess <= 0 {
			return false
		}
		excess--
		e.value.Free()
		(*compute.Device)(c.Device).Drop()
		return true
	})
}

// Close frees each value as soon as it is no longer used. Close may be repeated.
func (c *Cache[K, V]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.trim()
}
