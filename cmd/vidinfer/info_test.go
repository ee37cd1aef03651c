package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
)

func TestProbe(t *testing.T) {
	workspace(t)
	testclip.FFmpeg(t, "-display_rotation", "-90", "-i", "a.mp4", "-c", "copy", "turned.mp4")
	lines := jsonLines(t, run(t, 1, "probe turned.mp4 missing.mp4 in --json --device go").stdout.Bytes())
	require.Len(t, lines, 2)
	assert.Subset(t, lines[0], map[string]any{
		"codec": "h264", "width": 144.0, "height": 192.0, "rotation": 90.0, "mirrored": false, "frames": 300.0,
	})
	assert.Contains(t, run(t, 0, "probe a.mp4 --device go").stdout.String(), "software → zero-copy → go")
}

func TestDevices(t *testing.T) {
	assert.Regexp(t, `opencl:0 +ready`, run(t, 0, "devices").stdout.String())
	p := command(t, "devices --json")
	p.Env = append(p.Env, "OCL_ICD_FILENAMES=libmissing.so")
	assert.Contains(t, p.requireStatus(t, 0).stdout.String(), "OpenCL driver libmissing.so")
}

func TestBench(t *testing.T) {
	workspace(t)
	assert.Regexp(t, `\n(decode|convert) limits this job`, run(t, 0, "bench a.mp4 --size 32x32").stdout.String())
	stages := jsonLines(t, run(t, 0, "bench a.mp4 in --size 32x32 --json").stdout.Bytes())[0]["stages"].([]any)
	require.Len(t, stages, 3)
	assert.Subset(t, stages[0], map[string]any{"stage": "decode", "frames": 400.0})
	assert.Subset(t, stages[2], map[string]any{"stage": "tensor", "frames": 400.0, "downloaded_bytes": 0.0})
}

func TestOpenCLNeedsNoHome(t *testing.T) {
	for _, home := range []string{"", "/dev/null/home"} {
		p, temporary := command(t, "devices"), t.TempDir()
		p.Env = append(p.Env, "HOME="+home, "XDG_CACHE_HOME=", "POCL_CACHE_DIR=", "TMPDIR="+temporary)
		// A folder that others can write to is not trusted with code.
		shared := filepath.Join(temporary, fmt.Sprint("vidinfer-", os.Geteuid()))
		if home != "" {
			require.NoError(t, errors.Join(os.Mkdir(shared, 0o700), os.Chmod(shared, 0o777)))
		}
		assert.Regexp(t, `opencl:\d +ready .*Portable`, p.requireStatus(t, 0).stdout.String())
		folders, _ := filepath.Glob(filepath.Join(temporary, "vidinfer*"))
		assert.Len(t, folders, map[bool]int{true: 1, false: 2}[home == ""])
	}
}

func TestOpenCLNeedsNoPath(t *testing.T) {
	workspace(t)
	p := command(t, "tensor a.mp4 -o out.npy --limit 1 --device opencl --decode software")
	p.Env = append(p.Env, "PATH=", "COMPILER_PATH=", "POCL_CACHE_DIR=", "XDG_CACHE_HOME="+t.TempDir())
	p.Env = append(p.Env, "OCL_ICD_VENDORS="+t.TempDir(), "OCL_ICD_FILENAMES=")
	assert.NotContains(t, p.requireStatus(t, 0).stderr.String(), "error")
}

func TestWithoutAGPUNoOpenCLRuntimeIsLoaded(t *testing.T) {
	if gpus, _ := cl.GPUs(); gpus != nil || discover.GPUs(interop.CUDA) != nil {
		t.Skip("the machine has a GPU")
	}
	workspace(t)
	for _, line := range []string{"tensor a.mp4 -o out.npy --limit 1", "motion a.mp4 --limit 2"} {
		p, cache := command(t, line), t.TempDir()
		p.Env = append(p.Env, "LD_DEBUG=files", "XDG_CACHE_HOME="+cache)
		told := p.requireStatus(t, 0).stderr.String()
		assert.Contains(t, told, "→ cpu")
		assert.NotRegexp(t, "libpocl|libLLVM", told)
		assert.NoDirExists(t, filepath.Join(cache, "vidinfer"))
	}
}

func TestAHiddenGPUIsNotSaidToLackItsDriver(t *testing.T) {
	devicetest.Open(t, "cuda")
	p := command(t, "devices")
	p.Env = append(p.Env, "CUDA_VISIBLE_DEVICES=")
	listing := p.requireStatus(t, 0).stdout.String()
	assert.Regexp(t, `cuda +unusable .*with CUDA_VISIBLE_DEVICES=""`, listing)
	assert.NotContains(t, listing, "nvidia-driver")
}

func TestSelftest(t *testing.T) {
	assert.Regexp(t, `(?s)Self-test of opencl:0.*host memory tp10 +ok`, run(t, 0, "devices --selftest").stdout.String())
	results := jsonLines(t, run(t, 0, "devices --selftest --json").stdout.Bytes())[0]["selftest"].([]any)
	assert.Subset(t, results[0], map[string]any{"route": "host memory nv12", "status": "ok"})
}

func TestVersionCompletionAndExamples(t *testing.T) {
	assert.Regexp(t, `^vidinfer version .+, with FFmpeg n?8`, run(t, 0, "--version").stdout.String())
	assert.Contains(t, run(t, 0, "completion bash").stdout.String(), "__start_vidinfer")
	for _, command := range newRoot().Commands() {
		assert.Contains(t, command.Example, "vidinfer "+command.Name())
	}
}

func TestProbeCountsOnRequest(t *testing.T) {
	path := testclip.Awkward(t)["bare.h264"]
	assert.NotContains(t, jsonLines(t, run(t, 0, "probe --json --device go "+path).stdout.Bytes())[0], "frames")
	assert.Subset(t, jsonLines(t, run(t, 0, "probe --json --exact --device go "+path).stdout.Bytes())[0],
		map[string]any{"frames": 300.0, "duration": 12.0, "exact": true})
}
