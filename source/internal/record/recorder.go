package record

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

const (
	// ringWriters is how many clips are written from rings at once. Files have one more writer, so that their backlog
	// cannot hold up the clips whose packets will not last.
	ringWriters = 2
	// maxFromRings and maxFromFiles bound the requests that wait. A request holds no packets.
	maxFromRings, maxFromFiles = 4096, 65536
)

var (
	errNoPackets = errors.New("the input has no packets to cut it from, or has ended")
	errQueueFull = errors.New("too many clips are waiting to be written")
	errClosed    = errors.New("the recorder is closed")
)

// Config is that of source.Recorder, with its defaults filled in.
type Config struct {
	// Keep is how long a ring keeps its packets.
	Keep                   time.Duration
	InputBytes, TotalBytes int
	OnSaved                func(Result)
	OnFault                func(error)
}

// Result is a source.Recording.
type Result struct {
	Stamp interop.Stamp
	Paths []string
	Short bool
	Err   error
}

// request is a clip that has been asked for. It has either a ring or a file.
type request struct {
	Stamp interop.Stamp
	wish
	path string
	ring *Ring
	file *File
	// isQueued is set once the request has gone to the writers.
	isQueued bool
	// isOverdue is set by timer, once a live input should have sent the clip's last packet.
	isOverdue bool
	timer     *time.Timer
}

// wish is the same for requests that would write the same file.
type wish struct {
	input             int
	at, before, after time.Duration
	stem              string
}

func (w wish) spanAt(event time.Duration) span { return span{event - w.before, event, event + w.after} }

// queue holds the requests that are ready for a writer.
type queue struct {
	ready   []*request
	changed sync.Cond
	// open counts the requests that are not done, whether or not they are ready.
	open, limit int
}

func (u *queue) push(q *request) {
	u.ready = append(u.ready, q)
	u.changed.Signal()
}

// origin is where an input's clips come from: a ring or a file.
type origin struct {
	ring *Ring
	file *File
}

// Recorder takes requests for clips, and writes them on goroutines of its own.
type Recorder struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	// mu is never held during input, output or a callback.
	mu      sync.Mutex
	origins map[int]origin
	// rings holds every ring that may have packets, and bytes is their total size.
	rings                map[*Ring]bool
	bytes                int
	wishes               map[wish]*request
	ringQueue, fileQueue queue
	isClosed             bool
	// lost counts the clips that were not written, and firstFailure says why the first was not.
	lost         int
	firstFailure error
	// isRefusing is set from a refusal until a clip is written, so that refusals start no goroutine each.
	isRefusing bool

	// telling makes the callbacks run one at a time, and guards isFailing.
	telling   sync.Mutex
	isFailing bool
}

// New starts a recorder. Close must follow.
func New(config Config) *Recorder {
	r := &Recorder{config: config, origins: map[int]origin{}, rings: map[*Ring]bool{}, wishes: map[wish]*request{}}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.ringQueue.changed.L, r.ringQueue.limit = &r.mu, maxFromRings
	r.fileQueue.changed.L, r.fileQueue.limit = &r.mu, maxFromFiles
	for range ringWriters {
		r.running.Go(func() { r.serve(&r.ringQueue) })
	}
	r.running.Go(func() { r.serve(&r.fileQueue) })
	return r
}

func (r *Recorder) lock() (unlock func()) {
	r.mu.Lock()
	return r.mu.Unlock
}

// AddRing returns a new ring for an input's packets.
func (r *Recorder) AddRing(input int, isLive bool) *Ring {
	defer r.lock()()
	ring := &Ring{recorder: r, isLive: isLive, isPaused: true}
	r.endInput(input)
	r.origins[input] = origin{ring: ring}
	r.rings[ring] = true
	if r.isClosed {
		r.endInput(input)
	}
	return ring
}

// AddFile makes an input's clips come from a file.
func (r *Recorder) AddFile(input int, file *File) {
	defer r.lock()()
	r.endInput(input)
	r.origins[input] = origin{file: file}
}

// EndInput says that no more clips of an input will be asked for.
func (r *Recorder) EndInput(input int) {
	defer r.lock()()
	r.endInput(input)
}

func (r *Recorder) endInput(input int) {
	if ring := r.origins[input].ring; ring != nil {
		ring.release()
	}
	delete(r.origins, input)
}

// fitRings keeps the rings within the total bound, at the cost of the largest.
func (r *Recorder) fitRings() {
	for r.bytes > r.config.TotalBytes {
		var largest *Ring
		for ring := range r.rings {
			if largest == nil || ring.bytes > largest.bytes {
				largest = ring
			}
		}
		largest.evict()
	}
}

