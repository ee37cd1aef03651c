package main

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func TestEveryOutputHoldsTheSameFrames(t *testing.T) {
	workspace(t)
	const job = "tensor a.mp4 --frames 2,7-8 --size 32x16 --dtype u8 --layout nhwc -o "
	raw := run(t, 0, job+"-").stdout.Bytes()
	require.Len(t, raw, 3*16*32*3)

	run(t, 0, job+"out.npy --index out.jsonl")
	header, data := npy(t, contents(t, "out.npy"))
	assert.Equal(t, "|u1 (3, 16, 32, 3)", header)
	assert.Equal(t, raw, data)
	want := map[string]any{"source": "a.mp4", "frame": 7.0, "time": 0.28, "pts": 0.28, "file": "out.npy", "row": 1.0}
	assert.Equal(t, want, jsonLines(t, contents(t, "out.jsonl"))[1])

	run(t, 0, job+"out.safetensors")
	file := contents(t, "out.safetensors")
	assert.JSONEq(t, `{"frames":{"dtype":"U8","shape":[3,16,32,3],"data_offsets":[0,4608]}}`, string(file[8:8+file[0]]))
	assert.Equal(t, raw, file[8+file[0]:])

	run(t, 0, job+"out.png --dtype f32 --layout nchw --channels bgr --mean 0.1,0.2,0.3 --std 0.5")
	sheet, err := png.Decode(bytes.NewReader(contents(t, "out.png")))
	require.NoError(t, err)
	assert.Equal(t, "(64,32)", sheet.Bounds().Size().String())
	r, g, b, _ := sheet.At(32, 0).RGBA()
	assert.InDeltaSlice(t, []uint32{r >> 8, g >> 8, b >> 8}, raw[16*32*3:][:3], 1)

	piped := command(t, "tensor - --frames 2,7-8 --size 32x16 --dtype u8 --layout nhwc -o -")
	piped.Stdin = bytes.NewReader(contents(t, "a.mp4"))
	assert.Equal(t, raw, piped.requireStatus(t, 0).stdout.Bytes())
	requireNoFiles(t, "*.partial.*")
}

func TestAFolderGetsAFileForEachInputThatWorks(t *testing.T) {
	workspace(t)
	require.NoError(t, os.WriteFile("in/bad.mp4", []byte("not a video"), 0o644))
	p := run(t, 1, "tensor . -o out/ --frames 5,200 --jobs 1 --index index.jsonl --report report.jsonl")
	assert.Contains(t, p.stderr.String(),
		"in/b.ts: the selection cannot be met: frame 200 is past the end, since there are 100 frames")
	header, _ := npy(t, contents(t, "out/a.mp4.npy"))
	assert.Equal(t, "<f4 (2, 3, 144, 192)", header)
	requireNoFiles(t, "out/in/*")
	assert.Equal(t, []any{"out/a.mp4.npy", "out/a.mp4.npy"}, column(jsonLines(t, contents(t, "index.jsonl")), "file"))
	assert.Equal(t, []any{"ok", "failed", "failed"}, column(jsonLines(t, contents(t, "report.jsonl")), "status"))

	require.NoError(t, os.Remove("in/bad.mp4"))
	for range 2 { // the second time, the first's pictures are not inputs
		run(t, 0, "tensor . -o sheets/ --format png --limit 1 --report report.jsonl")
		assert.ElementsMatch(t, []any{"a.mp4", "in/b.ts"}, column(jsonLines(t, contents(t, "report.jsonl")), "source"))
	}
}

func TestWrongCalls(t *testing.T) {
	workspace(t)
	for _, flags := range []string{
		"--every 0", "--every 2 --fps 1", "--fps 1/0", "--frames 5-2", "--start 2 --end 1", "--end 0", "--start soon",
		"--size 64x", "--size 0", "--size 99999x2", "--fit zoom", "--pad 256", "--mean 1,2", "--dtype bf16",
		"--dtype float64", "--roi 5,5,1,1", "--device tpu", "--decode magic",
		"--tonemap on", "--nonsense", "-o x.csv", "--index x.npy", "--report a.mp4", "- -", "- --count 2",
	} {
		assert.Contains(t, run(t, 2, "tensor a.mp4 -o x.npy "+flags).stderr.String(), "--help")
	}
	require.NoError(t, os.WriteFile("list.jsonl", []byte("a.mp4"), 0o644))
	run(t, 2, "tensor @list.jsonl -o x.npy --index list.jsonl")
	run(t, 2, "nonsense")
	requireNoFiles(t, "x.*")
}

func TestSlipsAreToldHowToMend(t *testing.T) {
	workspace(t)
	for _, c := range []struct {
		status       int
		line, advice string
	}{
		{2, "tensor -o x.npy", "give an INPUT"},
		{2, "tensor a.mp4", "-o out.npy"},
		{2, "tensor a.mp4 -o x.npy --antialias false", "--antialias=false"},
		{2, "motion a.mp4 -o x.jsonl", "> x.jsonl"},
		{1, "infer a.mp4 --model owner/repo", "hf:owner/repo"},
		{0, "tensor a.mp4 -o y.npy --limit 1 --mean 124,116,104", "add --scale 255\nvidinfer: 1 frame in"},
	} {
		assert.Contains(t, run(t, c.status, c.line).stderr.String(), c.advice)
	}
	scaled := run(t, 0, "tensor a.mp4 -o y.npy --limit 1 --mean 124,116,104 --scale 255")
	assert.NotContains(t, scaled.stderr.String(), "warning")
	requireNoFiles(t, "x.*")
}

