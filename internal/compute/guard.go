package compute

import "sync"

// Guard acquires objects from the API that shares them, such as VA-API, before kernels use them, and gives them back
// afterwards. Several works may interleave on the kernel queue, so only the first user acquires the objects, and only
// the last user releases them.
type Guard struct {
	Acquire, Release func(Queue) error

	mu    sync.Mutex
	users int
}

// Use keeps the objects acquired for the rest of the work's commands.
func (g *Guard) Use(w *Work) {
	w.Do(func(q Queue) error {
		if err := g.enter(q); err != nil {
			return err
		}
		w.Finally(func() error { return g.leave(q) })
		return nil
	})
}

func (g *Guard) enter(q Queue) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.users == 0 {
		if err := g.Acquire(q); err != nil {
			return err
		}
	}
	g.users++
	return nil
}

func (g *Guard) leave(q Queue) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.users--
	if g.users > 0 {
		return nil
	}
	return g.Release(q)
}
