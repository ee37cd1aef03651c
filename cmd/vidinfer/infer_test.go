package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/frontend/slowroute"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// modelWorkspace adds spot.mp4 (10 frames with a red box at 32,16 to 96,64) and some models.
func modelWorkspace(t *testing.T) {
	const scene = "-f lavfi -i color=gray:s=192x96:r=25:d=0.4,drawbox=32:16:64:48:red:fill "
	spot := testclip.Make(t, "box.mp4", scene+testclip.X264)
	workspace(t)
	two := tm.Means("means", -1, 3, 8, 8)
	two.Output("best", two.Op("ArgMax", "means", tm.Int("axis", 1)), tm.I64, -1, 1)
	for name, data := range map[string][]byte{
		"spot.mp4":     contents(t, spot),
		"spotter.onnx": tm.Spotter(1, 96).Bytes(),
		"colours.onnx": tm.Means("logits", -1, 3, 8, 8).Bytes(),
		"two.onnx":     two.Bytes(),
		"same.onnx":    tm.Identity(tm.F32, 1, 3, 16, 24).Bytes(),
		"video.onnx":   tm.Identity(tm.U8, 1, 3, 4, 2, 2).Bytes(),
		"colours.txt":  []byte("\ufeffred\r\ngreen\r\nblue\r\n\r\n"),
	} {
		require.NoError(t, os.WriteFile(name, data, 0o644))
	}
}

func TestInferLines(t *testing.T) {
	modelWorkspace(t)
	p := run(t, 0, "infer spot.mp4 --model spotter.onnx --frames 5 --track --report engine.jsonl "+
		"--then colours.onnx --then-labels colours.txt --then-top 1 --then-mean 0 --then-std 0.1")
	assert.JSONEq(t, `{"source":"spot.mp4","frame":5,"time":0.2,"pts":0.2,"width":192,"height":96,"inferred":true,
		"detections":[{"class":0,"label":"spot","score":0.9,"box":[32,16,96,64],"track":1,
		"then":{"classes":[{"class":0,"label":"red","score":0.9999}]}}]}`, p.stdout.String())
	if !strings.Contains(p.stderr.String(), "gpu:0\n") {
		assert.Regexp(t, `"engine":"openvino cpu".*"onnxruntime gpu: `, string(contents(t, "engine.jsonl")))
		hasGPU := slowroute.FindGPUs() != slowroute.GPUs{}
		assert.Equal(t, hasGPU, strings.Contains(p.stderr.String(), "the model runs on openvino cpu"))
	}

	nothing := jsonLines(t, run(t, 0, "infer spot.mp4 --model spotter.onnx --channels bgr --gate").stdout.Bytes())
	assert.Equal(t, slices.Repeat([]any{[]any{}}, 10), column(nothing, "detections"))
	assert.Equal(t, append([]any{true}, slices.Repeat([]any{false}, 9)...), column(nothing, "inferred"))

	run(t, 1, "infer spot.mp4 missing.mp4 in --model colours.onnx --limit 3 -o out/ --annotate drawn/ "+
		"--report report.jsonl --engine onnxruntime --engine-device cpu")
	for _, name := range []string{"spot.mp4", "b.ts"} {
		lines := jsonLines(t, contents(t, "out/"+name+".jsonl"))
		assert.Equal(t, []any{0.0, 1.0, 2.0}, column(lines, "frame"))
		assert.Len(t, lines[0]["classes"], 3)
		assert.NotContains(t, lines[0], "detections")
		assert.FileExists(t, "drawn/"+name+".mp4")
	}
	assert.Contains(t, string(contents(t, "report.jsonl")), `"engine":"onnxruntime cpu"`)
	requireNoFiles(t, "*/missing*")
}

func TestInferAnnotates(t *testing.T) {
	modelWorkspace(t)
	for frames, flags := range map[int]string{10: "", 1: " --limit 1"} {
		run(t, 0, "infer spot.mp4 --model spotter.onnx --annotate drawn.mp4"+flags)
		_, rgb := npy(t, func() []byte {
			run(t, 0, "tensor drawn.mp4 -o drawn.npy --dtype u8 --layout nhwc")
			return contents(t, "drawn.npy")
		}())
		require.Len(t, rgb, frames*192*96*3)
		green := func(x, y int) int { return int(rgb[(y*192+x)*3+1]) }
		assert.Greater(t, green(60, 64), 100, "the box's edge")
		assert.Less(t, green(60, 66), 50, "its casing")
		assert.Less(t, green(60, 50), 30, "inside it")
		assert.InDelta(t, 128, green(150, 80), 6, "the backdrop")
	}
}

