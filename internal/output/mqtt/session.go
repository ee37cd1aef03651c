package mqtt

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// maxInFlight bounds the unacknowledged lines, and so the lines that a lost connection can cause to be sent twice.
	maxInFlight    = 256
	networkTimeout = 5 * time.Second
	qosAtLeastOnce = 1
	// protocol311 is the protocol level of MQTT 3.1.1.
	protocol311 = 4
)

// keepConnected runs one session after another, until the context ends or the broker refuses the first connection.
func (p *Publisher) keepConnected(ctx context.Context) {
	pauses := backoff.ExponentialBackOff{
		InitialInterval:     200 * time.Millisecond,
		MaxInterval:         2 * time.Second,
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
	pauses.Reset()
	hasConnected := false
	for {
		err := p.runSession(ctx, func() {
			hasConnected = true
			pauses.Reset()
		})
		if ctx.Err() != nil {
			return
		}
		// A broker that has accepted the password before may refuse it for a while as it restarts.
		if refused := asRefusal(err); refused != nil && !hasConnected {
			p.update(func() { p.refused = refused })
			return
		}
		p.setFault(err)
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

// asRefusal adds advice to an error about credentials or certificates. It returns nil for any other error.
func asRefusal(err error) error {
	if errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedNotAuthorised) {
		return fmt.Errorf("access was refused: check the user and password (%w)", err)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w (SSL_CERT_FILE may name its authority's file)", untrusted)
	}
	return nil
}

// setFault stores the connection's state, and calls OnChange when an outage starts or ends.
func (p *Publisher) setFault(fault error) {
	var (
		previous error
		dropped  int
	)
	p.update(func() {
		previous = p.fault
		dropped = p.dropped
		p.fault = fault
	})
	if p.config.OnChange == nil {
		return
	}
	switch {
	case previous == nil && fault != nil:
		p.config.OnChange(p.wrapError(fault), dropped)
	case previous != nil && fault == nil:
		p.config.OnChange(nil, dropped)
	}
}

// runSession connects, and sends until the connection fails or the context ends.
func (p *Publisher) runSession(ctx context.Context, onConnect func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	client := p.newClient(ctx, end)
	connecting := client.Connect()
	connecting.Wait()
	if err := connecting.Error(); err != nil {
		return err
	}
	defer client.Disconnect(0)
	onConnect()
	p.setFault(nil)

	for ctx.Err() == nil {
		window, changed := p.takeWindow()
		if len(window) == 0 {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		acknowledged, err := sendWindow(ctx, client, window)
		if err != nil {
			end(err)
		}
		p.finishWindow(window, acknowledged)
	}
	return context.Cause(ctx)
}

// newClient returns a client for one connection. The client's own reconnection is off, as it would queue without bound.
func (p *Publisher) newClient(ctx context.Context, onLost func(error)) paho.Client {
	password, _ := p.address.user.Password()
	options := paho.NewClientOptions().
		AddBroker("tcp://" + p.address.host).
		SetProtocolVersion(protocol311).
		SetClientID("vidinfer" + rand.Text()[:15]). // 23 characters, the longest ID that every broker must accept
		SetUsername(p.address.user.Username()).
		SetPassword(password).
		SetAutoReconnect(false).
		SetConnectTimeout(networkTimeout).
		SetWriteTimeout(networkTimeout).
		SetKeepAlive(networkTimeout).
		SetPingTimeout(networkTimeout).
		SetConnectionLostHandler(func(_ paho.Client, err error) {
			onLost(fmt.Errorf("the connection was lost: %w", err))
		}).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return p.dial(ctx) })
	return paho.NewClient(options)
}

// dial returns a connection that closes when the context ends. The client takes no context, so closing the connection
// is what ends its waits.
func (p *Publisher) dial(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: networkTimeout}
	dial := dialer.DialContext
	if p.address.useTLS {
		dial = (&tls.Dialer{NetDialer: dialer}).DialContext
	}
	connection, err := dial(ctx, "tcp", p.address.host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	return connection, nil
}

// sendWindow publishes messages, and returns how many of them the broker has acknowledged, counted from the first.
func sendWindow(ctx context.Context, client paho.Client, window []message) (acknowledged int, err error) {
	var tokens []paho.Token
	for _, m := range window {
		if ctx.Err() != nil {
			break
		}
		tokens = append(tokens, client.Publish(m.topic, qosAtLeastOnce, false, m.payload))
	}
	for i, token := range tokens {
		select {
		case <-token.Done():
			if err := token.Error(); err != nil {
				return i, err
			}
		case <-time.After(2 * networkTimeout):
			return i, errors.New("the broker does not answer")
		case <-ctx.Done():
			return i, context.Cause(ctx)
		}
	}
	return len(tokens), nil
}
