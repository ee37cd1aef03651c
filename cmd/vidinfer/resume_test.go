package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/sink"
)

// takeTree reads the files in out, hidden ones too, and removes it.
func takeTree(t *testing.T) map[string][]byte {
	const folder = "out"
	files := map[string][]byte{}
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = contents(t, path)
		}
		return err
	}))
	require.NoError(t, os.RemoveAll(folder))
	return files
}

func TestKilledJobsResumeToTheSameBytes(t *testing.T) {
	modelWorkspace(t)
	for i := range 6 {
		require.NoError(t, os.MkdirAll(fmt.Sprint("in/", i), 0o755))
		require.NoError(t, os.Link([]string{"in/b.ts", "spot.mp4"}[i%2], fmt.Sprintf("in/%d/clip.mp4", i)))
	}
	random := rand.New(rand.NewPCG(6, 9))
	for _, line := range []string{
		"tensor in -o out/ --size 32x24 --index out/index.jsonl",
		"motion in -o out/ --annotate out/drawn/ --limit 20",
		"infer in -o out/ --model spotter.onnx --track --gate --limit 40",
	} {
		run(t, 0, line)
		want := takeTree(t)
		for range 2 {
			// Each kill comes soon after one more input has been finished.
			for kills, records := 0, 0; kills < 3; kills++ {
				p := command(t, line+" --resume")
				require.NoError(t, p.Start())
				require.Eventually(t, func() bool {
					found, _ := filepath.Glob("out/.vidinfer/*/*.json")
					before := records
					records = len(found)
					return records > before || records == 6
				}, eventually, time.Millisecond)
				time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
				_ = p.Process.Kill()
				_ = p.Wait()
				for path, whole := range want {
					if data, err := os.ReadFile(path); err == nil && !strings.HasSuffix(path, ".json") {
						require.True(t, bytes.Equal(whole, data), "%s has its name, but is not whole", path)
					}
				}
			}
			assert.Contains(t, run(t, 0, line+" --resume").stderr.String(), "of 7 inputs were finished already")
			got := takeTree(t)
			require.Len(t, got, len(want))
			for path, whole := range want {
				require.True(t, bytes.Equal(whole, got[path]), path)
			}
		}
	}
}

