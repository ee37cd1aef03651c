package demux

import "sync"

// Memo is a small cache of what decoders have found out about a stream, for later decoders of the same stream. It is
// safe for concurrent use.
type Memo struct {
	mu     sync.Mutex
	values map[string]any
}

// Get returns the value of a key, or nil.
func (m *Memo) Get(key string) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

// Put stores a value. If the memo is full, Put empties it first.
func (m *Memo) Put(key string, value any) {
	const maxValues = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) == maxValues {
		m.values = map[string]any{}
	}
	m.values[key] = value
}
