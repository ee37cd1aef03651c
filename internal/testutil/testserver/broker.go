package testserver

import (
	"fmt"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"
)

// Broker is an MQTT broker, mosquitto.
type Broker struct {
	Server
	Address string
}

// NewBroker returns a broker that has not been started. Unless open is set, the broker refuses anonymous clients. The
// settings are further lines of its configuration file.
func NewBroker(tb testing.TB, open bool, settings ...string) *Broker {
	port := Port()
	text := fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous %t\nmax_queued_messages 0\nuser root\n", port, open)
	config := writeConfig(tb, "mosquitto.conf", text+strings.Join(settings, "\n"))
	command := []string{Need(tb, "mosquitto", "Debian"), "-c", config}
	address := Loopback(port)
	return &Broker{Server: Server{tb: tb, command: command, address: address}, Address: address}
}

// Subscribe returns a channel of every message from now on. Each string is the topic, a space and the payload.
func Subscribe(tb testing.TB, address string) <-chan string {
	messages := make(chan string, 1<<16)
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + address).SetAutoReconnect(false))
	succeed := func(token mqtt.Token) {
		token.Wait()
		require.NoError(tb, token.Error())
	}
	succeed(client.Connect())
	tb.Cleanup(func() { client.Disconnect(0) })
	onMessage := func(_ mqtt.Client, m mqtt.Message) { messages <- m.Topic() + " " + string(m.Payload()) }
	succeed(client.Subscribe("#", 1, onMessage))
	return messages
}
