package main

import (
	"bytes"
	"image"
	_ "image/jpeg"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// editedClip has 75 frames, with a cut at frame 20 and a dissolve from frame 40 to 55.
func editedClip(t *testing.T) string {
	const recipe = "-filter_complex testsrc=s=160x96:r=25:d=0.8,format=yuv420p[a];" +
		"mandelbrot=s=160x96:r=25:end_scale=2.9,trim=0:1.4,format=yuv420p[b];" +
		"testsrc2=s=160x96:r=25:d=1.4,format=yuv420p[c];[b][c]xfade=duration=0.6:offset=0.8[d];[a][d]concat "
	return testclip.Make(t, "edited.mp4", recipe+testclip.X264)
}

func pictureSize(t *testing.T, path string) image.Point {
	t.Helper()
	config, _, err := image.DecodeConfig(bytes.NewReader(contents(t, path)))
	require.NoError(t, err)
	return image.Pt(config.Width, config.Height)
}

func namesIn(t *testing.T, folder string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestShotsOnEachDevice(t *testing.T) {
	job := "shots " + editedClip(t)
	want := jsonLines(t, run(t, 0, job+" --batch 7").stdout.Bytes())
	require.Equal(t, []any{"start", "cut", "dissolve"}, column(want, "transition"))
	assert.Subset(t, want[0], map[string]any{"frame": 0.0, "end_frame": 20.0, "end_time": 0.8})
	assert.InDelta(t, 47, want[2]["frame"], 6)
	assert.Subset(t, want[2], map[string]any{"end_frame": 75.0, "end_time": 3.0})
	for _, device := range devicetest.Names() {
		if device != "go" { // its search is slow, and the motion tests compare it with the others
			assert.Equal(t, want, jsonLines(t, run(t, 0, job+" --device "+device).stdout.Bytes()), device)
		}
	}
}

func TestShotsOfPartsAndPictures(t *testing.T) {
	clip, resized := editedClip(t), testclip.Awkward(t)["size_change.ts"]
	t.Chdir(t.TempDir())
	part := jsonLines(t, run(t, 0, "shots "+clip+" --fps 5 --start 0.4 --end 1.5").stdout.Bytes())
	assert.Equal(t, []any{10.0, 20.0}, column(part, "frame"))
	assert.Equal(t, []any{20.0, 38.0}, column(part, "end_frame"))

	lines := jsonLines(t, run(t, 0, "shots "+resized+" --frames 90-110 --pictures s_%d.jpg").stdout.Bytes())
	assert.Subset(t, lines[0], map[string]any{"frame": 90.0, "picture": "s_90.jpg"})
	assert.Equal(t, 111.0, lines[len(lines)-1]["end_frame"])
	still := jsonLines(t, run(t, 0, "shots s_90.jpg").stdout.Bytes())
	require.Len(t, still, 1)
	assert.Subset(t, still[0], map[string]any{"frame": 0.0, "end_frame": 1.0, "end_time": 0.0, "transition": "start"})

	assert.Contains(t, run(t, 2, "shots s_90.jpg --pictures s_%d.jpg").stderr.String(), "would overwrite an input")
	assert.Contains(t, run(t, 2, "shots s_90.jpg --pictures one.jpg").stderr.String(), "want a folder")
}

func TestShotsResume(t *testing.T) {
	clip := contents(t, editedClip(t))
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("a.mp4", clip, 0o644))
	require.NoError(t, os.WriteFile("b.mp4", clip, 0o644))
	const job = "shots a.mp4 b.mp4 --limit 30 -o out/ --pictures out/ --resume --report report.jsonl"
	run(t, 1, job+" missing.mp4")
	lines := jsonLines(t, contents(t, "out/b.mp4.jsonl"))
	require.Equal(t, []any{"out/b.mp4.shots/000000.jpg", "out/b.mp4.shots/000020.jpg"}, column(lines, "picture"))
	assert.Equal(t, image.Pt(160, 96), pictureSize(t, "out/b.mp4.shots/000020.jpg"))
	requireNoFiles(t, "out/missing*")

	require.NoError(t, os.Remove("out/b.mp4.shots/000020.jpg"))
	assert.Contains(t, run(t, 0, job).stderr.String(), "1 of 2 inputs were finished already")
	assert.FileExists(t, "out/b.mp4.shots/000020.jpg")
}

func TestLiveShotsEndWhenTheJobIsStopped(t *testing.T) {
	t.Parallel()
	const recipe = "-i {} -vf tpad=stop_mode=clone:stop_duration=60 "
	p := startLive(t, "shots --live -o s.jsonl --pictures p/ "+
		testclip.Make(t, "held.mp4", recipe+testclip.X264, editedClip(t)))
	p.awaitLines("s.partial.jsonl", 0, 1)
	p.interrupt()
	lines := jsonLines(t, contents(t, p.path("s.partial.jsonl")))
	require.GreaterOrEqual(t, len(lines), 2)
	last := lines[len(lines)-1]
	assert.Equal(t, lines[len(lines)-2]["end_frame"], last["frame"])
	assert.Greater(t, last["end_time"], 4.0)
	assert.FileExists(t, filepath.Join(p.Dir, last["picture"].(string)))
}

func TestTheLastShotEndsWithTheSelection(t *testing.T) {
	job := "shots " + editedClip(t) + " "
	for selection, want := range map[string]float64{
		"--frames 0,10,40": 41, "--times 0,0.4,1.6": 41, "--fps 2": 75, "--fps 2 --end 2": 50, "--fps 0.25": 75,
	} {
		lines := jsonLines(t, run(t, 0, job+selection).stdout.Bytes())
		assert.Equal(t, want, lines[len(lines)-1]["end_frame"], selection)
		assert.InDelta(t, want/25, lines[len(lines)-1]["end_time"], 1e-6, selection)
	}
}