// Save asks for a clip, and returns the path that it will have, or "".
func (r *Recorder) Save(stamp interop.Stamp, before, after time.Duration, stem string) string {
	defer r.lock()()
	w := wish{input: stamp.Input, at: stamp.Time, before: before, after: after, stem: stem}
	if same := r.wishes[w]; same != nil {
		return same.path
	}
	from := r.origins[stamp.Input]
	q := &request{Stamp: stamp, wish: w, ring: from.ring, file: from.file}
	switch u := r.queueOf(q); {
	case r.isClosed:
		r.refuse(q, errClosed)
	case from == origin{}:
		r.refuse(q, errNoPackets)
	case u.open == u.limit:
		r.refuse(q, errQueueFull)
	default:
		r.accept(q)
	}
	return q.path
}

func (r *Recorder) queueOf(q *request) *queue {
	if q.ring != nil {
		return &r.ringQueue
	}
	return &r.fileQueue
}

func (r *Recorder) accept(q *request) {
	r.wishes[q.wish] = q
	r.queueOf(q).open++
	if q.file != nil {
		q.path = q.stem + containerFor(q.file.Stream.Codec).extension
		r.fileQueue.push(q)
		return
	}
	q.path = q.stem + containerFor(q.ring.codecAt(q.at)).extension
	q.ring.requests = append(q.ring.requests, q)
	q.ring.queueDueRequests()
	if q.ring.isLive { // a camera that is down sends no packet that would end the wait
		q.timer = time.AfterFunc(q.after, func() {
			defer r.lock()()
			q.isOverdue = true
			q.ring.queueDueRequests()
		})
	}
}

func (r *Recorder) refuse(q *request, cause error) {
	err := r.noteLoss(q, cause)
	if !r.isRefusing && !r.isClosed {
		r.isRefusing = true
		r.running.Go(func() {
			r.telling.Lock()
			defer r.telling.Unlock()
			r.tellState(err)
		})
	}
}

// noteLoss counts a clip that is not written, and returns the cause with the clip's name.
func (r *Recorder) noteLoss(q *request, cause error) error {
	err := fmt.Errorf("the clip %s of %s: %w", q.stem, q.Stamp.Source, cause)
	r.lost++
	if r.firstFailure == nil {
		r.firstFailure = err
	}
	return err
}

// tellState tells of a change between failing and working. The caller holds telling.
func (r *Recorder) tellState(err error) {
	if r.isFailing != (err != nil) {
		r.isFailing = err != nil
		r.config.OnFault(err)
	}
}

// serve writes a queue's clips until the recorder is closed and the queue is empty.
func (r *Recorder) serve(u *queue) {
	for q := r.next(u); q != nil; q = r.next(u) {
		result := r.write(q)
		r.finish(q, &result)
		r.tell(result)
	}
}

func (r *Recorder) next(u *queue) *request {
	defer r.lock()()
	for len(u.ready) == 0 && !r.isClosed {
		u.changed.Wait()
	}
	if len(u.ready) == 0 || r.ctx.Err() != nil {
		return nil
	}
	q := u.ready[0]
	u.ready[0] = nil
	u.ready = u.ready[1:]
	return q
}

func (r *Recorder) write(q *request) Result {
	result := Result{Stamp: q.Stamp}
	if q.file != nil {
		result.Paths, result.Err = q.file.write(r.ctx, q.spanAt(q.at), q.stem)
		return result
	}
	r.mu.Lock()
	c, isShort, err := q.ring.cut(q)
	r.mu.Unlock()
	result.Short, result.Err = isShort, err
	if err == nil {
		result.Paths, result.Err = c.write(r.ctx, q.stem)
	}
	return result
}

func (r *Recorder) finish(q *request, result *Result) {
	defer r.lock()()
	if q.timer != nil {
		q.timer.Stop()
	}
	delete(r.wishes, q.wish)
	r.queueOf(q).open--
	if result.Err != nil {
		result.Err = r.noteLoss(q, result.Err)
	} else {
		r.isRefusing = false
	}
}

func (r *Recorder) tell(result Result) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if r.ctx.Err() == nil { // otherwise Close has given up, and may have returned
		r.tellState(result.Err)
		r.config.OnSaved(result)
	}
}

// Close writes the clips that wait, until the context ends. Its error counts all the clips that were lost.
func (r *Recorder) Close(ctx context.Context) error {
	r.mu.Lock()
	r.isClosed = true
	for input := range r.origins {
		r.endInput(input)
	}
	r.ringQueue.changed.Broadcast()
	r.fileQueue.changed.Broadcast()
	r.mu.Unlock()

	done := make(chan struct{})
	go func() {
		r.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		r.cancel(context.Cause(ctx))
		// The writers get a moment to remove their partial files. A disk that hangs is not waited for.
		select {
		case <-done:
		case <-time.After(500 * time.Millisecond):
		}
	}
	r.cancel(errClosed)
	return r.losses()
}

func (r *Recorder) losses() error {
	defer r.lock()()
	lost, cause := r.lost+len(r.wishes), r.firstFailure
	if cause == nil {
		cause = context.Cause(r.ctx)
	}
	switch lost {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("a clip was not written: %w", cause)
	}
	return fmt.Errorf("%d clips were not written, first %w", lost, cause)
}
