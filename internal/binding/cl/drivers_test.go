package cl

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheMachinesPoCLIsLoadedBeforeOurs(t *testing.T) {
	vendors := t.TempDir()
	t.Setenv("OCL_ICD_VENDORS", vendors)
	t.Setenv("OCL_ICD_FILENAMES", "libpocl.so.2:libnvidia-opencl.so.1")
	assert.Equal(t, []string{"libpocl.so.2", "libnvidia-opencl.so.1"}, installedDrivers())

	require.NoError(t, os.WriteFile(filepath.Join(vendors, "pocl.icd"), []byte("libpocl.so.2.12.0\n"), 0o644))
	assert.Equal(t, []string{"libpocl.so.2.12.0", "libnvidia-opencl.so.1", "libpocl.so.2"}, installedDrivers())
}
