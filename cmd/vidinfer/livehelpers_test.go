package main

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

// eventually bounds a wait for something that must happen. It only turns a hang into a failure.
const eventually = time.Minute

// liveProcess runs in a folder of its own, which has spotter.onnx and video.onnx.
type liveProcess struct {
	*process
	t *testing.T
}

func liveCommand(t *testing.T, line string) liveProcess {
	p := liveProcess{command(t, line), t}
	p.Dir = t.TempDir()
	p.write("spotter.onnx", tm.Spotter(1, 96).Bytes())
	p.write("video.onnx", tm.Identity(tm.U8, 1, 3, 4, 2, 2).Bytes())
	return p
}

func startLive(t *testing.T, line string) liveProcess {
	p := liveCommand(t, line)
	require.NoError(t, p.Start())
	return p
}

func (p liveProcess) path(name string) string { return filepath.Join(p.Dir, name) }

func (p liveProcess) write(name string, data []byte) {
	require.NoError(p.t, os.WriteFile(p.path(name), data, 0o644))
}

// onFakeMachine gives it the camera and the name server of testdata/machine.c.
func (p liveProcess) onFakeMachine() {
	args := []string{"-shared", "-fPIC", "-o", p.path("machine.so"), "testdata/machine.c"}
	output, err := exec.CommandContext(p.t.Context(), "cc", args...).CombinedOutput()
	require.NoError(p.t, err, "%s", output)
	p.Env = append(p.Env, "LD_PRELOAD="+p.path("machine.so"), "CAMERA="+p.path("plugged"))
}

// awaitLines follows a file as it is written, until it has enough lines from the given gap on. Gap 0 is the start.
func (p liveProcess) awaitLines(name string, gap, count int) (lines []map[string]any) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		data, _ := os.ReadFile(p.path(name))
		lines = jsonLines(p.t, data[:bytes.LastIndexByte(data, '\n')+1])
		starts := append([]int{0}, gapsIn(lines)...)
		return gap < len(starts) && len(lines)-starts[gap] >= count
	}, eventually, 20*time.Millisecond)
	return lines
}

// gapsIn leaves out the first line, which is one only if the camera was slow to start.
func gapsIn(lines []map[string]any) (at []int) {
	for i, line := range lines {
		if i > 0 && line["gap"] == true {
			at = append(at, i)
		}
	}
	return at
}

// awaitMessage waits until standard error matches a pattern.
func (p liveProcess) awaitMessage(pattern string) {
	p.t.Helper()
	matches := func(c *assert.CollectT) { assert.Regexp(c, pattern, p.stderr.String()) }
	require.EventuallyWithT(p.t, matches, eventually, 20*time.Millisecond)
}

// interrupt checks that the job stops by itself, before it would be given up as stuck.
func (p liveProcess) interrupt() {
	p.t.Helper()
	start := time.Now()
	require.NoError(p.t, p.Process.Signal(syscall.SIGINT))
	p.requireStatus(p.t, 130)
	require.Less(p.t, time.Since(start), shutdownTimeout)
}

// spotFootage shows a red box at 32,16 to 96,64.
func spotFootage(t *testing.T) string {
	const scene = "-f lavfi -i color=gray:s=192x96:r=25:d=4,drawbox=32:16:64:48:red:fill "
	return testclip.Make(t, "spot.mkv", scene+testclip.X264+" -g 10 -bf 0")
}

func startMedia(t *testing.T, paths ...string) *testserver.Media {
	media := testserver.NewMedia(t)
	media.Start()
	for _, path := range paths {
		media.Publish(path, spotFootage(t))
	}
	return media
}

func get(url string) (status int, body string) {
	response, err := http.Get(url) //nolint:noctx // it is on loopback
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func awaitStatus(t *testing.T, url string, want int) (body string) {
	t.Helper()
	require.Eventually(t, func() bool {
		var status int
		status, body = get(url)
		return status == want
	}, eventually, 20*time.Millisecond, url)
	return body
}
