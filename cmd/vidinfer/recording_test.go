package main

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/interop"
)

// record runs a command on a file that is played as a camera, until a file has so many lines, and then signals it.
func record(t *testing.T, line, follow string, signal syscall.Signal) {
	t.Helper()
	start := time.Now()
	p := command(t, line+" --live a.mp4")
	require.NoError(t, p.Start())
	require.Eventually(t, func() bool {
		info, err := os.Stat(follow)
		return err == nil && info.ModTime().After(start) && bytes.Count(contents(t, follow), []byte("\n")) >= 5
	}, eventually, 10*time.Millisecond)
	require.NoError(t, p.Process.Signal(signal))
	_ = p.Wait()
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, matches, 1, pattern)
	return matches[0]
}

func rowsIn(t *testing.T, file []byte, rowBytes int) (rows int) {
	t.Helper()
	header, data := npy(t, file)
	_, err := fmt.Sscanf(strings.SplitN(header, "(", 2)[1], "%d", &rows)
	require.NoError(t, err)
	require.Len(t, data, rows*rowBytes)
	return rows
}

func TestARecordingOutlivesLaterJobs(t *testing.T) {
	for signal, next := range map[syscall.Signal]string{syscall.SIGTERM: "typo.mp4", syscall.SIGKILL: "a.mp4 --limit 1"} {
		workspace(t)
		const line = "tensor --size 8x8 -o cam.npy --index cam.jsonl"
		record(t, line, "cam.partial.jsonl", signal)
		recording := contents(t, "cam.partial.npy")
		p := command(t, line+" "+next)
		_ = p.Run()
		kept := only(t, "cam.2*.npy")
		assert.Equal(t, recording, contents(t, kept))
		assert.Contains(t, p.stderr.String(), "the earlier recording cam.partial.npy is kept as "+kept)
		assert.Equal(t, []any{kept}, slices.Compact(column(jsonLines(t, contents(t, only(t, "cam.2*.jsonl"))), "file")))
	}
}

func TestARecordingInAFolderKeepsItsIndex(t *testing.T) {
	workspace(t)
	const line = "tensor --size 8x8 -o out/ --index cam.jsonl"
	record(t, line, "out/.vidinfer/a.mp4.npy.partial.jsonl", syscall.SIGTERM)
	run(t, 0, line+" a.mp4 --limit 1")
	kept := only(t, "out/a.mp4.2*.npy")
	assert.Equal(t, kept, jsonLines(t, contents(t, only(t, "cam.2*.jsonl")))[0]["file"])
}

func TestOnlyWhatCannotBeMadeAgainIsKept(t *testing.T) {
	workspace(t)
	if unix.Setxattr("a.mp4", "user.test", []byte("1"), 0) != nil {
		t.Skip("the temporary folder has no extended attributes")
	}
	for range 2 {
		run(t, 0, "tensor a.mp4 --limit 2 --size 8x8 -o file.npy")
		run(t, 0, "tensor a.mp4 --limit 2 --size 8x8 -o live.npy --live")
		run(t, 1, "tensor a.mp4 typo.mp4 --limit 2 --size 8x8 -o file.npy")
	}
	requireNoFiles(t, "file.2*")
	assert.Equal(t, 2, rowsIn(t, contents(t, only(t, "live.2*.npy")), 768))
	require.NoError(t, os.WriteFile("old.partial.npy", []byte("from an earlier release"), 0o644))
	run(t, 0, "tensor a.mp4 --limit 1 -o old.npy")
	assert.Equal(t, "from an earlier release", string(contents(t, only(t, "old.2*.npy"))))
}

// pairsIn checks that an .npz is whole, and returns the frame numbers in it.
func pairsIn(t *testing.T, path string) []int64 {
	t.Helper()
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer func() { _ = archive.Close() }()
	member := func(name string) []byte {
		data, err := fs.ReadFile(archive, name)
		require.NoError(t, err)
		return data
	}
	_, numbers := npy(t, member("frame.npy"))
	frames := make([]int64, len(numbers)/8)
	require.NoError(t, binary.Read(bytes.NewReader(numbers), binary.LittleEndian, frames))
	_, costs := npy(t, member("cost.npy"))
	require.Equal(t, len(frames), rowsIn(t, member("mv.npy"), 2*len(costs)/len(frames)))
	return frames
}

func TestSIGHUPFinishesOutputs(t *testing.T) {
	workspace(t)
	lines, err := os.Create("lines.jsonl")
	require.NoError(t, err)
	p := command(t, "motion --live a.mp4 -o v.npz")
	p.Stdout = lines
	require.NoError(t, p.Start())
	hasLines := func() bool { return bytes.Count(contents(t, "lines.jsonl"), []byte("\n")) > 3 }
	require.Eventually(t, hasLines, eventually, 10*time.Millisecond)
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	p.requireStatus(t, 129)
	assert.Len(t, pairsIn(t, "v.partial.npz"), len(jsonLines(t, contents(t, "lines.jsonl"))))
}

