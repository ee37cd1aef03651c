// Package clang compiles OpenCL C for the generators of kernel code.
//
// The variable CLANG names the compiler. `make generate` sets it to the pinned version, because CI compares the output
// with the committed files.
package clang

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ReadSource joins source files from the working folder, as [compute.Program.Source] does at run time.
func ReadSource(names []string) (string, error) {
	program := compute.Program{Files: os.DirFS(".")}
	return program.Source(names)
}

// Run passes OpenCL C 1.2 through clang, and returns the output. The flags are separated by spaces. Diagnostics go to
// standard error.
func Run(flags, source string) ([]byte, error) {
	args := slices.Concat([]string{"-x", "cl", "-cl-std=CL1.2"}, strings.Fields(flags), []string{"-o", "-", "-"})
	command := exec.Command(cmp.Or(os.Getenv("CLANG"), "clang"), args...)
	command.Stdin = strings.NewReader(source)
	command.Stderr = os.Stderr
	return command.Output()
}
