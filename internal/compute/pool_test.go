package compute

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// countingPool has buffers without memory. It returns the sum of the sizes that are allocated too.
func countingPool(t *testing.T) (pool *Pool, get func(size int) *Buffer, allocated *int) {
	allocated = new(int)
	pool = NewPool(func(size int) (*Buffer, error) {
		*allocated += size
		return &Buffer{Size: size, Free: func() { *allocated -= size }}, nil
	})
	get = func(size int) *Buffer {
		buffer, err := pool.Get(size)
		require.NoError(t, err)
		return buffer
	}
	return pool, get, allocated
}

func TestAPoolReusesTheLatestBufferOfASimilarSize(t *testing.T) {
	pool, get, _ := countingPool(t)
	older, newer := get(100_000), get(100_000)
	pool.Put(older)
	pool.Put(newer)
	assert.Greater(t, get(200_000).Size, newer.Size)
	assert.Less(t, get(10_000).Size, newer.Size)
	assert.Same(t, newer, get(101_000))
	assert.Same(t, older, get(70_000))
	assert.Equal(t, 4, pool.InUse())
}

func TestSizeClassesWasteAQuarterAtMost(t *testing.T) {
	pool, _, _ := countingPool(t)
	for size := 1; size < 1<<34; size += size/7 + 1 {
		assert.GreaterOrEqual(t, pool.sizeClass(size), size)
		assert.LessOrEqual(t, pool.sizeClass(size), size+max(size/4, 4095))
	}
}

func TestAnExactPoolLeavesNoSlack(t *testing.T) {
	pool, get, _ := countingPool(t)
	pool.exact = true
	first := get(100)
	pool.Put(first)
	assert.Equal(t, 99, get(99).Size)
	assert.Same(t, first, get(100))
}

func TestAPoolBoundsItsIdleMemory(t *testing.T) {
	for size, wantIdle := range map[int]int{maxIdleBytes / 8: maxIdleBytes, maxIdleBytes: 4 * maxIdleBytes} {
		pool, get, allocated := countingPool(t)
		var buffers []*Buffer
		for range 20 {
			buffers = append(buffers, get(size))
		}
		for _, buffer := range buffers {
			pool.Put(buffer)
		}
		assert.Equal(t, wantIdle, *allocated)
		pool.Trim()
		assert.Zero(t, *allocated)
	}
}
