package main

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

func TestOnArm64WithoutCgo(t *testing.T) {
	folder := t.TempDir()
	program, path := filepath.Join(folder, "phone"), filepath.Join(folder, "frames.raw")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=arm64")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	command := []string{program}
	if runtime.GOARCH != "arm64" {
		// The program opens drivers at run time, so it needs the C library's loader.
		const libraries = "/usr/aarch64-linux-gnu"
		_, noLibraries := os.Stat(libraries + "/lib/ld-linux-aarch64.so.1")
		if _, err := exec.LookPath("qemu-aarch64"); err != nil || noLibraries != nil {
			t.Skip("it builds; running it needs Debian's qemu-user and libc6-arm64-cross")
		}
		command = []string{"qemu-aarch64", "-L", libraries, program}
	}

	var data []byte
	for shift := range 2 {
		frame := planes.Paint(interop.TP10, 160, 96, 0, func(c, x, y int) int {
			u, v := float64(x-3*shift), float64(y+2*shift)
			return []int{int(500 + 200*math.Sin(u/4+math.Sin(v/5)) + 150*math.Cos(v/3+u*u/700)), 512, 512}[c]
		})
		data = append(append(data, frame.Planes[0].Memory.Bytes()...), frame.Planes[1].Memory.Bytes()...)
	}
	require.NoError(t, os.WriteFile(path, data, 0o644))
	const want = `^frame 0: \[1 224 224 3\] starts with .*\nframe 1: .*\nframe 1: the scene moved by \[3.0 -2.0\]\n$`
	for _, way := range []string{"-dmabuf=false", "-dmabuf"} {
		args := slices.Concat(command[1:], []string{"-device", "go", way, "tp10:160x96", path})
		output, err = exec.CommandContext(t.Context(), command[0], args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Regexp(t, want, string(output))
	}
}
