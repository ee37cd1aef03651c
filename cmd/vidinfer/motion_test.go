package main

import (
	"archive/zip"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func npz(t *testing.T, path string) map[string]string {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer func() { require.NoError(t, archive.Close()) }()
	headers := map[string]string{}
	for _, member := range archive.File {
		reader, err := member.Open()
		require.NoError(t, err)
		data, err := io.ReadAll(reader)
		require.NoError(t, err)
		headers[member.Name], _ = npy(t, data)
	}
	return headers
}

func TestMotionStartsAfreshAtAChangeOfSize(t *testing.T) {
	clip := testclip.Awkward(t)["size_change.ts"]
	t.Chdir(t.TempDir())
	lines := jsonLines(t, run(t, 0, "motion "+clip+" --frames 97-101 --block 8 -o v.npz --annotate v.mp4").stdout.Bytes())
	assert.Equal(t, []any{98.0, 99.0, 101.0}, column(lines, "frame"))
	assert.Subset(t, lines[0], map[string]any{"cut": false, "time": 3.92})
	assert.Equal(t, map[string]string{
		"mv.npy": "<i2 (2, 12, 20, 2)", "cost.npy": "<u2 (2, 12, 20)", "frame.npy": "<i8 (2)",
		"mv_1.npy": "<i2 (1, 18, 24, 2)", "cost_1.npy": "<u2 (1, 18, 24)", "frame_1.npy": "<i8 (1)",
	}, npz(t, "v.npz"))
	// The first pictures are 160×96 in narrow pixels, which the video stretches until they are square.
	assert.Subset(t, jsonLines(t, run(t, 0, "probe v.mp4 --json --decode software").stdout.Bytes())[0],
		map[string]any{"codec": "h264", "format": "yuv420p", "width": 160.0, "height": 120.0, "frames": 5.0})
}

func TestMotionOfManyInputs(t *testing.T) {
	workspace(t)
	run(t, 2, "motion a.mp4 in -o v.npz")
	run(t, 2, "motion a.mp4 --search everywhere")
	together := jsonLines(t, run(t, 1, "motion a.mp4 missing.mp4 in --limit 40 -o out/").stdout.Bytes())
	var ofFirst []map[string]any
	for _, line := range together {
		if line["source"] == "a.mp4" {
			ofFirst = append(ofFirst, line)
		}
	}
	assert.Equal(t, jsonLines(t, run(t, 0, "motion a.mp4 --limit 40 --device go").stdout.Bytes()), ofFirst)
	assert.Equal(t, "<i2 (39, 6, 10, 2)", npz(t, "out/b.ts.npz")["mv.npy"])

	assert.Empty(t, run(t, 0, "motion a.mp4 --limit 1 -o one.npz").stdout.String())
	assert.Equal(t, "<i8 (0)", npz(t, "one.npz")["frame.npy"])
	cut := jsonLines(t, run(t, 0, "motion a.mp4 --frames 0,99 --cut-threshold 0.001").stdout.Bytes())[0]
	assert.Subset(t, cut, map[string]any{"cut": true, "shift": nil, "zoom": nil, "regions": []any{}})
}
