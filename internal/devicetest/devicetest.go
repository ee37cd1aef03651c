// Package devicetest opens the machine's devices for tests, and checks that they leave nothing behind.
package devicetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
)

// Names lists the usable devices.
func Names() []string {
	var names []string
	for _, entry := range discover.List() {
		if entry.Usable {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Open opens a device until the test ends, when all its memory must have been released.
func Open(tb testing.TB, name string) *interop.Device {
	tb.Helper()
	device, _, err := discover.Open(name)
	if err != nil && name == string(interop.CUDA) {
		tb.Skip("needs an NVIDIA GPU: ", err)
	}
	require.NoError(tb, err)
	tb.Cleanup(func() {
		assert.Zero(tb, (*compute.Device)(device).BuffersInUse(), "buffers never released")
		device.Close()
	})
	return device
}

// Each runs a subtest on every device. Set-up provides an OpenCL one, so its absence is a failure.
func Each(t *testing.T, test func(t *testing.T, device *interop.Device)) {
	t.Helper()
	names := Names()
	require.Contains(t, names, "opencl:0", "run the tests through make")
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, Open(t, name)) })
	}
}
