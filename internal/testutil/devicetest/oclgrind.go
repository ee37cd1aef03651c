package devicetest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// simulated reports whether the chosen driver is Oclgrind. Oclgrind checks every memory access, so it is fast enough
// only for small inputs.
func simulated() bool { return os.Getenv(driverVariable) == "Oclgrind" }

// simulate opens Oclgrind's device, with the kernels for a CPU or for a GPU. Any report from Oclgrind fails the test.
func simulate(tb testing.TB, name string, asCPU bool) *interop.Device {
	tb.Helper()
	// Oclgrind reads these variables whenever a context is created.
	log := filepath.Join(tb.TempDir(), "oclgrind.log")
	tb.Setenv("OCLGRIND_LOG", log)
	tb.Setenv("OCLGRIND_DATA_RACES", "1")
	tb.Setenv("OCLGRIND_UNIFORM_WRITES", "1")
	// Oclgrind has no prefetch instruction, and a prefetch may point outside its buffer.
	tb.Setenv("OCLGRIND_BUILD_OPTIONS", "-D__builtin_prefetch(...)=")

	devices, _ := cl.Devices()
	simulator := devices[slices.IndexFunc(devices, func(d cl.Device) bool { return d.Name == name })]
	simulator.CPU = asCPU
	device, err := cl.Open(simulator, cl.Options{})
	require.NoError(tb, err)
	device.AllocateExactly()
	tb.Cleanup(func() {
		reports, err := os.ReadFile(log)
		if assert.NoError(tb, err) && len(reports) > 0 {
			tb.Errorf("Oclgrind reports:\n%.3000s", reports)
		}
	})
	return closeAfter(tb, (*interop.Device)(device))
}
