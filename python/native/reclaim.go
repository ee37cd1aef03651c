package main

import (
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// maxReclaiming keeps a loop that only queues work from running ahead of its GPU without bound.
const maxReclaiming = 32

var reclaimer reclaiming

// reclaiming gives tensors back to their pools once their consumers' queued work is done. One wait serves all that came
// before it.
type reclaiming struct {
	mu      sync.Mutex
	waiting []*tensor
	// count also has those that are being waited for.
	count int
}

func (r *reclaiming) add(t *tensor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting, r.count = append(r.waiting, t), r.count+1; r.count == 1 {
		go r.run()
	}
}

func (r *reclaiming) isBehind() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count > maxReclaiming
}

func (r *reclaiming) run() {
	for tensors := r.exchange(0); len(tensors) > 0; tensors = r.exchange(len(tensors)) {
		type wait struct {
			device     *interop.Device
			allStreams bool
		}
		failures := map[wait]error{}
		for _, t := range tensors {
			w := wait{t.inner.Device(), t.onOtherStreams.Load()}
			if _, waited := failures[w]; !waited {
				failures[w] = await(w.device, w.allStreams)
			}
			if failures[w] == nil { // otherwise nobody can say when the memory is safe to reuse
				t.inner.Release()
			}
		}
	}
}

func (r *reclaiming) exchange(done int) (tensors []*tensor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tensors, r.waiting, r.count = r.waiting, nil, r.count-done
	return tensors
}

// await has to wait for every stream or the default one, since any other may have been destroyed with its work still queued.
func await(device *interop.Device, allStreams bool) (err error) {
	context := (*compute.Device)(device).Driver().(*cu.Context)
	wait := context.AwaitDefaultStream
	if allStreams {
		wait = context.AwaitAll
	}
	// Waiting is refused while a graph is being captured, which it spoils too.
	for range 20 {
		if err = wait(); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
