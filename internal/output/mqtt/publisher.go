// Package mqtt publishes lines to an MQTT broker, each at least once and in order, through outages of the broker.
package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	defaultBuffer = 64 << 20
	// stallTimeout is how long lines that must not be dropped wait for a broker that acknowledges nothing.
	stallTimeout = 30 * time.Second
	// stopTimeout is how long the last lines get after the job has been stopped.
	stopTimeout = 400 * time.Millisecond
)

// Config has the fields of sink.BrokerConfig, which documents them.
type Config struct {
	URL      string
	Buffer   int
	OnChange func(fault error, dropped int)
}

// Publisher queues lines, and sends them from a goroutine of its own. Only one goroutine at a time may call it.
type Publisher struct {
	config  Config
	address address
	// job is the caller's context. The connection outlives it, to send the remaining lines.
	job context.Context
	// stop ends the sending goroutine, which then closes stopped.
	stop    context.CancelFunc
	stopped chan struct{}
	// failed is the error that the caller has been given, after which every call fails.
	failed error

	mu sync.Mutex
	// changed is closed and replaced whenever a field below changes.
	changed chan struct{}
	// queue holds the messages that are not in flight, oldest first.
	queue []message
	// unsent and unsentBytes count the messages that are queued or in flight.
	unsent, unsentBytes int
	dropped             int
	// fault is the latest error of an outage, and nil while the broker is connected.
	fault error
	// refused is an error that reconnecting cannot mend.
	refused error
}

type message struct {
	topic   string
	payload []byte
}

func (m message) size() int { return len(m.topic) + len(m.payload) }

// Open starts connecting, and does not wait for the broker. [Publisher.Close] must follow.
func Open(ctx context.Context, config Config) (*Publisher, error) {
	address, err := parseAddress(config.URL)
	if err != nil {
		return nil, err
	}
	config.Buffer = cmp.Or(config.Buffer, defaultBuffer)
	connection, stop := context.WithCancel(context.WithoutCancel(ctx))
	p := &Publisher{
		config:  config,
		address: address,
		job:     ctx,
		stop:    stop,
		stopped: make(chan struct{}),
		changed: make(chan struct{}),
	}
	go func() {
		defer close(p.stopped)
		p.keepConnected(connection)
	}()
	return p, nil
}

// Publish queues a line for the topic PREFIX/SOURCE, and keeps the slice. When the buffer is full, a live line pushes
// out the oldest lines, and any other line waits for room.
func (p *Publisher) Publish(source string, line []byte, live bool) error {
	m := message{topic: p.address.prefix + "/" + safeTopic(source), payload: line}
	if err := p.awaitOrFail(func() bool { return live || p.hasRoomFor(m) }); err != nil {
		return err
	}
	p.update(func() {
		for !p.hasRoomFor(m) && len(p.queue) > 0 {
			p.dropOldest()
		}
		p.queue = append(p.queue, m)
		p.unsent++
		p.unsentBytes += m.size()
	})
	return nil
}

// Flush waits until the broker has acknowledged every line.
func (p *Publisher) Flush() error { return p.awaitOrFail(p.allSent) }

// Close sends the remaining lines. It fails if it cannot, unless an earlier call has already failed. After the context
// has ended, Close waits for only stopTimeout.
func (p *Publisher) Close() (err error) {
	if p.failed == nil {
		err = p.await(p.job, stallTimeout, p.allSent)
	}
	if p.job.Err() != nil {
		lastChance, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		err = p.await(lastChance, stopTimeout, p.allSent)
	}
	p.stop()
	<-p.stopped
	if err != nil {
		return p.wrapError(fmt.Errorf("%d lines were not sent: %w", p.unsent+p.dropped, err))
	}
	return nil
}

func (p *Publisher) wrapError(err error) error {
	return fmt.Errorf("publishing to %s: %w", p.address.host, err)
}

// update makes a change under the lock, and wakes every goroutine that waits for a change.
func (p *Publisher) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	close(p.changed)
	p.changed = make(chan struct{})
}

// await waits until ready, which runs under the lock, returns true. It fails if the number of unsent lines stands still
// for the timeout, if the context ends, or if the broker has refused the connection.
func (p *Publisher) await(ctx context.Context, timeout time.Duration, ready func() bool) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	lastUnsent := -1
	for {
		p.mu.Lock()
		isReady := ready()
		changed, unsent, fault, refused := p.changed, p.unsent, p.fault, p.refused
		p.mu.Unlock()

		if isReady || refused != nil {
			return refused
		}
		if unsent != lastUnsent {
			lastUnsent = unsent
			timer.Reset(timeout)
		}
		select {
		case <-changed:
		case <-timer.C:
			return cmp.Or(fault, errors.New("the broker takes nothing"))
		case <-ctx.Done():
			return cmp.Or(fault, context.Cause(ctx))
		}
	}
}

// awaitOrFail is await with the job's context. Its first failure is final, so that later lines do not wait again.
func (p *Publisher) awaitOrFail(ready func() bool) error {
	if p.failed != nil {
		return p.failed
	}
	if err := p.await(p.job, stallTimeout, ready); err != nil {
		p.failed = p.wrapError(err)
	}
	return p.failed
}

// allSent needs the lock.
func (p *Publisher) allSent() bool { return p.unsent == 0 }

// hasRoomFor needs the lock. An empty buffer takes a message of any size.
func (p *Publisher) hasRoomFor(m message) bool {
	return p.unsentBytes == 0 || p.unsentBytes+m.size() <= p.config.Buffer
}

// dropOldest needs the lock.
func (p *Publisher) dropOldest() {
	p.unsent--
	p.unsentBytes -= p.queue[0].size()
	p.dropped++
	p.queue[0] = message{} // lets the payload be collected
	p.queue = p.queue[1:]
}

// takeWindow removes up to maxInFlight messages from the queue. The channel closes at the next change of state.
func (p *Publisher) takeWindow() (window []message, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	window = slices.Clone(p.queue[:min(len(p.queue), maxInFlight)])
	p.queue = p.queue[len(window):]
	return window, p.changed
}

// finishWindow counts a window's first messages as sent, and puts the rest back at the front of the queue.
func (p *Publisher) finishWindow(window []message, acknowledged int) {
	p.update(func() {
		for _, m := range window[:acknowledged] {
			p.unsent--
			p.unsentBytes -= m.size()
		}
		if acknowledged < len(window) {
			p.queue = slices.Concat(window[acknowledged:], p.queue)
		}
	})
}