func TestResumeRedoesWhatHasChanged(t *testing.T) {
	modelWorkspace(t)
	statuses := func(flags string) []any {
		run(t, 0, "infer a.mp4 spot.mp4 --model colours.onnx --labels colours.txt --jobs 1 -o out/ --resume "+
			"--report report.jsonl "+flags)
		return column(jsonLines(t, contents(t, "report.jsonl")), "status")
	}
	assert.Equal(t, []any{"ok", "ok"}, statuses("--limit 2"))
	assert.Equal(t, []any{"skipped", "skipped"}, statuses("--limit 2 --device go"))
	assert.Equal(t, []any{"ok", "ok"}, statuses("--limit 3"))
	require.NoError(t, os.Chtimes("a.mp4", time.Time{}, time.Unix(1, 0)))
	assert.Equal(t, []any{"ok", "skipped"}, statuses("--limit 3"))
	require.NoError(t, os.Truncate("out/spot.mp4.jsonl", 0))
	assert.Equal(t, []any{"skipped", "ok"}, statuses("--limit 3"))
	for _, name := range []string{"colours.onnx", "colours.txt"} {
		require.NoError(t, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
		assert.Equal(t, []any{"ok", "ok"}, statuses("--limit 3"))
	}
	assert.Contains(t, run(t, 2, "tensor a.mp4 -o a.npy --resume").stderr.String(), "-o DIR/")
}

func TestResumeGivesMotionsLinesAgain(t *testing.T) {
	workspace(t)
	const line = "motion a.mp4 in/b.ts --limit 5 --jobs 1 -o out/ --resume"
	first, second := run(t, 0, line), run(t, 0, line)
	assert.Contains(t, second.stderr.String(), "2 of 2 inputs were finished already")
	assert.Len(t, jsonLines(t, first.stdout.Bytes()), 8)
	assert.Equal(t, first.stdout.String(), second.stdout.String())
}

func TestResumeRedoesAURLThatWasDamagedOrHasChanged(t *testing.T) {
	workspace(t)
	whole := contents(t, "in/b.ts")
	require.NoError(t, os.WriteFile("torn.ts", slices.Concat(whole[:len(whole)/2], whole[len(whole)/2+5*188:]), 0o644))
	require.NoError(t, os.Link("in/b.ts", "c.ts"))
	server := httptest.NewServer(http.FileServer(http.Dir(".")))
	defer server.Close()
	for _, step := range [][2]string{
		{"torn.ts", "damaged"}, {"torn.ts", "damaged"}, {"in/b.ts", "ok"}, {"in/b.ts", "skipped"}, {"c.ts", "ok"},
	} {
		writeFile(t, "list", fmt.Appendf(nil, `{"input": "%s/%s", "name": "door"}`, server.URL, step[0]))
		run(t, 0, "tensor @list --size 8x8 -o out/ --resume --report report.jsonl")
		assert.Equal(t, []any{step[1]}, column(jsonLines(t, contents(t, "report.jsonl")), "status"), step[0])
	}
}

func TestTwoWritersOfOneFileAreRefused(t *testing.T) {
	workspace(t)
	other, err := sink.CreateLines(t.Context(), "a.npy")
	require.NoError(t, err)
	require.NoError(t, other.Write("mine"))
	assert.Contains(t, run(t, 1, "tensor a.mp4 --limit 1 -o a.npy").stderr.String(), "another job")
	require.NoError(t, other.Close(sink.Finish))
	assert.Equal(t, "\"mine\"\n", string(contents(t, "a.npy")))
	p := run(t, 1, "tensor a.mp4 --limit 1 -o out/ --report out/a.mp4.npy")
	assert.Contains(t, p.stderr.String(), "another output")
}

// Records that users have stored must count in every later release.
func TestARecordOfFormat1(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("out/.vidinfer", 0o755))
	for name, text := range map[string]string{
		"a.mp4": "old", "out/a.mp4.npy": "whole",
		"out/.vidinfer/a.mp4.npy.json": `{"format":1,"source":"a.mp4","input":{"bytes":3,"modified":1000000000},` +
			`"start":0,"end":0,"roi":[0,0,0,0],"settings":{"--size":"8x8","command":"tensor"},"bytes":[5]}` + "\n",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
	require.NoError(t, os.Chtimes("a.mp4", time.Time{}, time.Unix(1, 0)))
	for _, flags := range []string{"--size 8x8 --fit stretch", "--size 8 --fit STRETCH --dtype float32"} {
		p := run(t, 0, "tensor a.mp4 -o out/ --resume "+flags)
		assert.Contains(t, p.stderr.String(), "1 of 1 inputs were finished already")
	}
}

func TestResumeTakesEverySpellingOfASetting(t *testing.T) {
	modelWorkspace(t)
	const line = "infer spot.mp4 --model spotter.onnx --then colours.onnx --limit 1 -o out/ --resume "
	run(t, 0, line+"--format jsonl --precision f32 --size 96x96 --dtype f32 --device go "+
		"--then-size 8x8 --then-dtype f32 --then-head classify")
	p := run(t, 0, line+"--format JSONL --precision Float32 --size 96 --dtype FP32 --device GO "+
		"--then-size 8 --then-dtype float32 --then-head Classify")
	assert.Contains(t, p.stderr.String(), "1 of 1 inputs were finished already")
}

func TestTheSummaryListsWhatFailed(t *testing.T) {
	workspace(t)
	long := strings.Repeat("x", 250) + ".ts"
	require.NoError(t, os.Link("in/b.ts", long))
	require.NoError(t, os.Link("in/b.ts", "a.mp4.partial"))
	p := run(t, 1, "tensor missing.mp4 "+long+" a.mp4 a.mp4.partial --limit 2 --jobs 1 -o out/")
	_, summary, _ := strings.Cut(p.stderr.String(), "2 of 4 inputs failed:\n")
	assert.Regexp(t, `^  missing.mp4: no such file.*\n  x+.ts: writing out/x+.ts.npy: file name too long\n$`, summary)
	assert.FileExists(t, "out/a.mp4.npy")
	assert.FileExists(t, "out/a.mp4.partial~2.npy")
}

func TestAnOutputThatLeadsToAStandardStreamIsThatStream(t *testing.T) {
	workspace(t)
	require.NoError(t, os.Symlink("/proc/self/fd/1", "stdout"))
	redirected, err := os.Create("got.jsonl")
	require.NoError(t, err)
	p := command(t, "tensor a.mp4 --limit 1 -o a.npy --report stdout")
	p.Stdout = redirected
	p.requireStatus(t, 0)
	assert.Equal(t, []any{"ok"}, column(jsonLines(t, contents(t, "got.jsonl")), "status"))
}
