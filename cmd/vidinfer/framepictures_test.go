package main

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPictureForEachFrameByPattern(t *testing.T) {
	workspace(t)
	const job = "tensor a.mp4 --frames 3,12 --size 32x16 "
	run(t, 0, job+"-o frames/f_%04d.png --index index.jsonl")
	assert.Equal(t, []string{"f_0003.png", "f_0012.png"}, namesIn(t, "frames"))
	index := jsonLines(t, contents(t, "index.jsonl"))
	assert.Equal(t, []any{"frames/f_0003.png", "frames/f_0012.png"}, column(index, "file"))

	rows := run(t, 0, job+"-o - --dtype u8 --layout nhwc").stdout.Bytes()
	picture, err := png.Decode(bytes.NewReader(contents(t, "frames/f_0012.png")))
	require.NoError(t, err)
	for i := range 32 * 16 {
		for c := range 3 {
			require.InDelta(t, rows[3*(32*16+i)+c], picture.(*image.RGBA).Pix[4*i+c], 1)
		}
	}

	for line, told := range map[string]string{
		"tensor frames/f_%04d.png -o frames/f_%04d.png": "would overwrite an input",
		"tensor frames -o frames/f_%04d.png":            "holds one input",
		"tensor a.mp4 -o one.jpg":                       "needs a folder",
		"tensor a.mp4 -o f_%d.png --format jpg":         "ends in .jpg",
	} {
		assert.Contains(t, run(t, 2, line).stderr.String(), told)
	}
}

func TestAPictureForEachFrameInAFolder(t *testing.T) {
	workspace(t)
	const job = "tensor a.mp4 in -o out/ --format jpg --index index.jsonl --resume "
	run(t, 0, job+"--limit 3")
	assert.Equal(t, image.Pt(160, 96), pictureSize(t, "out/b.ts.frames/000002.jpg"))
	index := contents(t, "index.jsonl")
	assert.Len(t, jsonLines(t, index), 6)

	require.NoError(t, os.Truncate("out/a.mp4.frames/000001.jpg", 0))
	assert.Contains(t, run(t, 0, job+"--limit 3").stderr.String(), "1 of 2 inputs were finished already")
	assert.Equal(t, index, contents(t, "index.jsonl"))

	// Other settings replace the earlier pictures, and an input that fails part of the way leaves its own as they were.
	whole := contents(t, "in/b.ts")
	holed := slices.Concat(whole[:len(whole)/2], whole[len(whole)*6/10:])
	require.NoError(t, os.WriteFile("in/b.ts", holed, 0o644))
	run(t, 1, job+"--strict --frames 1-90 --size 16")
	assert.Equal(t, []string{"000000.jpg", "000001.jpg", "000002.jpg"}, namesIn(t, "out/b.ts.frames"))
	assert.NotContains(t, namesIn(t, "out/a.mp4.frames"), "000000.jpg")
	assert.Equal(t, index, contents(t, "index.jsonl"))
}
