package sink

import (
	"context"

	"github.com/vidinfer/vidinfer/internal/output/mqtt"
	"github.com/vidinfer/vidinfer/interop"
)

// BrokerConfig says where lines are published.
type BrokerConfig struct {
	// URL is mqtt://[USER:PASSWORD@]HOST[:PORT][/PREFIX], or the same with mqtts://. The prefix defaults to "vidinfer".
	URL string
	// Buffer is how many bytes may wait for the broker. The default is 64 MiB.
	Buffer int
	// OnChange, if set, is called with the first fault of each outage, and with nil when the outage ends. It also gets
	// the number of lines dropped so far.
	OnChange func(fault error, dropped int)
}

// Validate reports the first thing that is wrong with the config.
func (c BrokerConfig) Validate() error { return mqtt.CheckURL(c.URL) }

// Broker publishes JSON lines over MQTT to the topic PREFIX/SOURCE, each at least once and in order. Lines wait in a
// buffer while the broker is unreachable. When the buffer is full, a live input's line pushes out the oldest lines, and
// a file's line waits for room.
type Broker struct {
	publisher *mqtt.Publisher
}

// OpenBroker starts connecting, and does not wait for the broker. Close must follow.
func OpenBroker(ctx context.Context, config BrokerConfig) (*Broker, error) {
	publisher, err := mqtt.Open(ctx, mqtt.Config(config))
	if err != nil {
		return nil, err
	}
	return &Broker{publisher}, nil
}

// Close sends the remaining lines. It fails if it cannot, unless a write has already reported the failure. After the
// context has ended, Close waits for only a moment.
func (b *Broker) Close() error { return b.publisher.Close() }

// publish queues a frame's line. It does nothing for a nil broker.
func (b *Broker) publish(stamp interop.Stamp, line []byte) error {
	if b == nil {
		return nil
	}
	return b.publisher.Publish(stamp.Source, line, isLive(stamp))
}

// flush waits until the broker has acknowledged every line. It does nothing for a nil broker.
func (b *Broker) flush() error {
	if b == nil {
		return nil
	}
	return b.publisher.Flush()
}
