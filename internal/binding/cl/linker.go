package cl

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

const systemTools = "/usr/bin"

// useLinkerBeside spares the machine from having one, which PoCL needs for each kernel. It looks beside its compiler.
func useLinkerBeside(library uintptr) {
	tools := filepath.Join(dynlib.Folder(library), "..", "libexec")
	if _, err := os.Stat(filepath.Join(tools, "ld")); err == nil && os.Getenv("POCL_PATH_CLANG") == "" {
		_ = os.Setenv("POCL_PATH_CLANG", filepath.Join(tools, "clang"))
	}
}

// findLinker points PoCL's compiler to a linker that PATH lacks: ours, or else the one in the system's folder.
func findLinker(system string) error {
	// Without a folder, this searches PATH.
	hasLinker := func(folder string) bool {
		_, err := exec.LookPath(filepath.Join(folder, "ld"))
		return err == nil
	}
	given := filepath.SplitList(os.Getenv("COMPILER_PATH"))
	if hasLinker("") || slices.ContainsFunc(given, hasLinker) {
		return nil
	}
	for _, folder := range []string{filepath.Dir(os.Getenv("POCL_PATH_CLANG")), system} {
		if hasLinker(folder) {
			return os.Setenv("COMPILER_PATH", strings.Join(append(given, folder), ":"))
		}
	}
	return errors.New("there is no linker, ld: install binutils")
}
