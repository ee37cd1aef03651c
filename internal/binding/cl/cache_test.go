package cl

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
)

func build(t *testing.T, source string) (cacheEntry, error) {
	devices, problems := Devices()
	require.NotEmpty(t, devices, "%v", problems)
	device, err := Open(devices[0], Options{})
	require.NoError(t, err)
	defer device.Close()
	files := fstest.MapFS{"k.cl": {Data: []byte(source)}}
	program := &compute.Program{Files: files, GPU: []string{"k.cl"}, CPU: []string{"k.cl"}}
	joined, err := program.Source(program.GPU)
	require.NoError(t, err)
	_, err = device.Build(program)
	return cacheEntryFor(devices[0].Platform, devices[0].Model, devices[0].Version, buildOptions, joined), err
}

func TestProgramsAreCachedAndADamagedEntryIsReplaced(t *testing.T) {
	_, _ = Devices() // so that the driver's own cache is not moved too
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	written := func() (cacheEntry, os.FileInfo) {
		entry, err := build(t, "kernel void k(global int *x) { *x = 1; }")
		require.NoError(t, err)
		require.NotEmpty(t, entry.load())
		info, err := os.Stat(string(entry))
		require.NoError(t, err)
		return entry, info
	}
	entry, first := written()
	_, second := written()
	assert.True(t, os.SameFile(first, second), "compiled again")

	require.NoError(t, os.Truncate(string(entry), first.Size()/2))
	require.Empty(t, entry.load())
	written()
}

func TestABuildErrorShowsTheLog(t *testing.T) {
	_, err := build(t, "\nkernel void k() { missing = 1; }")
	require.ErrorContains(t, err, "undeclared identifier 'missing'")
}
