package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// kernelWorkspace adds some kernels to the workspace.
func kernelWorkspace(t *testing.T) {
	files := map[string]string{
		"levels.cl":  string(contents(t, "../../samples/histogram/levels.cl")),
		"sharpen.cl": string(contents(t, "../../samples/convolve/sharpen.cl")),
		"bytes.cl": "#pragma vidinfer output u8\nkernel void f(global const float *in, global uchar *out) " +
			"{ vi_store(out, get_global_id(0), 255 * in[get_global_id(0)]); }",
		"broken.cl": "kernel void f(global float *x) {\n\tx[0] = mistake;\n}",
	}
	workspace(t)
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func TestAKernelsOutputIsWrittenWithItsOwnTypeAndShape(t *testing.T) {
	kernelWorkspace(t)
	const job = "tensor a.mp4 --frames 2,7-8 --batch 2 --size 32x16 --channels gray "
	levels := run(t, 0, job+"--device opencl --dtype u8 -o -").stdout.Bytes()
	want := make([]int32, 3*256)
	for i, level := range levels {
		want[i/(32*16)*256+int(level)]++
	}

	p := run(t, 0, job+"--dtype u8 --kernel levels.cl -o out/ --index index.jsonl")
	assert.Contains(t, p.stderr.String(), "opencl:0")
	header, data := npy(t, contents(t, "out/a.mp4.npy"))
	assert.Equal(t, "<i4 (3, 1, 256)", header)
	assert.Equal(t, compute.Cast[byte](want), data)
	assert.Equal(t, []any{2.0, 7.0, 8.0}, column(jsonLines(t, contents(t, "index.jsonl")), "frame"))
	assert.Equal(t, data, run(t, 0, job+"--dtype u8 --kernel levels.cl -o -").stdout.Bytes())

	run(t, 0, job+"--kernel bytes.cl -o bytes.npy")
	header, data = npy(t, contents(t, "bytes.npy"))
	assert.Equal(t, "|u1 (3, 1, 16, 32)", header)
	assert.InDeltaSlice(t, levels, data, 1)

	run(t, 0, job+"--kernel sharpen.cl -o sharp.png")
	assert.FileExists(t, "sharp.png")
}

func TestAWrongKernelOrDeviceLeavesNoOutput(t *testing.T) {
	kernelWorkspace(t)
	for flags, want := range map[string]string{
		"--kernel broken.cl":                 "broken.cl:2:",
		"--kernel missing.cl":                "missing.cl: no such file",
		"--kernel in":                        "in: is a directory",
		"--kernel a.mp4":                     "a.mp4: it is not OpenCL C",
		"--kernel bytes.cl --dtype u8":       "the tensor is u8, so in must point to uchar",
		"--kernel sharpen.cl --device go":    "device go: users' kernels need an OpenCL compiler",
		"--kernel levels.cl --device cuda:0": "device cuda:0: users' kernels need an OpenCL compiler",
	} {
		assert.Contains(t, run(t, 1, "tensor a.mp4 -o out.npy "+flags).stderr.String(), want)
	}
	assert.Contains(t, run(t, 2, "tensor a.mp4 -o out.png --kernel levels.cl").stderr.String(), "a PNG cannot show")
	run(t, 2, "tensor a.mp4 -o levels.cl --format raw --kernel levels.cl")
	requireNoFiles(t, "out*")
}

func TestADamagedCacheIsRebuilt(t *testing.T) {
	kernelWorkspace(t)
	cache := t.TempDir()
	transform := func() []byte {
		p := command(t, "tensor a.mp4 --limit 1 --size 32x16 --kernel bytes.cl --decode software -o -")
		p.Env = append(p.Env, "XDG_CACHE_HOME="+cache, "POCL_CACHE_DIR=")
		return p.requireStatus(t, 0).stdout.Bytes()
	}
	want, damaged := transform(), 0
	assert.Equal(t, want, transform())
	require.NoError(t, filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		damaged++
		return os.Truncate(path, int64(len(contents(t, path))/3))
	}))
	require.NotZero(t, damaged)
	assert.Equal(t, want, transform())
	left, _ := filepath.Glob(filepath.Join(cache, "vidinfer/pocl/*"))
	assert.LessOrEqual(t, len(left), 1, "the folders of processes that have ended")
}
