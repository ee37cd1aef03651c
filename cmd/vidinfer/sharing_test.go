package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTwoDevicesShareTheInputs(t *testing.T) {
	modelWorkspace(t)
	t.Setenv("OCL_ICD_VENDORS", t.TempDir())
	t.Setenv("OCL_ICD_FILENAMES", "")
	t.Setenv("POCL_DEVICES", "cpu cpu")
	for i := range 5 {
		require.NoError(t, os.Link([]string{"a.mp4", "spot.mp4"}[i%2], fmt.Sprintf("in/%d.mp4", i)))
	}
	for _, line := range []string{
		"tensor in -o out/ --size 32x24 --index out/index.jsonl",
		"motion in -o out/ --annotate out/drawn/",
		"infer in -o out/ --model spotter.onnx --engine-device cpu --track --annotate out/drawn/",
	} {
		line += " --limit 20 --report report.jsonl --device "
		run(t, 0, line+"opencl:0")
		want := takeTree(t)
		run(t, 0, line+"opencl:0,opencl:1")
		assert.Equal(t, want, takeTree(t), line)
		used := map[any]int{}
		for _, route := range column(jsonLines(t, contents(t, "report.jsonl")), "route") {
			used[route.(map[string]any)["device"]]++
		}
		assert.Equal(t, []int{2, 6}, []int{len(used), used["opencl:0"] + used["opencl:1"]}, line)
	}
	assert.Contains(t, run(t, 1, "tensor in -o out/ --device opencl:0,opencl:7").stderr.String(), "opencl:7")
	run(t, 2, "tensor in -o out/ --device opencl:0,")
}
