package devicetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// BuildForOtherVendors compiles the GPU sources of programs for Intel's and AMD's GPUs. Nothing is run.
func BuildForOtherVendors(t *testing.T, programs ...*compute.Program) {
	clang := os.Getenv("VIDINFER_TEST_CLANG")
	if clang == "" {
		t.Skip("it needs their compilers: run `make test-vendors`")
	}
	const (
		amdFlags = " -x cl -cl-std=CL1.2 -target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O3 -w -c kernels.cl"
		intel    = "ocloc compile -q -device tgllp -options -cl-std=CL1.2 -file kernels.cl"
	)
	compilers := [][]string{strings.Fields(clang + amdFlags)}
	if runtime.GOARCH == "amd64" { // Intel's compiler exists only for x86-64
		compilers = append(compilers, strings.Fields(intel))
	}
	for _, program := range programs {
		source, err := program.Source(program.GPU)
		require.NoError(t, err)
		folder := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(folder, "kernels.cl"), []byte(source), 0o644))
		for _, words := range compilers {
			compiler := exec.CommandContext(t.Context(), words[0], words[1:]...)
			compiler.Dir = folder
			output, err := compiler.CombinedOutput()
			require.NoError(t, err, "%s on %v: %s", words[0], program.GPU, output)
		}
	}
}
