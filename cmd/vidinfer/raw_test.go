package main

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// dump has FFmpeg write a.mp4's first frames, of 192x144, without headers.
func dump(t *testing.T, format, name string) []byte {
	testclip.FFmpeg(t, "-i", "a.mp4", "-frames:v", "12", "-pix_fmt", format, "-f", "rawvideo", name)
	return contents(t, name)
}

func TestRawFramesEqualTheVideos(t *testing.T) {
	workspace(t)
	const flags = " -o - --dtype u8 --size 64x48"
	want := run(t, 0, "tensor a.mp4 --limit 12"+flags).stdout.Bytes()
	for name, format := range map[string]string{"nv12": "nv12", "NV21": "nv21", "i420": "yuv420p", "p010": "p010le"} {
		dump(t, format, "frames."+name)
		assert.InDeltaSlice(t, want, run(t, 0, "tensor frames."+name+" --raw "+name+":192x144"+flags).stdout.Bytes(), 1, name)
	}

	var padded []byte
	for frame := range slices.Chunk(contents(t, "frames.nv12"), 192*216) {
		out := bytes.Repeat([]byte{0xEE}, 60_000)
		for y, row := range slices.Collect(slices.Chunk(frame, 192)) {
			copy(out[201*(y+y/144*16):], row)
		}
		padded = append(padded, out...)
	}
	piped := command(t, "tensor - --raw nv12:192x144 --pitch 201 --plane-rows 160 --frame-bytes 60000"+flags)
	piped.Stdin = bytes.NewReader(padded)
	assert.InDeltaSlice(t, want, piped.requireStatus(t, 0).stdout.Bytes(), 1)

	fromVideo := jsonLines(t, run(t, 0, "motion a.mp4 --limit 12").stdout.Bytes())
	fromRaw := jsonLines(t, run(t, 0, "motion frames.p010 --raw p010:192x144").stdout.Bytes())
	for _, field := range []string{"frame", "shift", "regions", "activity"} {
		assert.Equal(t, column(fromVideo, field), column(fromRaw, field))
	}
}

func TestSelectingRawFrames(t *testing.T) {
	workspace(t)
	dump(t, "yuyv422", "in/frames.yuv")
	for selection, want := range map[string][]any{
		"--every 5":                       {0.0, 5.0, 10.0},
		"--count 3":                       {0.0, 6.0, 11.0},
		"--frames 2,11":                   {2.0, 11.0},
		"--frame-rate 10 --fps 2":         {0.0, 5.0, 10.0},
		"--start 0.2 --end 0.3 --limit 9": {5.0, 6.0, 7.0},
	} {
		run(t, 0, "tensor in --raw yuyv:192x144 -o - --index index.jsonl "+selection)
		assert.Equal(t, want, column(jsonLines(t, contents(t, "index.jsonl")), "frame"), selection)
	}
	assert.Contains(t, run(t, 1, "tensor in --raw yuyv:192x144 -o - --frames 12").stderr.String(), "12")
	assert.Contains(t, run(t, 0, "probe in --raw yuyv:192x144 --device go").stdout.String(), "none → zero-copy → go")
}

func TestRawMistakes(t *testing.T) {
	workspace(t)
	data := dump(t, "nv12", "whole.yuv")
	require.NoError(t, os.WriteFile("cut.yuv", data[:100_000], 0o644))
	require.NoError(t, os.WriteFile("empty.yuv", nil, 0o644))
	cut := run(t, 1, "tensor cut.yuv --raw nv12:192x144 -o a.npy")
	assert.Regexp(t, `cut.yuv: .*not a whole number of frames.* 41472 bytes`, cut.stderr.String())
	assert.Regexp(t, `empty.yuv: .*empty`, run(t, 1, "tensor empty.yuv --raw nv12:192x144 -o a.npy").stderr.String())
	assert.Contains(t, run(t, 1, "tensor whole.yuv -o a.npy").stderr.String(), "give --raw")
	requireNoFiles(t, "*.npy")

	piped := command(t, "tensor - --raw nv12:192x144 -o - --dtype u8")
	piped.Stdin = bytes.NewReader(data[:100_000])
	assert.Contains(t, piped.requireStatus(t, 1).stderr.String(), "41472 bytes")
	assert.Equal(t, 2*192*144*3, piped.stdout.Len())
	piped = command(t, "tensor - --raw nv12:192x144 -o kept.npy --dtype u8")
	piped.Stdin = bytes.NewReader(data[:100_000])
	piped.requireStatus(t, 1)
	shape, _ := npy(t, contents(t, "kept.partial.npy"))
	assert.Equal(t, "|u1 (2, 3, 144, 192)", shape)

	for flags, message := range map[string]string{
		"--raw nv12":                               "FORMAT:WxH",
		"--raw nv13:192x144":                       `"nv13"`,
		"--raw nv12:0x144":                         "sides",
		"--raw nv12:192x144 --pitch 100":           "pitch of 100",
		"--raw nv12:192x144 --plane-rows 100":      "100 plane rows",
		"--raw nv12:192x144 --frame-bytes 100":     "41472",
		"--raw nv12:192x144 --bayer bggr":          "not a Bayer format",
		"--raw mipi10:192x144 --black-level 1023":  "black level 1023",
		"--raw mipi10:192x144 --white-balance 1,2": "three gains",
		"--pitch 256":                              "--pitch needs --raw",
	} {
		assert.Contains(t, run(t, 2, "tensor whole.yuv -o a.npy "+flags).stderr.String(), message)
	}
}

func TestBayerOptions(t *testing.T) {
	t.Chdir(t.TempDir())
	// Blue is 300, green 500 and red 700, as little-endian words.
	require.NoError(t, os.WriteFile("a.raw", []byte{44, 1, 244, 1, 244, 1, 188, 2}, 0o644))
	got := run(t, 0, "tensor a.raw --raw bayer16:2x2 --bayer bggr --black-level 100 --white-level 1100 "+
		"--white-balance 1,1,4 -o - --dtype u8 --size 1x1")
	assert.Equal(t, []byte{153, 102, 204}, got.stdout.Bytes())
}
