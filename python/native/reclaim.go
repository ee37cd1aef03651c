package main

import (
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// maxReclaiming bounds the tensors that wait for the GPU. Beyond it, Python gets no more events. A loop that only
// queues work would otherwise run ahead of the GPU, and fill its memory.
const maxReclaiming = 32

var reclaimer reclaiming

// reclaiming returns tensors to their pools once the work that their consumers queued is done. One wait for a device
// covers all the tensors that were added before the wait began.
type reclaiming struct {
	mu      sync.Mutex
	waiting []*tensor
	// count includes the tensors that run has taken and not yet finished with. run is active while count is above 0.
	count int
}

func (r *reclaiming) add(t *tensor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, t)
	r.count++
	if r.count == 1 {
		go r.run()
	}
}

func (r *reclaiming) isBehind() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count > maxReclaiming
}

func (r *reclaiming) run() {
	tensors := r.exchange(0)
	for len(tensors) > 0 {
		reclaim(tensors)
		tensors = r.exchange(len(tensors))
	}
}

func reclaim(tensors []*tensor) {
	type wait struct {
		device     *interop.Device
		allStreams bool
	}
	outcomes := map[wait]error{}
	for _, t := range tensors {
		w := wait{t.inner.Device(), t.onOtherStreams.Load()}
		if _, waited := outcomes[w]; !waited {
			outcomes[w] = await(w.device, w.allStreams)
		}
		// After a failed wait the memory may still be in use, so it is leaked.
		if outcomes[w] == nil {
			t.inner.Release()
		}
	}
}

// exchange counts off the tensors that are done, and takes the tensors that are waiting.
func (r *reclaiming) exchange(done int) []*tensor {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count -= done
	tensors := r.waiting
	r.waiting = nil
	return tensors
}

// await waits for the default stream, or for every stream. It cannot wait for the consumer's own stream, which may have
// been destroyed with its work still queued.
func await(device *interop.Device, allStreams bool) (err error) {
	context := contextOf(device)
	wait := context.AwaitDefaultStream
	if allStreams {
		wait = context.AwaitAll
	}
	// CUDA refuses the wait while a graph is being captured, so the wait is retried. The capture is spoilt by then.
	for range 20 {
		if err = wait(); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}
