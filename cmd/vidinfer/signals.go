package main

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// shutdownTimeout is how long a cancelled job may take to stop before it counts as stuck.
const shutdownTimeout = 5 * time.Second

// finishing is set while outputs are being completed. A long recording may need more than shutdownTimeout for that.
var finishing atomic.Bool

// stopped is the cause of a cancellation by a signal.
type stopped syscall.Signal

func (s stopped) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(s)) }

func (s stopped) exitStatus() int { return 128 + int(s) }

// stopOnSignal returns a context that the first signal cancels, so that the job leaves valid outputs. The process exits
// at the second signal, or if the job is stuck.
func stopOnSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := stopped((<-signals).(syscall.Signal))
		cancel(first)
		// Tools such as timeout send one signal twice, to the process and to its group, and so does a closing terminal.
		// Such a repeat does not count as the second signal.
		signal.Ignore(syscall.SIGHUP)
		time.Sleep(time.Second / 2)
		for len(signals) > 0 {
			<-signals
		}
		awaitSignalOrStall(signals)
		os.Exit(first.exitStatus())
	}()
	return ctx
}

func awaitSignalOrStall(signals <-chan os.Signal) {
	for {
		select {
		case <-signals:
			return
		case <-time.After(shutdownTimeout):
			if !finishing.Load() {
				return
			}
		}
	}
}
