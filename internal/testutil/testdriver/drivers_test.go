package testdriver_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/frontend/selftest"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testdriver"
)

func openDescriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	return len(entries)
}

func TestTheHostDoesNotTouchAGPUsSharedMemory(t *testing.T) {
	testdriver.Run(t, testdriver.Intel, func(t *testing.T) {
		buffer, err := share.OpenCL(devicetest.Open(t, "opencl:0")).AllocUSM(cl.USMShared, 64)
		require.NoError(t, err)
		defer buffer.Free()
		assert.Nil(t, buffer.Host)
	})
}

func TestEachMakersRoutes(t *testing.T) {
	const sharing, ok = "ok cl_intel_va_api_media_sharing", "ok"
	for name, c := range map[string]struct {
		words string
		// want has the start of the status and detail, for the routes that start with each key.
		want map[string]string
	}{
		"intel": {testdriver.Intel, map[string]string{
			"VA surface": sharing, "Intel": ok, "USM": ok, "images": ok,
			"dma-buf": "ok cl_khr_external_memory", "Qualcomm": "unavailable",
		}},
		"without sharing": {testdriver.Khronos, map[string]string{
			"VA surface": "ok cl_khr_external_memory; cl_intel_va", "USM": "unavailable",
		}},
		"tiled": {testdriver.Khronos + " tiled-surfaces", map[string]string{
			"VA surface": "ok vaGetImage; .*Intel Y-tiled",
		}},
		"arm": {testdriver.Arm, map[string]string{
			"dma-buf": "ok cl_arm_import_memory", "VA surface": "ok cl_arm_import_memory",
		}},
		"qualcomm": {testdriver.Qualcomm, map[string]string{
			"dma-buf": "ok cl_qcom_ext_host_ptr", "Qualcomm": ok, "Intel": "unavailable",
		}},
		"ion": {testdriver.OldQualcomm, map[string]string{"dma-buf": "ok cl_qcom_ext_host_ptr", "Qualcomm": ok}},
		"garbled": {testdriver.Intel + " garbled-sharing garbled-imports", map[string]string{
			"VA surface": "failed vaGetImage; cl_intel_va.*kernels read.*cl_khr.*kernels read",
			"dma-buf":    "failed mmap; cl_khr.*kernels read",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			testdriver.Run(t, c.words, func(t *testing.T) {
				// NVIDIA's driver keeps descriptors from its first use on, and listing the devices is such a use.
				require.Contains(t, devicetest.Names(), "opencl:0")
				matched, descriptors := map[string]bool{}, 0
				selftest.RunOn(t.Context(), "opencl:0", func(result selftest.Result) bool {
					want := "ok|unavailable"
					for start, pattern := range c.want {
						if strings.HasPrefix(result.Route, start) {
							want, matched[start] = pattern, true
						}
					}
					assert.Regexp(t, "^("+want+")", result.Status+" "+result.Detail, result.Route)
					// By the first result the runtime has opened its own descriptors.
					descriptors = cmp.Or(descriptors, openDescriptors(t))
					return assert.LessOrEqual(t, openDescriptors(t), descriptors, "%s leaks a descriptor", result.Route)
				})
				assert.Len(t, matched, len(c.want))
			})
		})
	}
}
