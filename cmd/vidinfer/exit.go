package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/interop/discover"
)

type (
	// failure is an error in doing what was asked, and gives exit status 1. Every other error, including all of cobra's,
	// is a usage error, and gives status 2.
	failure struct{ error }
	// usageError is a mistake in the command line that a command finds for itself.
	usageError struct{ error }
)

// errAlreadyPrinted ends a job whose failures are on standard error already.
var errAlreadyPrinted = errors.New("an input failed")

// markFailures makes a [failure] of each error that the command returns, unless the error is in the command line.
func markFailures(command *cobra.Command) {
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		err := run(command, args)
		_, isUsageError := errors.AsType[usageError](err)
		if err == nil || isUsageError || errors.Is(err, discover.ErrName) {
			return err
		}
		return failure{err}
	}
}

// exitStatus prints the error that a command ended with, and returns the status for it.
func exitStatus(command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	failed, isFailure := errors.AsType[failure](err)
	if !isFailure || !errors.Is(failed.error, errAlreadyPrinted) {
		fmt.Fprintln(os.Stderr, "vidinfer:", asFlags(redact.Text(err.Error())))
	}
	if signal, ok := errors.AsType[stopped](err); ok {
		return signal.exitStatus()
	}
	if isFailure {
		return 1
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	return 2
}
