package schedule

import (
	"context"
	"slices"
	"sync"
)

// stillOrder keeps still pictures in the order of the inputs, while several are decoded at once. Each has a single row,
// so nothing else would order them.
type stillOrder struct {
	mu sync.Mutex
	// pending holds, in order, the inputs that are being opened and the stills that have yet to be passed on.
	pending []*stillTurn
}

// stillTurn is an input's place in the order. A nil turn does nothing.
type stillTurn struct {
	order *stillOrder
	// first is closed once no earlier input is pending.
	first chan struct{}
}

// join must be called in the order of the inputs.
func (o *stillOrder) join() *stillTurn {
	o.mu.Lock()
	defer o.mu.Unlock()
	t := &stillTurn{order: o, first: make(chan struct{})}
	o.pending = append(o.pending, t)
	if len(o.pending) == 1 {
		close(t.first)
	}
	return t
}

func (t *stillTurn) wait(ctx context.Context) {
	if t != nil {
		select {
		case <-t.first:
		case <-ctx.Done():
		}
	}
}

// leave lets the next input go on. It may be repeated.
func (t *stillTurn) leave() {
	if t == nil {
		return
	}
	o := t.order
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.Index(o.pending, t)
	if at < 0 {
		return
	}
	o.pending = slices.Delete(o.pending, at, at+1)
	if at == 0 && len(o.pending) > 0 {
		close(o.pending[0].first)
	}
}
