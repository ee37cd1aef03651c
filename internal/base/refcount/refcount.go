// Package refcount counts the owners of a value.
package refcount

import "sync/atomic"

// Count starts with one owner.
type Count struct{ others atomic.Int64 }

// Retain adds an owner, and reports false if the last one has already gone.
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

// Release removes an owner, and reports true exactly once: when that was the last.
func (c *Count) Release() bool { return c.others.Add(-1) == -1 }

// Live reports whether an owner remains.
func (c *Count) Live() bool { return c.others.Load() >= 0 }
