package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func saveProcessor(t *testing.T, folder, config string) {
	require.NoError(t, os.MkdirAll(folder, 0o755))
	require.NoError(t, os.WriteFile(folder+"/video_preprocessor_config.json", []byte(config), 0o644))
}

func TestPatchesOfAllInputsShareAFile(t *testing.T) {
	workspace(t)
	saveProcessor(t, "qwen", `{"video_processor_type":"Qwen3VLVideoProcessor","max_frames":4}`)
	const job = "tensor a.mp4 in/b.ts --processor qwen --max-pixels 20000 "
	run(t, 0, job+"-o all.npy --index all.jsonl")
	header, all := npy(t, contents(t, "all.npy"))
	assert.Equal(t, "<f4 (32, 1536)", header)
	lines := jsonLines(t, contents(t, "all.jsonl"))
	assert.Equal(t, []any{0.0, 100.0, 199.0, 299.0, 0.0, 33.0, 66.0, 99.0}, column(lines, "frame"))
	assert.Equal(t, []any{0.0, 0.0, 8.0, 8.0, 16.0, 16.0, 24.0, 24.0}, column(lines, "row"))
	assert.Equal(t, []any{2.0, 2.0, 4.0}, lines[0]["grid"])

	assert.Contains(t, run(t, 0, job+"-o each/ --resume").stderr.String(), "in/b.ts: the grid is 2,2,4")
	_, second := npy(t, contents(t, "each/in/b.ts.npy"))
	assert.Equal(t, all[len(all)/2:], second)
	run(t, 0, job+"-o each/ --resume --report report.jsonl")
	assert.Equal(t, []any{"skipped", "skipped"}, column(jsonLines(t, contents(t, "report.jsonl")), "status"))
	saveProcessor(t, "qwen", `{"video_processor_type":"Qwen3VLVideoProcessor","max_frames":2} `)
	run(t, 0, job+"-o each/ --resume --report report.jsonl")
	assert.Equal(t, []any{"ok", "ok"}, column(jsonLines(t, contents(t, "report.jsonl")), "status"))

	for _, flags := range []string{"-o x.png", "-o x.npy --min-pixels 0"} {
		run(t, 2, job+flags)
	}
}

func TestAClipWithItsChannelsFirstIsOneRow(t *testing.T) {
	workspace(t)
	run(t, 0, "tensor a.mp4 in/b.ts --layout ncthw --count 4 --shorter-side 12 --dtype u8 -o all.npy --index all.jsonl")
	header, _ := npy(t, contents(t, "all.npy"))
	assert.Equal(t, "|u1 (2, 3, 4, 12, 16)", header)
	assert.Equal(t, []any{0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0}, column(jsonLines(t, contents(t, "all.jsonl")), "row"))
}
