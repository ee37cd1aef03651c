package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// mqttWindow is the most lines that are on their way, and so the most that can be sent twice.
	mqttWindow  = 256
	mqttTimeout = 5 * time.Second
	atLeastOnce = 1
)

type brokerAddress struct {
	host, prefix string
	secure       bool
	user         *url.Userinfo
}

// parseBroker's errors do not quote the URL, which may hold a password.
func parseBroker(text string) (a brokerAddress, err error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "mqtt" && address.Scheme != "mqtts" || address.Hostname() == "" {
		return a, errors.New("want a broker's URL, such as mqtt://HOST/PREFIX or mqtts://USER:PASSWORD@HOST:PORT/PREFIX")
	}
	a = brokerAddress{prefix: cmp.Or(strings.Trim(address.Path, "/"), "vidinfer"), secure: address.Scheme == "mqtts", user: address.User}
	a.host = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), map[bool]string{false: "1883", true: "8883"}[a.secure]))
	if a.prefix != topicLevel(a.prefix) || a.prefix[0] == '$' || strings.ContainsAny(text, "#?") {
		return a, errors.New("a broker's prefix cannot hold +, # or ?, or start with $; in a password write those as %2B, %23 and %3F")
	}
	return a, nil
}

func (b *Broker) keepConnected(ctx context.Context) {
	pauses := backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5}
	// A broker that has taken the password may refuse it for a while as it restarts.
	hasConnected := false
	for pauses.Reset(); ; {
		err := b.session(ctx, func() {
			hasConnected = true
			pauses.Reset()
		})
		if ctx.Err() != nil {
			return
		}
		if !hasConnected && (errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedNotAuthorised)) {
			b.change(func() { b.refused = fmt.Errorf("access was refused: check the user and password (%w)", err) })
			return
		}
		if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is && !hasConnected {
			b.change(func() { b.refused = fmt.Errorf("%w (SSL_CERT_FILE may name its authority's file)", untrusted) })
			return
		}
		b.setFault(err)
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
}

func (b *Broker) setFault(fault error) {
	var (
		isNews  bool
		dropped int
	)
	b.change(func() { isNews, dropped, b.fault = (fault == nil) != (b.fault == nil), b.dropped, fault })
	if !isNews || b.config.OnChange == nil {
		return
	}
	if fault != nil {
		fault = b.failure(fault)
	}
	b.config.OnChange(fault, dropped)
}

// session connects, and sends until that fails. The client's own reconnection would queue without bound.
func (b *Broker) session(ctx context.Context, connected func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	password, _ := b.address.user.Password()
	options := mqtt.NewClientOptions().AddBroker("tcp://" + b.address.host).SetProtocolVersion(4).SetClientID("vidinfer" + rand.Text()[:15]).
		SetUsername(b.address.user.Username()).SetPassword(password).SetAutoReconnect(false).
		SetConnectTimeout(mqttTimeout).SetWriteTimeout(mqttTimeout).SetKeepAlive(mqttTimeout).SetPingTimeout(mqttTimeout).
		SetConnectionLostHandler(func(_ mqtt.Client, err error) { end(fmt.Errorf("the connection was lost: %w", err)) }).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return b.dial(ctx) })
	client := mqtt.NewClient(options)
	if token := client.Connect(); token.Wait() && token.Error() != nil {
		return token.Error()
	}
	defer client.Disconnect(0)
	connected()
	b.setFault(nil)
	for ctx.Err() == nil {
		var (
			window  []message
			changed <-chan struct{}
		)
		b.mu.Lock()
		window, changed = slices.Clone(b.waiting[:min(len(b.waiting), mqttWindow)]), b.changed
		b.waiting = b.waiting[len(window):]
		if b.mu.Unlock(); len(window) > 0 {
			b.settle(window, publish(ctx, client, window, end))
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// dial gives a connection that the context's end closes, which is what ends the client's waits.
func (b *Broker) dial(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: mqttTimeout}
	dial := dialer.DialContext
	if b.address.secure {
		dial = (&tls.Dialer{NetDialer: dialer}).DialContext
	}
	connection, err := dial(ctx, "tcp", b.address.host)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = connection.Close() })
	}
	return connection, err
}

// publish returns how many the broker has taken, from the first on.
func publish(ctx context.Context, client mqtt.Client, window []message, fail func(error)) int {
	var tokens []mqtt.Token
	for _, m := range window {
		if ctx.Err() == nil {
			tokens = append(tokens, client.Publish(m.topic, atLeastOnce, false, m.payload))
		}
	}
	for taken, token := range tokens {
		select {
		case <-token.Done():
			if token.Error() == nil {
				continue
			}
			fail(token.Error())
		case <-time.After(2 * mqttTimeout):
			fail(errors.New("the broker does not answer"))
		case <-ctx.Done():
		}
		return taken
	}
	return len(tokens)
}

// settle puts back what the broker has not taken.
func (b *Broker) settle(window []message, taken int) {
	b.change(func() {
		for _, m := range window[:taken] {
			b.bytes, b.unsent = b.bytes-m.size(), b.unsent-1
		}
		if taken < len(window) {
			b.waiting = slices.Concat(window[taken:], b.waiting)
		}
	})
}