func TestInferRawOutputs(t *testing.T) {
	modelWorkspace(t)
	flags := " --every 40 --fit letterbox --pad 9 --channels bgr --mean 0.5 --filter bicubic --engine-device cpu"
	run(t, 0, "infer a.mp4 --model same.onnx -o got.npy --index index.jsonl"+flags)
	run(t, 0, "tensor a.mp4 --size 24x16 -o want.npy"+strings.TrimSuffix(flags, " --engine-device cpu"))
	assert.Equal(t, contents(t, "want.npy"), contents(t, "got.npy"))
	assert.Equal(t, 280.0, jsonLines(t, contents(t, "index.jsonl"))[7]["frame"])

	var line struct {
		Outputs map[string]struct{ Shape, Data []float32 }
	}
	p := run(t, 0, "infer spot.mp4 --model two.onnx --head raw --frames 9")
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &line))
	assert.Equal(t, []float32{3}, line.Outputs["means"].Shape)
	assert.Equal(t, []float32{0}, line.Outputs["best"].Data)

	run(t, 0, "infer spot.mp4 --model two.onnx -o both.safetensors --batch 4")
	file := contents(t, "both.safetensors")
	end := 8 + binary.LittleEndian.Uint64(file)
	assert.JSONEq(t, `{"best":{"dtype":"I64","shape":[10,1],"data_offsets":[0,80]},
		"means":{"dtype":"F32","shape":[10,3],"data_offsets":[80,200]}}`, string(file[8:end]))
	require.Len(t, file[end:], 200)
	assert.InDeltaSlice(t, line.Outputs["means"].Data, compute.Cast[float32](file[end+188:]), 1e-3)

	run(t, 0, "infer spot.mp4 --model video.onnx -o clips/ --format npy --index clips.jsonl")
	header, _ := npy(t, contents(t, "clips/spot.mp4.npy"))
	assert.Equal(t, "|u1 (3, 3, 4, 2, 2)", header)
	assert.Equal(t, []any{8.0, 9.0, 9.0, 9.0}, jsonLines(t, contents(t, "clips.jsonl"))[2]["frames"])
}

func TestInferRefusals(t *testing.T) {
	modelWorkspace(t)
	for _, flags := range []string{
		"", "--model spotter.onnx --head yolo", "--model spotter.onnx --threshold 2",
		"--model spotter.onnx --engine tensorrt", "--model spotter.onnx --engine-device tpu",
		"--model spotter.onnx --precision f8", "--model spotter.onnx --then-top 2",
		"--model spotter.onnx --max-age 1", "--model spotter.onnx --head yolox -o a.npy", "--model spotter.onnx -o a.csv",
		"--model spotter.onnx --index a.jsonl", "--model spotter.onnx --fit fill", "--model spotter.onnx --annotate spot.mp4",
		"--model spotter.onnx --report spotter.onnx", "--model spotter.onnx --device tpu",
	} {
		run(t, 2, "infer spot.mp4 "+flags)
	}
	for flags, want := range map[string]string{
		"--model missing.onnx -o a.jsonl":           "model missing.onnx: no such file",
		"--model a.mp4 -o a.jsonl":                  "model a.mp4: it is not an ONNX model",
		"--model same.onnx -o a.jsonl":              "pixels f32 [1,3,16,24]",
		"--model spotter.onnx --labels missing.txt": "labels missing.txt: no such file",
		"--model two.onnx -o a.npy":                 "--outputs",
		"--model spotter.onnx --size 64x64 -o a.jsonl": "its input is images f32 [1,3,96,96], " +
			"and the options make f32 [1,3,64,64]",
		"--model spotter.onnx --classes dog -o a.jsonl ": `no class "dog"; its only class is spot`,
	} {
		assert.Contains(t, run(t, 1, "infer spot.mp4 "+flags).stderr.String(), want)
	}
	requireNoFiles(t, "a.*[ly]")
}

func TestBenchWithAModel(t *testing.T) {
	modelWorkspace(t)
	var result benchResult
	require.NoError(t, json.Unmarshal(run(t, 0, "bench spot.mp4 --model spotter.onnx --json").stdout.Bytes(), &result))
	require.Len(t, result.Stages, 3)
	engine, whole := result.Stages[1], result.Stages[2]
	assert.Equal(t, []any{"engine", "infer", 10}, []any{engine.Stage, whole.Stage, whole.Frames})
	assert.Positive(t, result.Stages[1].FPS)
}
