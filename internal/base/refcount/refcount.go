// Package refcount counts the owners of a value.
package refcount

import "sync/atomic"

// Count is a reference count that is safe for concurrent use. The zero value has one owner.
type Count struct {
	// others is the number of owners less one. It is negative after the last release.
	others atomic.Int64
}

// Retain adds an owner and reports true. After the last release it does nothing, and reports false.
func (c *Count) Retain() bool {
	for {
		n := c.others.Load()
		if n < 0 {
			return false
		}
		if c.others.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// Release removes an owner, and reports whether that owner was the last. Any further release reports false.
func (c *Count) Release() bool { return c.others.Add(-1) == -1 }

// Live reports whether an owner remains.
func (c *Count) Live() bool { return c.others.Load() >= 0 }
