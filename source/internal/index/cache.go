package index

import (
	"container/list"
	"context"
	"sync"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Cache keeps the most recently used indexes, within a budget of memory. It is safe for concurrent use.
type Cache struct {
	budget int

	mu      sync.Mutex
	bytes   int
	entries map[string]*list.Element
	// byUse has the most recently used entry at its front.
	byUse list.List
}

// entry is one input's place in the cache. An entry without an index records only that an earlier reading skipped
// frames of the file.
type entry struct {
	identity string
	index    *Index
	bytes    int
}

// NewCache returns a cache with a budget in bytes.
func NewCache(budget int) *Cache { return &Cache{budget: budget, entries: map[string]*list.Element{}} }

// Get returns an input's index, or nil. It drops the index of a file that has changed. isKnown is true if the input has
// been passed to Put before, with or without an index.
func (c *Cache) Get(ctx context.Context, in *demux.Input) (x *Index, isKnown bool) {
	identity := in.Identity()
	c.mu.Lock()
	element := c.entries[identity]
	if element != nil {
		c.byUse.MoveToFront(element)
		x = element.Value.(entry).index
	}
	c.mu.Unlock()
	if x == nil {
		return nil, element != nil
	}
	// If the version cannot be had, opening the input will report why.
	if version, _ := in.Version(ctx); version != x.Stream.Version {
		c.Put(in, nil)
		return nil, true
	}
	return x, true
}

// Put stores an input's complete index, but only if a change to the input could be detected. With a nil index it only
// records the input.
func (c *Cache) Put(in *demux.Input, x *Index) {
	const entryBytes = 200
	e := entry{identity: in.Identity(), index: x}
	if e.identity == "" || x != nil && (x.Stream.Version == "" || !x.Stream.IsOneFile) {
		return
	}
	e.bytes = entryBytes + len(e.identity)
	if x != nil {
		e.bytes += x.bytes()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[e.identity]; old != nil {
		c.remove(old)
	}
	if e.bytes > c.budget {
		return
	}
	c.entries[e.identity] = c.byUse.PushFront(e)
	c.bytes += e.bytes
	for c.bytes > c.budget {
		c.remove(c.byUse.Back())
	}
}

func (c *Cache) remove(element *list.Element) {
	e := c.byUse.Remove(element).(entry)
	delete(c.entries, e.identity)
	c.bytes -= e.bytes
}
