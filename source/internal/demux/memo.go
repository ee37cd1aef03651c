package demux

import "sync"

// Memo holds a few things that decoders have found out about a stream, for later ones. It is safe for concurrent use.
type Memo struct {
	mu     sync.Mutex
	values map[string]any
}

// Get returns nil for a key that it does not hold.
func (m *Memo) Get(key string) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key]
}

// Put forgets everything else, if the memo is full.
func (m *Memo) Put(key string, value any) {
	const maxValues = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) == maxValues {
		m.values = map[string]any{}
	}
	m.values[key] = value
}
