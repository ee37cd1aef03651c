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

// useBundledLinker points PoCL to the linker in ../libexec from its library, if there is one, so that the machine needs
// no binutils. PoCL links every kernel, and looks for the linker in its compiler's folder.
func useBundledLinker(library uintptr) {
	tools := filepath.Join(dynlib.Folder(library), "..", "libexec")
	if _, err := os.Stat(filepath.Join(tools, "ld")); err == nil && os.Getenv("POCL_PATH_CLANG") == "" {
		_ = os.Setenv("POCL_PATH_CLANG", filepath.Join(tools, "clang"))
	}
}

// findLinker makes sure that PoCL's compiler can find ld. If PATH lacks a linker, findLinker adds a folder to
// COMPILER_PATH: that of the bundled linker, or else the system folder.
func findLinker(system string) error {
	// With an empty folder, hasLinker searches PATH.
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
