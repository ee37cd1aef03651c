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

// simulated reports whether the chosen driver is Oclgrind, which checks every access and so takes only small inputs.
func simulated() bool { return os.Getenv(driverVariable) == "Oclgrind" }

// simulate opens Oclgrind's device, with the kernels for a CPU or for a GPU. Anything that it reports fails the test.
func simulate(tb testing.TB, name string, asCPU bool) *interop.Device {
	tb.Helper()
	// Each context reads these when it is made.
	log := filepath.Join(tb.TempDir(), "oclgrind.log")
	tb.Setenv("OCLGRIND_LOG", log)
	tb.Setenv("OCLGRIND_DATA_RACES", "1")
	tb.Setenv("OCLGRIND_UNIFORM_WRITES", "1")
	// It has no such instruction, and a prefetch may point anywhere.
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
