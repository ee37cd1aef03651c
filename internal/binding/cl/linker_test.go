package cl

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindingALinker(t *testing.T) {
	empty, ours, system := t.TempDir(), t.TempDir(), t.TempDir()
	for _, folder := range []string{ours, system} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, "ld"), nil, 0o755))
	}
	t.Chdir(system) // the working folder's is never taken
	for name, c := range map[string]struct{ path, given, clang, system, want string }{
		"on the path":    {path: system, clang: ours + "/clang", system: system},
		"ours first":     {clang: ours + "/clang", system: system, want: ours},
		"the system's":   {path: empty, system: system, want: system},
		"after a user's": {given: empty, system: system, want: empty + ":" + system},
		"the user's":     {given: ours, system: empty, want: ours},
	} {
		t.Setenv("PATH", c.path)
		t.Setenv("COMPILER_PATH", c.given)
		t.Setenv("POCL_PATH_CLANG", c.clang)
		require.NoError(t, findLinker(c.system), name)
		assert.Equal(t, c.want, os.Getenv("COMPILER_PATH"), name)
	}
	for _, variable := range []string{"PATH", "COMPILER_PATH", "POCL_PATH_CLANG"} {
		t.Setenv(variable, "")
	}
	require.ErrorContains(t, findLinker(empty), "install binutils")
}
