package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

const (
	defaultBrokerBuffer = 64 << 20
	// brokerPatience is how long lines that must not be dropped wait for a broker that takes none.
	brokerPatience = 30 * time.Second
	// partingPatience is how long the last lines get, once the job has been stopped.
	partingPatience = 400 * time.Millisecond
)

// BrokerConfig says where lines are published.
type BrokerConfig struct {
	// URL is mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX], or mqtts://. The prefix defaults to "vidinfer".
	URL string
	// Buffer is the bytes that may wait for the broker. The default is 64 MiB.
	Buffer int
	// OnChange, if set, hears of the first fault of each outage, and nil at its end, with the lines dropped so far.
	OnChange func(fault error, dropped int)
}

// Validate reports the first thing that is wrong with the config.
func (c BrokerConfig) Validate() error {
	_, err := parseBroker(c.URL)
	return err
}

// Broker publishes JSON lines over MQTT, each at least once and in order, to PREFIX/SOURCE. They wait in a buffer while
// the broker is away. When that is full, a live input's line pushes out the oldest, and a file's waits for room.
type Broker struct {
	config  BrokerConfig
	address brokerAddress
	// job is the caller's context. The connection outlives it, to send what is left.
	job   context.Context
	stop  context.CancelFunc
	ended chan struct{}
	// failed is set once the caller has been told that the broker is no use.
	failed error

	mu sync.Mutex
	// changed is closed and replaced at each change of the fields below.
	changed chan struct{}
	waiting []message
	// bytes also counts the lines that are on their way, and so does unsent.
	bytes, unsent, dropped int
	// fault is nil unless the broker is away, and refused is for good.
	fault, refused error
}

type message struct {
	topic   string
	payload []byte
}

func (m message) size() int { return len(m.topic) + len(m.payload) }

// OpenBroker does not wait for the broker. Close must follow.
func OpenBroker(ctx context.Context, config BrokerConfig) (b *Broker, err error) {
	config.Buffer = cmp.Or(config.Buffer, defaultBrokerBuffer)
	b = &Broker{config: config, job: ctx, ended: make(chan struct{}), changed: make(chan struct{})}
	if b.address, err = parseBroker(config.URL); err != nil {
		return nil, err
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(b.ended)
		b.keepConnected(ctx)
	}()
	return b, nil
}

func (b *Broker) change(do func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	do()
	close(b.changed)
	b.changed = make(chan struct{})
}

// await fails if nothing is sent for so long, or the context ends.
func (b *Broker) await(ctx context.Context, patience time.Duration, ready func() bool) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for unsent := -1; ; {
		b.mu.Lock()
		done, changed, fault, refused := ready(), b.changed, b.fault, b.refused
		if b.unsent != unsent {
			unsent = b.unsent
			timer.Reset(patience)
		}
		if b.mu.Unlock(); done || refused != nil {
			return refused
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

// topicLevel replaces what a topic cannot hold.
func topicLevel(name string) string {
	const longest = 4096
	return strings.Map(func(r rune) rune {
		if r == '+' || r == '#' || unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			return '_'
		}
		return r
	}, name[:min(len(name), longest)])
}

// send does nothing for a nil broker.
func (b *Broker) send(fields jsonline.FrameFields, line any) error {
	if b == nil {
		return nil
	}
	var text bytes.Buffer
	if err := jsonline.NewEncoder(&text).Encode(line); err != nil {
		return err
	}
	m := message{b.address.prefix + "/" + topicLevel(fields.Source), bytes.Clone(bytes.TrimSpace(text.Bytes()))}
	full := func() bool { return b.bytes > 0 && b.bytes+m.size() > b.config.Buffer }
	if err := b.waitFor(func() bool { return fields.IsLive() || !full() }); err != nil {
		return err
	}
	b.change(func() {
		for ; full() && len(b.waiting) > 0; b.waiting = b.waiting[1:] {
			b.bytes, b.unsent, b.dropped, b.waiting[0] = b.bytes-b.waiting[0].size(), b.unsent-1, b.dropped+1, message{}
		}
		b.waiting, b.bytes, b.unsent = append(b.waiting, m), b.bytes+m.size(), b.unsent+1
	})
	return nil
}

// flush waits until the broker, if there is one, has taken every line.
func (b *Broker) flush() error {
	if b == nil {
		return nil
	}
	return b.waitFor(b.allSent)
}

func (b *Broker) allSent() bool { return b.unsent == 0 }

func (b *Broker) waitFor(ready func() bool) error {
	if b.failed == nil {
		if err := b.await(b.job, brokerPatience, ready); err != nil {
			b.failed = b.failure(err)
		}
	}
	return b.failed
}

func (b *Broker) failure(err error) error {
	return fmt.Errorf("publishing to %s: %w", b.address.host, err)
}

// Close sends what is left, and fails if it cannot, unless a write has said so. Once the context has ended, it waits
// only a moment.
func (b *Broker) Close() (err error) {
	if b.failed == nil {
		err = b.await(b.job, brokerPatience, b.allSent)
	}
	if b.job.Err() != nil {
		parting, cancel := context.WithTimeout(context.Background(), partingPatience)
		defer cancel()
		err = b.await(parting, partingPatience, b.allSent)
	}
	b.stop()
	if <-b.ended; err != nil {
		return b.failure(fmt.Errorf("%d lines were not sent: %w", b.unsent+b.dropped, err))
	}
	return nil
}
