package mqtt

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

func TestLiveLinesRideOutABrokersRestart(t *testing.T) {
	const lineBytes, room = len("vidinfer/cam1000"), 300
	for name, c := range map[string]struct {
		live  bool
		first int
	}{"live lines push out the oldest": {true, 2000 - room}, "a file's lines wait": {false, 1001}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testserver.NewBroker(t, true)
			server.Start()
			// The proxy keeps the lines back until there is a subscriber again.
			proxy, changes := testserver.NewProxy(t, server.Address), make(chan error, 10)
			b, err := Open(t.Context(), Config{
				URL:      "mqtt://" + proxy.Address,
				Buffer:   room * lineBytes,
				OnChange: func(fault error, _ int) { changes <- fault },
			})
			require.NoError(t, err)
			send := func(n int) error { return b.Publish("cam", fmt.Append(nil, n), c.live) }
			received := testserver.Subscribe(t, server.Address)
			require.NoError(t, send(1000))
			require.Equal(t, "vidinfer/cam 1000", <-received)
			require.NoError(t, b.await(t.Context(), time.Minute, func() bool { return b.unsent == 0 }))

			server.Stop()
			require.ErrorContains(t, <-changes, proxy.Address)
			proxy.Silence()
			queued, sent := make(chan struct{}), make(chan error)
			go func() {
				for n := 1001; n < 2000; n++ {
					assert.NoError(t, send(n))
				}
				close(queued)
				sent <- b.Close()
			}()
			server.Start()
			received = testserver.Subscribe(t, server.Address)
			time.Sleep(time.Second)
			if c.live {
				<-queued
			}
			proxy.Restore()
			require.NoError(t, <-sent)
			require.NoError(t, <-changes)
			for n := c.first; n < 2000; n++ {
				require.Equal(t, fmt.Sprint("vidinfer/cam ", n), <-received)
			}
			assert.Equal(t, c.first-1001, b.dropped)
		})
	}
}

func TestLiveBrokersThatAreSilentDoNotHoldUpAStop(t *testing.T) {
	server := testserver.NewBroker(t, true)
	server.Start()
	proxy := testserver.NewProxy(t, server.Address)
	received := testserver.Subscribe(t, server.Address)
	for _, connected := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		b, err := Open(ctx, Config{URL: "mqtt://" + proxy.Address})
		require.NoError(t, err)
		if connected {
			require.NoError(t, b.Publish("", []byte("1"), false))
			<-received
			proxy.Silence()
		}
		require.NoError(t, b.Publish("", []byte("2"), false))
		cancel()
		start := time.Now()
		assert.ErrorContains(t, b.Close(), "lines were not sent")
		assert.Less(t, time.Since(start), networkTimeout)
	}
}

func TestAFilesLinesWaitForRoomAndArriveInOrder(t *testing.T) {
	const lines = 50
	server := testserver.NewBroker(t, true)
	server.Start()
	received := testserver.Subscribe(t, server.Address)
	p, err := Open(t.Context(), Config{URL: "mqtt://" + server.Address + "/site", Buffer: 100})
	require.NoError(t, err)
	for n := range lines {
		require.NoError(t, p.Publish("a#b", fmt.Append(nil, n), false))
	}
	require.NoError(t, p.Flush())
	require.NoError(t, p.Close())
	for n := range lines {
		require.Equal(t, fmt.Sprint("site/a_b ", n), <-received)
	}
	assert.Zero(t, p.dropped)
}
