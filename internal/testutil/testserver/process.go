// Package testserver runs real servers on loopback for tests, and breaks them on demand.
package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	portsMu  sync.Mutex
	nextPort = 20000 + os.Getpid()%100*100
)

// Port returns an even port such that it and the next port are free for both TCP and UDP, as RTP and RTCP need. The
// port is below the system's ephemeral range, so it stays free while its server is down.
func Port() int {
	portsMu.Lock()
	defer portsMu.Unlock()
	for {
		nextPort += 2
		if isFree(nextPort) && isFree(nextPort+1) {
			return nextPort
		}
	}
}

func isFree(port int) bool {
	// A process that was forked meanwhile would keep the listener until its exec, and be taken for the server.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	stream, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return false
	}
	defer func() { _ = stream.Close() }()
	packets, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return false
	}
	_ = packets.Close()
	return true
}

// Need returns a program's path. If the program is missing, Need skips the test, and says where to get it from.
func Need(tb testing.TB, name, from string) string {
	tb.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	tb.Skipf("it needs %s, from %s", name, from)
	return ""
}

// start runs a program until stop is called, or the test or its process ends.
func start(tb testing.TB, name string, args ...string) (stop func()) {
	command := exec.Command(name, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(tb, command.Start())
	stop = sync.OnceFunc(func() {
		_ = command.Process.Kill()
		_ = command.Wait() // reports only the kill
	})
	tb.Cleanup(stop)
	return stop
}

// Server is a server process that can be killed and started again.
type Server struct {
	tb      testing.TB
	command []string
	address string
	// Stop kills the process.
	Stop func()
}

func writeConfig(tb testing.TB, name, text string) string {
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Start returns once the server listens.
func (s *Server) Start() {
	s.Stop = start(s.tb, s.command[0], s.command[1:]...)
	require.Eventually(s.tb, func() bool {
		connection, err := net.Dial("tcp", s.address)
		if err != nil {
			return false
		}
		_ = connection.Close()
		return true
	}, 20*time.Second, 10*time.Millisecond, "%s does not start", s.command[0])
}
