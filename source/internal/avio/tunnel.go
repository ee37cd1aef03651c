package avio

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// tunnel carries FFmpeg's plain RTSP or RTMP over a TLS connection that Go makes. FFmpeg's own TLS is not used, because
// it does not match an IP address against a certificate, and it sends these protocols to http_proxy. FFmpeg connects to
// a loopback port, which accepts one connection.
type tunnel struct {
	server   net.Conn
	listener net.Listener
	running  sync.WaitGroup
}

// tlsURL splits a URL into its plain scheme, its user and password, its host and port, and the rest.
var tlsURL = regexp.MustCompile(`(?s)^(rt[sm]p)s://([^/?#]*@)?([^/?#]*)(.*)$`)

var tlsPorts = map[string]string{"rtsp": ":322", "rtmp": ":443"}

func (c *Connection) connectTunnel() error {
	parts := tlsURL.FindStringSubmatch(c.URL)
	scheme, userInfo, host, rest := parts[1], parts[2], parts[3], parts[4]
	// RTSP's video must stay inside the tunnel.
	c.Settings["rtsp_transport"] = "tcp"
	c.Settings["rtmp_tcurl"] = "rtmps://" + host + rtmpApplication(rest)
	if _, _, err := net.SplitHostPort(host); err != nil {
		host += tlsPorts[scheme]
	}
	options := c.location.options
	ctx, cancel := context.WithTimeoutCause(c.ctx, options.Timeout, Silence(options.Timeout))
	defer cancel()
	server, err := web.DialTLS(ctx, host, options.Insecure)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return errors.Join(err, server.Close())
	}
	c.tunnel = &tunnel{server: server, listener: listener}
	c.tunnel.running.Go(c.tunnel.relay)
	c.URL = scheme + "://" + userInfo + listener.Addr().String() + rest
	return nil
}

// rtmpApplication returns the application's part of an RTMP path: at most the first two elements, and never the last,
// which names the stream. Servers with several virtual hosts expect it after their own name in tcUrl.
func rtmpApplication(path string) string {
	elements := strings.Split(path, "/")
	if len(elements) <= 2 {
		return path
	}
	return strings.Join(elements[:min(len(elements)-1, 3)], "/")
}

// relay copies bytes both ways until either side closes. It ignores errors, because FFmpeg then reports the connection
// as lost.
func (t *tunnel) relay() {
	client, err := t.listener.Accept()
	_ = t.listener.Close()
	if err != nil {
		return
	}
	t.running.Go(func() {
		_, _ = io.Copy(t.server, client)
		_ = t.server.Close()
	})
	_, _ = io.Copy(client, t.server)
	_ = client.Close()
}

// close ends the tunnel, after FFmpeg has closed its side. It waits briefly for FFmpeg's last message, such as an RTSP
// TEARDOWN, to reach the server. It does nothing for a nil tunnel.
func (t *tunnel) close() {
	if t != nil {
		_ = t.listener.Close()
		_ = t.server.SetDeadline(time.Now().Add(100 * time.Millisecond))
		t.running.Wait()
		_ = t.server.Close()
	}
}
