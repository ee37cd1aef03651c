package testserver

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy forwards TCP connections to a server, until it is told to fail.
type Proxy struct {
	Address string

	mu     sync.Mutex
	silent bool
	// servers maps each client's connection to its connection to the server. The value is nil for a silenced client.
	servers map[net.Conn]net.Conn
}

// NewProxy starts a proxy that runs until the test ends.
func NewProxy(tb testing.TB, server string) *Proxy {
	p := &Proxy{Address: Loopback(Port()), servers: map[net.Conn]net.Conn{}}
	listener, err := net.Listen("tcp", p.Address)
	require.NoError(tb, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(client, server) })
		}
	})
	tb.Cleanup(func() {
		_ = listener.Close()
		p.Drop()
		running.Wait()
	})
	return p
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *Proxy) serve(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	defer p.locked(func() { delete(p.servers, client) })
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	p.locked(func() {
		p.servers[client] = server
		if p.silent {
			p.mute(client)
		}
	})
	var back sync.WaitGroup
	back.Go(func() {
		_, _ = io.Copy(client, server)
		p.locked(func() {
			if p.servers[client] != nil {
				_ = client.Close()
			}
		})
	})
	_, _ = io.Copy(server, client)
	_, _ = io.Copy(io.Discard, client) // a silenced client stays connected until it hangs up
	_ = server.Close()
	back.Wait()
}

func (p *Proxy) mute(client net.Conn) {
	if server := p.servers[client]; server != nil {
		p.servers[client] = nil
		_ = server.Close()
	}
}

// Silence leaves the clients' connections open, and never sends on them again. New connections are silent too, until
// Restore is called.
func (p *Proxy) Silence() {
	p.locked(func() {
		p.silent = true
		for client := range p.servers {
			p.mute(client)
		}
	})
}

// Restore serves new connections again.
func (p *Proxy) Restore() { p.locked(func() { p.silent = false }) }

// Drop closes every connection.
func (p *Proxy) Drop() {
	p.locked(func() {
		for client := range p.servers {
			_ = client.Close()
		}
	})
}
