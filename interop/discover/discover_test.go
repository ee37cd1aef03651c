package discover

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGPUWithoutADriverIsNamedWithItsPackage(t *testing.T) {
	bus := t.TempDir()
	for slot, ids := range map[string][2]string{
		"00:02.0": {"0x8086", "0x030000"}, "00:1f.3": {"0x8086", "0x040300"}, "01:00.0": {"0x10de", "0x030200"},
	} {
		require.NoError(t, os.Mkdir(filepath.Join(bus, slot), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(bus, slot, "vendor"), []byte(ids[0]+"\n"), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(bus, slot, "class"), []byte(ids[1]+"\n"), 0o644))
	}
	entries := driverless(bus, map[uint32]bool{nvidia: true})
	require.Len(t, entries, 1)
	assert.Equal(t, "Intel GPU at 00:02.0", entries[0].Model)
	assert.Contains(t, entries[0].Reason, "intel-opencl-icd")
}

func TestNames(t *testing.T) {
	for _, name := range []string{"gpu", "go:0", "cuda:", "opencl:-1"} {
		_, _, err := Open(name)
		require.ErrorIs(t, err, ErrName, name)
	}
	_, _, err := Open("opencl:99")
	require.ErrorContains(t, err, "no opencl:99")
}
