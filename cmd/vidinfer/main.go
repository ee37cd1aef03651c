// Command vidinfer turns video into tensors. docs/commands.md is its manual.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

func main() { os.Exit(execute()) }

// execute runs the command line, and returns the exit status.
func execute() int {
	// Writing to a closed pipe then gives an error to report, and does not end the process silently.
	signal.Ignore(syscall.SIGPIPE)
	ctx := stopOnSignal()
	command, err := newRoot().ExecuteContextC(ctx)
	if stop := context.Cause(ctx); stop != nil && err != nil {
		err = stop
	}
	return exitStatus(command, err)
}

// release is the version of the command and of the Python package. The Makefile sets it.
var release string

// version returns the release, or else the module's version, which go install stamps into the program.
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
	root.AddCommand(
		demoCommand(), devicesCommand(), probeCommand(), tensorCommand(), motionCommand(), shotsCommand(), inferCommand(),
		benchCommand(),
	)
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false
		groupFlagsInHelp(command)
		markFailures(command)
	}
	return root
}
