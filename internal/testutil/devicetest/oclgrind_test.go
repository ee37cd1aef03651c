package devicetest

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// spy keeps the failures that would have been the test's.
type spy struct {
	testing.TB
	failures string
}

func (s *spy) Errorf(format string, args ...any) { s.failures += fmt.Sprintf(format, args...) }

// failuresOf runs a statement in two groups of four items, on a buffer of eight ints.
func failuresOf(t *testing.T, statement string) string {
	source := `kernel void planted(global int *out) {
    local int shared[4];
    int i = get_global_id(0), l = get_local_id(0);
    ` + statement + "\n}\n"
	files := fstest.MapFS{"planted.cl": {Data: []byte(source)}}
	program := &compute.Program{Files: files, GPU: []string{"planted.cl"}}
	var s spy
	t.Run("launch", func(t *testing.T) { // the verdict comes when a test ends
		s.TB = t
		device := (*compute.Device)(Open(&s, "auto"))
		module, err := device.Build(program)
		require.NoError(t, err)
		work := device.Begin()
		work.Launch(module, "planted", compute.Grid{Groups: [3]int{2, 1, 1}, Threads: 4}, work.Scratch(8*4))
		require.NoError(t, work.Submit())
		require.NoError(t, work.Wait())
	})
	return s.failures
}

func TestAFaultyKernelFailsItsTest(t *testing.T) {
	if !simulated() {
		t.Skip("needs Oclgrind: run make test-kernels")
	}
	for _, c := range []struct{ statement, want string }{
		{"out[i + 1] = i;", "Invalid write"},
		{"out[i] = out[i + 8];", "Invalid read"},
		{"out[i] = *(global int *)((size_t)out + 4 * (i + 8));", "Invalid read"},
		{"out[l] = i;", "Write-write data race at global"},
		{"shared[l] = i; out[i] = shared[3 - l];", "Read-write data race at local"},
	} {
		assert.Contains(t, failuresOf(t, c.statement), c.want, c.statement)
	}
	assert.Empty(t, failuresOf(t, "shared[l] = i; barrier(CLK_LOCAL_MEM_FENCE); out[i] = shared[3 - l];"))
}