func TestFailuresLeaveNoOutput(t *testing.T) {
	workspace(t)
	for line, complaint := range map[string]string{
		"a.mp4 -o x.npy --start 99":        "a.mp4: the selection",
		"a.mp4 -o x.npy --device opencl:9": "opencl:9",
		"a.mp4 -o a.mp4/x.npy":             "writing a.mp4/x.npy: not a directory",
		"@nothing -o x.npy":                "@nothing",
	} {
		assert.Contains(t, run(t, 1, "tensor "+line).stderr.String(), complaint)
		requireNoFiles(t, "x.*")
	}
}

func TestAnInputOfAnotherSizeFailsAlone(t *testing.T) {
	workspace(t)
	mixed := run(t, 1, "tensor a.mp4 in/b.ts a.mp4 --jobs 1 --limit 2 -o x.npy --report r.jsonl")
	assert.Contains(t, mixed.stderr.String(), "give --size")
	assert.Equal(t, []any{"ok", "failed", "ok"}, column(jsonLines(t, contents(t, "r.jsonl")), "status"))
	header, _ := npy(t, contents(t, "x.npy"))
	assert.Equal(t, "<f4 (4, 3, 144, 192)", header)
}

func TestAFullDiskAndAClosedPipeAreErrors(t *testing.T) {
	workspace(t)
	limited := command(t, "tensor a.mp4 -o x.npy --device go")
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	limited.Path, limited.Args = shell, append([]string{"sh", "-c", `ulimit -f 2000; exec "$@"`, "sh"}, limited.Args...)
	assert.Contains(t, limited.requireStatus(t, 1).stderr.String(), "writing x.npy: file too large")
	requireNoFiles(t, "x.*")

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	reader, closed, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	for complaint, out := range map[string]*os.File{"no space left on device": full, "broken pipe": closed} {
		p := command(t, "tensor a.mp4 -o -")
		p.Stdout = out
		assert.Contains(t, p.requireStatus(t, 1).stderr.String(), "writing standard output: "+complaint)
		require.NoError(t, out.Close())
	}
}

func TestASignalLeavesAValidPartialOutput(t *testing.T) {
	workspace(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		require.NoError(t, os.RemoveAll("x.partial.npy"))
		p := command(t, "tensor - -o x.npy --index x.jsonl --report report.jsonl")
		stdin, err := p.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, p.Start())
		_, err = stdin.Write(bytes.Repeat(contents(t, "in/b.ts"), 4))
		require.NoError(t, err)
		require.Eventually(t, func() bool {
			info, err := os.Stat("x.partial.npy")
			return err == nil && info.Size() > 0
		}, time.Minute, 10*time.Millisecond)
		require.NoError(t, p.Process.Signal(signal))
		p.requireStatus(t, 128+int(signal))

		index := jsonLines(t, contents(t, "x.partial.jsonl"))
		header, data := npy(t, contents(t, "x.partial.npy"))
		assert.Equal(t, fmt.Sprintf("<f4 (%d, 3, 96, 160)", len(index)), header)
		assert.Len(t, data, len(index)*3*96*160*4)
		assert.Equal(t, "x.partial.npy", index[0]["file"])
		assert.Equal(t, []any{"skipped"}, column(jsonLines(t, contents(t, "report.jsonl")), "status"))
		assert.NoFileExists(t, "x.npy")
	}
}

func TestDamageIsAWarningUnlessStrict(t *testing.T) {
	workspace(t)
	data := contents(t, "in/b.ts")
	require.NoError(t, os.WriteFile("hurt.ts", append(data[:188*100:188*100], data[188*110:]...), 0o644))
	assert.Contains(t, run(t, 0, "tensor hurt.ts -o x.npy --report r.jsonl").stderr.String(), "warning: hurt.ts: damaged")
	assert.Equal(t, "damaged", jsonLines(t, contents(t, "r.jsonl"))[0]["status"])
	run(t, 1, "tensor hurt.ts -o y.npy --strict")
	requireNoFiles(t, "y.*")
}

func TestTimesAndNumberedPictures(t *testing.T) {
	workspace(t)
	testclip.FFmpeg(t, "-i", "a.mp4", "-frames:v", "20", "frame_%04d.png")
	frames := func(flags string) []any {
		run(t, 0, "tensor --device go -o out.npy --index out.jsonl "+flags)
		return column(jsonLines(t, contents(t, "out.jsonl")), "frame")
	}
	assert.Equal(t, []any{1.0, 12.0}, frames("a.mp4 --times 0.5,0.079"))
	assert.Equal(t, []any{2.0}, frames("a.mp4 --times 0.079 --tolerance 2ms"))
	assert.Equal(t, []any{5.0, 19.0}, frames("frame_%04d.png --frame-rate 10 --times 0.5,1.95"))
	run(t, 1, "tensor a.mp4 --device go -o out.npy --times 0.079 --tolerance 0")
	run(t, 2, "tensor a.mp4 --device go -o out.npy --tolerance 1")
	run(t, 2, "tensor a.mp4 --device go -o out.npy --frame-rate 10")
	assert.Len(t, jsonLines(t, run(t, 0, "motion frame_%04d.png --device go").stdout.Bytes()), 19)
}
