// Package testdriver runs tests against a mock of Intel's, Arm's and Qualcomm's OpenCL drivers, and a mock VA-API
// driver under the real libva. Like a GPU, the mock device cannot follow host pointers. It passes real pixels to the
// real kernels on PoCL, and fails the test for a missing acquire, a wrong flag or a leak.
package testdriver

import (
	"embed"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed testdata
var sources embed.FS

// These constants list the extensions of each vendor's driver. A test may add these words:
//   - old-header, tiled-surfaces, compressed-surfaces, garbled-sharing and garbled-imports, which turn on quirks;
//   - gpu, which makes the device claim to be a GPU. By default it claims to be a CPU, because PoCL takes minutes to
//     compile the GPU kernels.
const (
	Khronos = "cl_khr_external_memory"
	Intel   = Khronos + " cl_intel_va_api_media_sharing cl_intel_planar_yuv cl_intel_packed_yuv " +
		"cl_intel_unified_shared_memory"
	Arm      = "cl_arm_import_memory cl_arm_import_memory_dma_buf"
	qualcomm = "cl_qcom_ext_host_ptr cl_qcom_other_image cl_qcom_extract_image_plane cl_qcom_compressed_image "
	Qualcomm = qualcomm + "cl_qcom_dmabuf_host_ptr cl_qcom_ext_host_ptr_iocoherent " +
		"cl_qcom_perf_hint cl_qcom_priority_hint"
	// OldQualcomm imports through ION, and uses the numbers of Qualcomm's 2017 header.
	OldQualcomm = qualcomm + "cl_qcom_ion_host_ptr old-header"
)

// Run runs a test's body in a child process, because a process loads its drivers only once. The words are the mock's
// extensions and quirks. In the child, opencl:0 is the mock, and any NVIDIA GPU is hidden.
func Run(t *testing.T, words string, body func(t *testing.T)) {
	t.Helper()
	if os.Getenv("TEST_DRIVER_LOG") != "" {
		body(t)
		return
	}
	folder := t.TempDir()
	library, pocl := build(t, folder)
	self, err := os.Executable()
	require.NoError(t, err)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	log := filepath.Join(folder, "log")
	child := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", pattern)
	child.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=100",
		"TEST_DRIVER="+words, "TEST_DRIVER_LOG="+log, "TEST_DRIVER_OVER="+pocl,
		"OCL_ICD_FILENAMES="+library, "OCL_ICD_VENDORS="+folder, "LD_PRELOAD="+library, "CUDA_VISIBLE_DEVICES=",
		"POCL_CACHE_DIR="+t.TempDir(), "POCL_WORK_GROUP_SPECIALIZATION=0",
		"LIBVA_DRIVERS_PATH="+folder, "LIBVA_DRIVER_NAME=test", "VIDINFER_VAAPI_DEVICE="+os.DevNull)
	output, err := child.CombinedOutput()
	logged, _ := os.ReadFile(log)
	assert.NotContains(t, string(logged), "violation")
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(logged), "opened context")
	for _, what := range []string{"context", "display"} {
		opened, closed := strings.Count(string(logged), "opened "+what), strings.Count(string(logged), "closed "+what)
		assert.Equal(t, opened, closed, "a %s was leaked", what)
	}
}

// build compiles the mock drivers into one library, and also returns the path of the PoCL that they run on.
func build(t *testing.T, folder string) (library, pocl string) {
	prefix, err := exec.CommandContext(t.Context(), "pkg-config", "--variable=prefix", "libavutil").Output()
	if err != nil {
		t.Skip("the stand-in driver needs set-up's headers and PoCL: run the tests through make")
	}
	deps := strings.TrimSpace(string(prefix))
	library = filepath.Join(folder, "test_drv_video.so")
	require.NoError(t, os.CopyFS(folder, sources))
	files, _ := filepath.Glob(filepath.Join(folder, "testdata/*.c"))
	args := slices.Concat(files, []string{"-shared", "-fPIC", "-w", "-I" + deps + "/include", "-o", library, "-ldl"})
	output, err := exec.CommandContext(t.Context(), "cc", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return library, deps + "/pocl/lib/libpocl.so.2"
}

// Log returns what the mock drivers have logged so far.
func Log(t *testing.T) string {
	t.Helper()
	logged, err := os.ReadFile(os.Getenv("TEST_DRIVER_LOG"))
	require.NoError(t, err)
	return string(logged)
}

// ExpectViolation requires the log to have a violation that matches a pattern. It removes the violation, which
// therefore does not fail the test.
func ExpectViolation(t *testing.T, what string) {
	t.Helper()
	line := regexp.MustCompile(`violation: .*` + what + `.*\n`)
	require.Regexp(t, line, Log(t))
	require.NoError(t, os.WriteFile(os.Getenv("TEST_DRIVER_LOG"), []byte(line.ReplaceAllString(Log(t), "")), 0o644))
}
