// Package devicetest opens the machine's devices for tests, and checks that they leave nothing behind.
package devicetest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cpu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
)

// driverVariable restricts the tests to some devices. Its value is the start of a driver's name, or the name of one
// device.
const driverVariable = "VIDINFER_TEST_DRIVER"

// Names lists the usable devices that VIDINFER_TEST_DRIVER allows.
func Names() []string {
	var names []string
	wanted := os.Getenv(driverVariable)
	for _, entry := range discover.List() {
		isWanted := strings.HasPrefix(entry.Driver, wanted) || entry.Name == wanted
		if entry.Usable && isWanted {
			names = append(names, entry.Name)
		}
	}
	return names
}

// requireNames is like Names, but fails the test if there is no device. Tests must not pass on another device when the
// chosen driver is missing.
func requireNames(tb testing.TB) []string {
	tb.Helper()
	names := Names()
	require.NotEmpty(tb, names, "no device for %s=%s among %+v",
		driverVariable, os.Getenv(driverVariable), discover.List())
	return names
}

// Open opens a device until the test ends. The test fails if any of the device's buffers is still in use by then.
func Open(tb testing.TB, name string) *interop.Device {
	tb.Helper()
	if name == "auto" && os.Getenv(driverVariable) != "" {
		name = requireNames(tb)[0]
	}
	if simulated() && slices.Contains(Names(), name) {
		return simulate(tb, name, false)
	}
	device, _, err := discover.Open(name)
	if err != nil && name == string(interop.CUDA) {
		tb.Skip("needs an NVIDIA GPU: ", err)
	}
	require.NoError(tb, err)
	return closeAfter(tb, device)
}

func closeAfter(tb testing.TB, device *interop.Device) *interop.Device {
	tb.Cleanup(func() {
		assert.Zero(tb, (*compute.Device)(device).BuffersInUse(), "buffers never released")
		device.Close()
	})
	return device
}

// Each runs a subtest on every device. On the device cpu, buffers lie between guard pages, and a test with Kernel in
// its name runs once for each instruction set. `make setup` installs an OpenCL device, so Each fails if there is none.
func Each(t *testing.T, test func(t *testing.T, device *interop.Device)) {
	t.Helper()
	if os.Getenv(driverVariable) == "" {
		require.Contains(t, Names(), "opencl:0", "run the tests through make")
	}
	for _, name := range requireNames(t) {
		if name == string(interop.CPU) {
			eachInstructionSet(t, test)
			continue
		}
		t.Run(name, func(t *testing.T) { test(t, Open(t, name)) })
		if simulated() {
			t.Run(name+" as a CPU", func(t *testing.T) { test(t, simulate(t, name, true)) })
		}
	}
}

func eachInstructionSet(t *testing.T, test func(t *testing.T, device *interop.Device)) {
	sets := cpu.InstructionSets()
	if !strings.Contains(t.Name(), "Kernel") {
		sets = sets[:1]
	}
	for _, set := range sets {
		t.Run("cpu with "+set, func(t *testing.T) { test(t, openGuarded(t, set)) })
	}
}

// Answers caches the result of a reference implementation for each seed, because the reference takes far longer than
// any device.
type Answers[T any] map[uint64]T

// Get returns the result for a seed. It calls the reference only the first time.
func (a Answers[T]) Get(seed uint64, reference func() T) T {
	if _, isKnown := a[seed]; !isKnown {
		a[seed] = reference()
	}
	return a[seed]
}

// Cases returns the number of random cases to run: all, or few under -short.
func Cases(all, few uint64) uint64 {
	if testing.Short() {
		return few
	}
	return all
}
