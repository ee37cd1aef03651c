// Command vidinfer turns video into tensors. docs/commands.md is its manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop/discover"
)

func main() {
	// A closed pipe is then an error to report, rather than a silent death.
	signal.Ignore(syscall.SIGPIPE)
	ctx := stopOnSignal()
	command, err := newRoot().ExecuteContextC(ctx)
	if stop := context.Cause(ctx); stop != nil && err != nil {
		err = stop
	}
	os.Exit(report(command, err))
}

// release is the Python package's version too. The Makefile sets it.
var release string

// version falls back on the module's version, which go install stamps.
func version() string {
	own := release
	if info, ok := debug.ReadBuildInfo(); ok && own == "" {
		own = strings.TrimPrefix(info.Main.Version, "v")
	}
	return fmt.Sprintf("%s, with FFmpeg %s", cmp.Or(own, "(devel)"), ffmpeg.Version())
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "vidinfer", Short: "Turn video into tensors without the pixels leaving the GPU",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(demoCommand(), devicesCommand(), probeCommand(), tensorCommand(), motionCommand(), inferCommand(), benchCommand())
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false
		run := command.RunE
		command.RunE = func(command *cobra.Command, args []string) error {
			err := run(command, args)
			if _, wrong := errors.AsType[wrongCall](err); err == nil || wrong || errors.Is(err, discover.ErrName) {
				return err
			}
			return failure{err}
		}
	}
	return root
}

type (
	// failure is an error in doing what was asked. Every other is in the asking, as all of cobra's are.
	failure struct{ error }
	// wrongCall is an error in the asking that a command finds for itself.
	wrongCall struct{ error }
	// stopped is the cause of a cancellation by a signal.
	stopped syscall.Signal
)

func (s stopped) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(s)) }

// report prints an error, and returns the exit status.
func report(command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if failed, ok := errors.AsType[failure](err); !ok || !errors.Is(failed.error, errAlreadyTold) {
		fmt.Fprintln(os.Stderr, "vidinfer:", redact.Text(err.Error()))
	}
	if signal, ok := errors.AsType[stopped](err); ok {
		return 128 + int(signal)
	}
	if _, ok := errors.AsType[failure](err); ok {
		return 1
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	return 2
}

// finishing is set while outputs are being completed, which for a long recording takes a while.
var finishing atomic.Bool

// stopOnSignal cancels at the first signal, so that outputs are left valid. It exits at the second, or if the job
// is stuck.
func stopOnSignal() context.Context {
	const patience = 5 * time.Second
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := (<-signals).(syscall.Signal)
		cancel(stopped(first))
		// Tools such as timeout send one signal twice, to the process and to its group, and so does a closing terminal.
		signal.Ignore(syscall.SIGHUP)
		time.Sleep(time.Second / 2)
		for len(signals) > 0 {
			<-signals
		}
		for waiting := true; waiting; {
			select {
			case <-signals:
				waiting = false
			case <-time.After(patience):
				waiting = finishing.Load()
			}
		}
		os.Exit(128 + int(first))
	}()
	return ctx
}
