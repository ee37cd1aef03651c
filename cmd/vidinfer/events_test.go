package main

import (
	"fmt"
	"image/jpeg"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// pacingFootage shows a red box whose middle goes from x = 40 to 152 in 2 s, and back. Its lower edge is at y = 72.
func pacingFootage(t *testing.T) string {
	const scene = "-f lavfi -i color=gray:s=192x96:r=10:d=4[a];color=red:s=64x48:r=10:d=4[b];" +
		"[a][b]overlay=x=120-56*abs(t-2):y=24 "
	return testclip.Make(t, "pacing.mp4", scene+testclip.X264+" -g 5 -bf 0")
}

const (
	pacingRules = " --events --line door=96,0,96,96 --zone desk=124,0,192,0,192,96,124,96"
	pacingStory = "start, cross door forward, enter desk, exit desk, cross door backward, end"
)

func eventWorkspace(t *testing.T) {
	clip := pacingFootage(t)
	modelWorkspace(t)
	require.NoError(t, os.WriteFile("pacing.mp4", contents(t, clip), 0o644))
}

// storyOf words the events of one source.
func storyOf(lines []map[string]any, source string) string {
	var events []string
	for _, line := range lines {
		if line["source"] != source {
			continue
		}
		words := fmt.Sprint(line["event"])
		for _, field := range []string{"line", "direction", "zone"} {
			if value, isSet := line[field]; isSet {
				words += fmt.Sprint(" ", value)
			}
		}
		events = append(events, words)
	}
	return strings.Join(events, ", ")
}

// framesOfClip decodes a clip, and fails at any damage.
func framesOfClip(t *testing.T, path string) int {
	return len(testclip.FFmpeg(t, "-xerror", "-i", path, "-fps_mode", "passthrough", "-s", "2x2", "-pix_fmt", "gray",
		"-f", "rawvideo", "-")) / 4
}

// isRedAtItsBox reports whether an event's snapshot shows the object where the event says that it is.
func isRedAtItsBox(t *testing.T, path string, box []any) bool {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	picture, err := jpeg.Decode(file)
	require.NoError(t, err)
	for _, x := range []float64{box[0].(float64) + 4, box[2].(float64) - 4} {
		if red, green, _, _ := picture.At(int(x), 30).RGBA(); red < 2*green {
			return false
		}
	}
	return true
}

func TestEventsWithTheirFiles(t *testing.T) {
	eventWorkspace(t)
	require.NoError(t, os.WriteFile("list", []byte(`{"input":"pacing.mp4","name":"../../up"}`), 0o644))
	line := "infer @list --model spotter.onnx --snapshots seen --clips seen --around 0.5,1 --annotate drawn.mp4"
	lines := jsonLines(t, run(t, 0, line+pacingRules).stdout.Bytes())
	require.Equal(t, pacingStory, storyOf(lines, "../../up"))
	assert.InDeltaSlice(t, []any{0, 1, 1.5, 2.5, 3, 3.9}, column(lines, "time"), 0.11)
	assert.InDelta(t, 1, lines[3]["dwell"], 0.01)
	for _, event := range lines {
		assert.Regexp(t, `^seen/[-\w]+/0-up/00000\d-[-a-z]+\.jpg$`, event["snapshot"])
		assert.True(t, isRedAtItsBox(t, event["snapshot"].(string), event["box"].([]any)), event)
	}
	assert.InDelta(t, 16, framesOfClip(t, lines[1]["clip"].(string)), 1)
	assert.Equal(t, 40, framesOfClip(t, "drawn.mp4"))

	again := jsonLines(t, run(t, 0, line+" --limit 5 --events --zone ../..=0,0,99,0,99,99,0,99").stdout.Bytes())
	assert.NotEqual(t, filepath.Dir(lines[0]["snapshot"].(string)), filepath.Dir(again[0]["snapshot"].(string)))
	assert.Regexp(t, `/0-up/000002-enter-_____\.jpg$`, again[1]["snapshot"])
	assert.Equal(t, again[0]["clip"], again[1]["clip"], "the events of one frame share a clip")
}

func TestEventsOfInputsWithTheirOwnRules(t *testing.T) {
	eventWorkspace(t)
	list := "\ufeff" + strings.Join([]string{
		`{"input":"pacing.mp4","name":"flags"}`,
		`{"input":"pacing.mp4","name":"own","lines":{"gate":[[96,96],[96,0]]},"zones":[],"classes":["spot"]}`,
		`{"input":"pacing.mp4","name":"nobody","roi":[0,80,192,96]}`,
		`{"input":"pacing.mp4","name":"outside","zones":{"far":[200,0,300,0,300,50]}}`,
		`{"input":"pacing.mp4","name":"cats","classes":"cat"}`,
		`{"input":"pacing.mp4","name":"odd","zones":{"desk":[1,2,3]}}`,
	}, "\r\n")
	require.NoError(t, os.WriteFile("list", []byte(list), 0o644))
	p := run(t, 1, "infer @list --model spotter.onnx -o out/"+pacingRules)
	story := func(name string) string { return storyOf(jsonLines(t, contents(t, "out/"+name+".jsonl")), name) }
	assert.Equal(t, pacingStory, story("flags"))
	assert.Equal(t, "start, cross gate backward, cross gate forward, end", story("own"))
	assert.Empty(t, story("nobody"))
	assert.Contains(t, p.stderr.String(), "3 of 6 inputs failed")
	assert.Contains(t, p.stderr.String(), `outside: zone "far": it lies outside the picture, which is 192x96`)
	assert.Contains(t, p.stderr.String(), `cats: model spotter.onnx: it has no class "cat"`)
	assert.Contains(t, p.stderr.String(), `@list: line 6: zone "desk": it has 3 numbers`)

	list = strings.Replace(list, "gate", "arch", 1)
	require.NoError(t, os.WriteFile("list", []byte(list), 0o644))
	p = run(t, 1, "infer @list --model spotter.onnx -o out/ --resume"+pacingRules)
	assert.Contains(t, p.stderr.String(), "2 of 6 inputs were finished already")
	assert.Contains(t, story("own"), "cross arch")
}

func TestInputsHaveTheirOwnClasses(t *testing.T) {
	modelWorkspace(t)
	list := `{"input":"spot.mp4","name":"own","classes":["blue"]}` + "\nspot.mp4"
	require.NoError(t, os.WriteFile("list", []byte(list), 0o644))
	p := run(t, 0, "infer @list --model colours.onnx --labels colours.txt --classes green --limit 2 --batch 4")
	labels := map[any][]any{}
	for _, line := range jsonLines(t, p.stdout.Bytes()) {
		for _, class := range line["classes"].([]any) {
			labels[line["source"]] = append(labels[line["source"]], class.(map[string]any)["label"])
		}
	}
	assert.Equal(t, map[any][]any{"own": {"blue", "blue"}, "spot.mp4": {"green", "green"}}, labels)
}

func TestEventsOutlastAFullDisk(t *testing.T) {
	eventWorkspace(t)
	run(t, 0, "infer pacing.mp4 --model spotter.onnx --limit 1") // fills the caches, which could not be written later
	p := command(t, "infer pacing.mp4 --model spotter.onnx --snapshots seen --clips seen --annotate drawn.mp4"+pacingRules)
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	p.Path, p.Args = shell, append([]string{"sh", "-c", `ulimit -f 1; exec "$0" "$@"`, p.Path}, p.Args[1:]...)
	p.requireStatus(t, 1)
	assert.Equal(t, pacingStory, storyOf(jsonLines(t, p.stdout.Bytes()), "pacing.mp4"))
	assert.Equal(t, 1, strings.Count(p.stderr.String(), "snapshots cannot be written"), p.stderr.String())
	assert.Contains(t, p.stderr.String(), "6 of 6 snapshots were not written")
	requireNoFiles(t, "seen/*/*/*")
}

func TestEventFlagsThatAreWrong(t *testing.T) {
	workspace(t)
	for flags, want := range map[string]string{
		"--zone a=0,0,9,0,9,9":                      "--zone needs --events",
		"--events --zone desk=0,0,9,9,9,0,0,9":      `zone "desk": its outline crosses itself`,
		"--events --line a=0,0,9,9 --line a=0,9,9,": `line "a": "" is not a number`,
		"--events --around 3":                       "--around needs --clips",
		"--events -o a.npy":                         "a.npy cannot hold events",
	} {
		assert.Contains(t, run(t, 2, "infer a.mp4 --model m.onnx "+flags).stderr.String(), want)
	}
}

func TestAShapeOutsideTheRegionFailsItsInput(t *testing.T) {
	eventWorkspace(t)
	const job = "infer pacing.mp4 --model spotter.onnx --limit 1 --events --roi 40,10,150,80 "
	for _, shape := range []string{"--line a=0,90,192,90", "--zone a=0,0,30,0,30,96"} {
		assert.Contains(t, run(t, 1, job+shape).stderr.String(),
			`"a": it lies outside the region of interest, which is 40,10,150,80`)
	}
	run(t, 0, job+"--line a=0,50,192,50 --zone a=0,0,192,0,192,96,0,96")
}

func TestResumingMakesMissingSnapshotsAndClips(t *testing.T) {
	eventWorkspace(t)
	const job = "infer pacing.mp4 --model spotter.onnx --limit 5 --events -o out/ --resume --snapshots s --clips c"
	const skipped = "finished already"
	run(t, 0, job)
	assert.Contains(t, run(t, 0, job).stderr.String(), skipped)
	for _, field := range []string{"snapshot", "clip"} {
		lastFile := func() string { return jsonLines(t, contents(t, "out/pacing.mp4.jsonl"))[1][field].(string) }
		require.NoError(t, os.Remove(lastFile()))
		assert.NotContains(t, run(t, 0, job).stderr.String(), skipped)
		assert.FileExists(t, lastFile())
	}
}