// fillDisk runs a command on a pipe, whose results cannot be had again either, until the folder "disk" takes no more.
func fillDisk(t *testing.T, check func(t *testing.T, run func(line string))) {
	const room = 1 << 20
	clip := testclip.Make(t, "long.ts", "-f lavfi -i testsrc2=s=320x240:r=25:d=20,noise=alls=30:allf=t "+testclip.X264)
	start := func(t *testing.T, line string, wrapper ...string) {
		p := command(t, line+" - --device cpu")
		p.Stdin = bytes.NewReader(contents(t, clip))
		if wrapper != nil {
			p.Path, p.Args = testserver.Need(t, wrapper[0], "util-linux"), append(wrapper, p.Args...)
		}
		assert.Contains(t, p.requireStatus(t, 1).stderr.String(), "what could be written is in")
	}
	t.Run("a limit on size", func(t *testing.T) {
		modelWorkspace(t)
		check(t, func(line string) { start(t, line, "prlimit", fmt.Sprint("--fsize=", room)) })
	})
	t.Run("a full disk", func(t *testing.T) {
		modelWorkspace(t)
		require.NoError(t, os.Mkdir("disk", 0o755))
		if err := unix.Mount("tmpfs", "disk", "tmpfs", 0, fmt.Sprint("size=", room)); err != nil {
			t.Skip("a small file system cannot be mounted: ", err)
		}
		defer func() { assert.NoError(t, unix.Unmount("disk", 0)) }()
		check(t, func(line string) { start(t, line) })
	})
}

func TestAFullDiskLeavesWhatFitted(t *testing.T) {
	t.Run("npy", func(t *testing.T) {
		fillDisk(t, func(t *testing.T, run func(string)) {
			run("tensor --size 64x64 -o disk/a.npy --index disk/a.jsonl")
			rows := rowsIn(t, contents(t, "disk/a.partial.npy"), 64*64*12)
			assert.GreaterOrEqual(t, rows, 20)
			index := jsonLines(t, contents(t, "disk/a.partial.jsonl"))
			assert.Equal(t, slices.Repeat([]any{"disk/a.partial.npy"}, rows), column(index, "file"))
		})
	})
	t.Run("npz", func(t *testing.T) {
		fillDisk(t, func(t *testing.T, run func(string)) {
			run("motion --block 4 --search 2x2 --subpel integer -o disk/a.npz")
			frames := pairsIn(t, "disk/a.partial.npz")
			assert.GreaterOrEqual(t, len(frames), 24)
			assert.Equal(t, len(frames), int(frames[len(frames)-1]))
		})
	})
	t.Run("safetensors", func(t *testing.T) {
		fillDisk(t, func(t *testing.T, run func(string)) {
			model := tm.Identity(tm.F32, 1, 3, 32, 32)
			twice := model.Output("again", model.Op("Neg", tm.Input), tm.F32, 1, 3, 32, 32)
			require.NoError(t, os.WriteFile("twice.onnx", twice.Bytes(), 0o644))
			run("infer --engine onnxruntime --engine-device cpu --model twice.onnx -o disk/a.safetensors")
			file := contents(t, "disk/a.partial.safetensors")
			length := 8 + int(binary.LittleEndian.Uint64(file))
			var header map[string]struct{ Shape []int }
			require.NoError(t, json.Unmarshal(file[8:length], &header))
			assert.Equal(t, header["pixels"], header["again"])
			assert.GreaterOrEqual(t, header["again"].Shape[0], 28)
			values := interop.F32.Float32s(file[length:])
			require.Len(t, values, 2*header["again"].Shape[0]*3*32*32)
			assert.Equal(t, values[len(values)/2-1], -values[len(values)-1])
		})
	})
	t.Run("jsonl", func(t *testing.T) {
		fillDisk(t, func(t *testing.T, run func(string)) {
			run("infer --engine onnxruntime --engine-device cpu --model same.onnx --head raw -o disk/a.jsonl")
			assert.Greater(t, len(jsonLines(t, contents(t, "disk/a.partial.jsonl"))), 50)
		})
	})
	t.Run("mp4", func(t *testing.T) {
		fillDisk(t, func(t *testing.T, run func(string)) {
			run("infer --engine onnxruntime --engine-device cpu --model colours.onnx --annotate disk/a.mp4")
			frames := testclip.FFmpeg(t,
				"-xerror", "-i", "disk/a.partial.mp4", "-s", "2x2", "-pix_fmt", "gray", "-f", "rawvideo", "-")
			assert.GreaterOrEqual(t, len(frames)/4, 25)
		})
	})
}
