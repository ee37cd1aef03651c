// Package testinstall installs vidinfer in each way that users do. `make test-install` runs it.
package testinstall

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// checkout returns the repository's root. It skips the test unless `make test-install` runs it.
func checkout(t *testing.T) string {
	if os.Getenv("VIDINFER_TEST_ARCHIVE") == "" {
		t.Skip("it needs the archive and a minute: run `make test-install`")
	}
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	return root
}

// shell runs programs in a folder, with only the given environment.
type shell struct {
	t      *testing.T
	folder string
	env    []string
}

func (s shell) with(env ...string) shell {
	return shell{s.t, s.folder, slices.Concat(s.env, env)}
}

func (s shell) run(status int, program string, args ...string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), program, args...)
	command.Dir = s.folder
	command.Env = append([]string{}, s.env...) // a nil Env would inherit the test's environment
	output, err := command.CombinedOutput()
	require.Equal(s.t, status, command.ProcessState.ExitCode(), "%s %v: %v: %s", program, args, err, output)
	return string(output)
}

func redBox(t *testing.T) string {
	const input = "-f lavfi -i color=gray:s=192x96:r=25:d=0.2,drawbox=32:16:64:48:red:fill "
	return testclip.Make(t, "box.mp4", input+testclip.X264)
}

func TestTheArchive(t *testing.T) {
	t.Parallel()
	root, empty := checkout(t), shell{t: t, folder: t.TempDir()}
	empty.with(os.Environ()...).run(0, "tar", "-xzf", os.Getenv("VIDINFER_TEST_ARCHIVE"))
	home := filepath.Join(empty.folder, "moved elsewhere")
	require.NoError(t, os.Rename(filepath.Join(empty.folder, "vidinfer"), home))
	vidinfer, clip, model := filepath.Join(home, "bin/vidinfer"), redBox(t), testmodel.Spotter(1, 96).Save(t)

	for _, licence := range []string{
		"vidinfer", "ffmpeg/COPYING.LGPLv2.1", "go/LICENSE", "go/github.com/spf13/cobra/LICENSE.txt",
	} {
		assert.FileExists(t, filepath.Join(home, "share/licences", licence))
	}

	programs, _ := filepath.Glob(filepath.Join(home, "bin/*"))
	assert.Equal(t, []string{vidinfer}, programs)
	x264, _ := filepath.Glob(filepath.Join(home, "lib/libx26*"))
	assert.Empty(t, x264)

	plugins, _ := filepath.Glob(filepath.Join(root, ".deps/lib/openvino-*/*.so"))
	require.NotEmpty(t, plugins)
	for _, plugin := range plugins {
		assert.FileExists(t, strings.Replace(plugin, filepath.Join(root, ".deps"), home, 1))
	}

	// The loader's log shows that nothing is taken from the checkout, which is still there.
	logged := empty.with("LD_DEBUG=files", "LD_DEBUG_OUTPUT=loaded")
	assert.Regexp(t, `(?s)route .*→ (cpu|opencl|cuda).*tensors +\d+ frames/s`, logged.run(0, vidinfer, "demo"))
	assert.FileExists(t, filepath.Join(empty.folder, "demo/motion.png"))
	for _, engine := range []string{"openvino", "onnxruntime"} {
		results := logged.run(0, vidinfer, "infer", clip, "--model", model, "--engine", engine)
		assert.Equal(t, 5, strings.Count(results, `"box":`), engine)
	}
	// PoCL compiles with no linker on the path.
	assert.Contains(t, logged.run(0, vidinfer, "tensor", clip, "-o", "out.npy", "--device", "opencl"), "→ opencl")
	logs, _ := filepath.Glob(filepath.Join(empty.folder, "loaded.*"))
	require.NotEmpty(t, logs)
	for _, log := range logs {
		text, err := os.ReadFile(log)
		require.NoError(t, err)
		assert.NotContains(t, string(text), root+"/")
	}

	// OpenVINO's loader must look for the machine's GPU drivers, and not for the checkout's.
	assert.Contains(t, empty.with("OCL_ICD_DEBUG=15").run(0, vidinfer, "devices"), "vendors path '/etc/OpenCL/vendors'")

	// The libraries are emptied rather than removed, so that they also hide the machine's own copies.
	for _, library := range []string{"libpocl.so.2", "libonnxruntime.so.1"} {
		require.NoError(t, os.Truncate(filepath.Join(home, "lib", library), 0))
	}
	bare := empty.with("OCL_ICD_VENDORS="+t.TempDir(), "CUDA_VISIBLE_DEVICES=", "VIDINFER_OPENVINO=libmissing.so")
	devices := bare.run(0, vidinfer, "devices")
	for _, missing := range []string{"opencl", "openvino cpu", "onnxruntime cpu"} {
		assert.Regexp(t, missing+` +unusable .*install`, devices)
	}
	assert.Contains(t, bare.run(0, vidinfer, "tensor", clip, "-o", "out.npy"), "→ cpu")
	assert.Contains(t, bare.run(0, vidinfer, "motion", clip), "→ cpu")
	assert.Regexp(t, "no engine can be used.*install", bare.run(1, vidinfer, "infer", clip, "--model", model))
}
