package compute

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeDriver is a GPU that runs each command as late as it may: only when the host, or another queue, waits for a later
// event. A missing dependency therefore gives wrong bytes every time. Misuse of memory or events fails the test.
type fakeDriver struct {
	t *testing.T
	// build, if set, stands for the compiler.
	build func(*Program) error
	// busy, if not nil, blocks every wait of the host's until it is closed.
	busy chan struct{}

	mu sync.Mutex
	// failures holds the error that each named call returns.
	failures map[string]error
	// capacity, if not 0, bounds the bytes that can be allocated.
	capacity    int
	allocations map[*Buffer][]byte
	nextAddress uintptr
	events      int
	queues      int
	closed      bool
}

// newFake returns a device that must have given back everything by the end of the test.
func newFake(t *testing.T) (*Device, *fakeDriver) {
	f := &fakeDriver{t: t, failures: map[string]error{}, allocations: map[*Buffer][]byte{}, nextAddress: 4096}
	device, err := NewDevice(f, Traits{Kind: CUDA, Name: "fake", Context: 1})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Zero(t, device.BuffersInUse(), "buffers in use")
		device.Close()
		assert.True(t, f.closed, "something still holds the device")
		assert.Empty(t, f.allocations, "allocations")
		assert.Zero(t, f.events, "events")
		assert.Zero(t, f.queues, "queues")
	})
	return device, f
}

func (f *fakeDriver) allocate(size int, isPinned bool) (*Buffer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	total := size
	for buffer := range f.allocations {
		total += buffer.Size
	}
	if f.capacity > 0 && total > f.capacity {
		return nil, errFull
	}
	buffer := &Buffer{Handle: f.nextAddress, Size: size}
	f.nextAddress += uintptr(RoundUp(size, 256))
	f.allocations[buffer] = make([]byte, size)
	if isPinned {
		buffer.Host = f.allocations[buffer]
	}
	buffer.Free = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		assert.NotNil(f.t, f.allocations[buffer], "a buffer was freed twice")
		delete(f.allocations, buffer)
	}
	return buffer, nil
}

// bytesAt returns allocated memory. The caller holds f.mu, or is the only goroutine.
func (f *fakeDriver) bytesAt(address uintptr, size int) []byte {
	for buffer, bytes := range f.allocations {
		if address >= buffer.Handle && address+uintptr(size) <= buffer.Handle+uintptr(buffer.Size) {
			return bytes[address-buffer.Handle:][:size]
		}
	}
	f.t.Errorf("%d bytes at %#x are not allocated", size, address)
	return make([]byte, size)
}

func (f *fakeDriver) Alloc(size int) (*Buffer, error)       { return f.allocate(size, false) }
func (f *fakeDriver) AllocPinned(size int) (*Buffer, error) { return f.allocate(size, true) }

func (f *fakeDriver) NewQueue() (Queue, error) {
	if err := f.failures["NewQueue"]; err != nil && f.queues > 0 {
		return nil, err
	}
	f.queues++
	return &fakeQueue{driver: f}, nil
}

func (f *fakeDriver) Build(program *Program) (Module, error) {
	if f.build != nil {
		if err := f.build(program); err != nil {
			return nil, err
		}
	}
	return program, nil
}

func (f *fakeDriver) Close() {
	assert.False(f.t, f.closed, "the driver was closed twice")
	f.closed = true
}

type fakeQueue struct {
	driver   *fakeDriver
	commands []func()
	// ran counts the commands that have run.
	ran int
}

func (q *fakeQueue) add(call string, command func()) error {
	q.driver.mu.Lock()
	defer q.driver.mu.Unlock()
	if err := q.driver.failures[call]; err != nil {
		return err
	}
	q.commands = append(q.commands, command)
	return nil
}

// runTo runs the queue's first count commands. The caller holds the driver's lock.
func (q *fakeQueue) runTo(count int) {
	for q.ran < count {
		q.ran++
		q.commands[q.ran-1]()
	}
}

func (q *fakeQueue) After(event Event) error {
	e := event.(*fakeEvent)
	assert.False(q.driver.t, e.freed, "a queue was given a freed event")
	return q.add("After", func() { e.queue.runTo(e.count) })
}

func (q *fakeQueue) Upload(device, pinned *Buffer, size int) error {
	return q.add("Upload", func() { copy(q.driver.bytesAt(device.Handle, size), pinned.Host) })
}

func (q *fakeQueue) Download(pinned, device *Buffer, size int) error {
	return q.add("Download", func() { copy(pinned.Host, q.driver.bytesAt(device.Handle, size)) })
}

func (q *fakeQueue) Clear(device *Buffer, size int) error {
	return q.add("Clear", func() { clear(q.driver.bytesAt(device.Handle, size)) })
}

// Launch runs the only kernel, which adds 1 to each of the first grid.Threads bytes of its argument.
func (q *fakeQueue) Launch(_ Module, _ string, grid Grid, args []any) error {
	return q.add("Launch", func() {
		bytes := q.driver.bytesAt(args[0].(*Buffer).Handle, grid.Threads)
		for i := range bytes {
			bytes[i]++
		}
	})
}

func (q *fakeQueue) Mark() (Event, error) {
	q.driver.mu.Lock()
	defer q.driver.mu.Unlock()
	if err := q.driver.failures["Mark"]; err != nil {
		return nil, err
	}
	q.driver.events++
	return &fakeEvent{queue: q, count: len(q.commands)}, nil
}

func (q *fakeQueue) Close() { q.driver.queues-- }

// fakeEvent completes after the first count commands of its queue.
type fakeEvent struct {
	queue *fakeQueue
	count int
	freed bool
}

func (e *fakeEvent) Wait() error {
	f := e.queue.driver
	if f.busy != nil {
		<-f.busy
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.False(f.t, e.freed, "the host waited for a freed event")
	e.queue.runTo(e.count)
	return f.failures["Wait"]
}

func (e *fakeEvent) Done() bool {
	e.queue.driver.mu.Lock()
	defer e.queue.driver.mu.Unlock()
	return e.queue.ran >= e.count
}

func (e *fakeEvent) Handle() uintptr { return 0 }

func (e *fakeEvent) Free() {
	f := e.queue.driver
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.False(f.t, e.freed, "an event was freed twice")
	e.freed = true
	f.events--
}
