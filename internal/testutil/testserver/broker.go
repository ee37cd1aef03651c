package testserver

import (
	"fmt"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"
)

// Broker is mosquitto.
type Broker struct {
	Server
	Address string
}

// NewBroker returns one that has not been started. Unless it is open, it refuses everyone. The settings are further lines
// of its config.
func NewBroker(tb testing.TB, open bool, settings ...string) *Broker {
	port := Port()
	text := fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous %t\nmax_queued_messages 0\nuser root\n", port, open)
	config := writeConfig(tb, "mosquitto.conf", text+strings.Join(settings, "\n"))
	return &Broker{Server{tb: tb, command: []string{Need(tb, "mosquitto", "Debian"), "-c", config}, address: Loopback(port)}, Loopback(port)}
}

// Subscribe gives every message from now on, as its topic, a space and its payload.
func Subscribe(tb testing.TB, address string) <-chan string {
	messages := make(chan string, 1<<16)
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + address).SetAutoReconnect(false))
	succeed := func(token mqtt.Token) {
		token.Wait()
		require.NoError(tb, token.Error())
	}
	succeed(client.Connect())
	tb.Cleanup(func() { client.Disconnect(0) })
	succeed(client.Subscribe("#", 1, func(_ mqtt.Client, m mqtt.Message) { messages <- m.Topic() + " " + string(m.Payload()) }))
	return messages
}
