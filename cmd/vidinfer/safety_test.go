package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

// rowsByFile gives the rows of each 8x8 tensor in the folder out.
func rowsByFile(t *testing.T) map[string]int {
	rows := map[string]int{}
	require.NoError(t, fs.WalkDir(os.DirFS("out"), ".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".npy" {
			rows[path] = rowsIn(t, contents(t, "out/"+path), 768)
		}
		return err
	}))
	return rows
}

func TestAnotherSourcesResultIsNeverReplaced(t *testing.T) {
	workspace(t)
	writeFile(t, "day1/cam.mp4", contents(t, "a.mp4"))
	writeFile(t, "day2/cam.mp4", contents(t, "in/b.ts"))
	const flags = " --size 8x8 -o out/ --resume"
	run(t, 0, "tensor day1"+flags)
	told := run(t, 0, "tensor day2"+flags).stderr.String()
	assert.Contains(t, told, "so that of day2/cam.mp4 goes to out/day2/cam.mp4.npy")
	for _, day := range []string{"day1", "day2"} {
		assert.Contains(t, run(t, 0, "tensor "+day+flags).stderr.String(), "1 of 1 inputs were finished already")
	}
	p := command(t, "tensor cam.mp4 --size 8x8 -o ../out/")
	p.Dir = "day2"
	p.requireStatus(t, 0)
	assert.Equal(t, map[string]int{"cam.mp4.npy": 300, "day2/cam.mp4.npy": 100}, rowsByFile(t))

	for _, day := range []string{"day1", "day2"} {
		run(t, 0, "motion --limit 3 --annotate drawn/ "+day)
	}
	assert.FileExists(t, "drawn/day2/cam.mp4.mp4")
}

func TestURLsThatDifferInTheirQueryKeepTheirResults(t *testing.T) {
	workspace(t)
	files := map[string]string{"1": "a.mp4", "2": "in/b.ts"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, files[r.FormValue("id")+r.FormValue("key")])
	}))
	defer server.Close()
	for _, name := range []string{"id", "key"} {
		first, second := server.URL+"/v.mp4?"+name+"=1", server.URL+"/v.mp4?"+name+"=2"
		for _, inputs := range []string{first, second} {
			run(t, 0, "tensor --size 8x8 -o out/ --resume "+inputs)
		}
		resumed := run(t, 0, "tensor --size 8x8 -o out/ --resume "+second+" "+first)
		assert.Contains(t, resumed.stderr.String(), "2 of 2 inputs were finished already")
		assert.ElementsMatch(t, []int{300, 100}, slices.Collect(maps.Values(rowsByFile(t))))
		require.NoError(t, os.RemoveAll("out"))
	}
}

func TestResumeAsksWhetherAURLHasChanged(t *testing.T) {
	workspace(t)
	var tag atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", tag.Load().(string))
		http.ServeFile(w, r, "a.mp4")
	}))
	defer server.Close()
	for _, step := range [][3]string{
		{`"1"`, "first", "ok"}, {`"1"`, "first", "skipped"}, {`"1"`, "resigned", "skipped"}, {`"2"`, "first", "ok"},
	} {
		tag.Store(step[0])
		signed := server.URL + "/a.mp4?X-Amz-Credential=" + step[1] + "&X-Amz-Date=" + strconv.Itoa(len(step[1]))
		run(t, 0, "tensor --size 8x8 --limit 2 -o out/ --resume --report r.jsonl "+signed)
		assert.Equal(t, []any{step[2]}, column(jsonLines(t, contents(t, "r.jsonl")), "status"), step)
	}
	assert.Len(t, rowsByFile(t), 1)
	for path, data := range takeTree(t) {
		assert.NotContains(t, path+string(data), "first")
	}
}

func TestAURLsRecordOfFormat1(t *testing.T) {
	t.Chdir(t.TempDir())
	host := testserver.Loopback(testserver.Port())
	writeFile(t, "out/"+host+"/a.mp4.npy", []byte("whole"))
	record := `{"format":1,"source":"http://ann@` + host + `/a.mp4?jwt=1\u0026token=***","input":null,` +
		`"start":0,"end":0,"roi":[0,0,0,0],"settings":{"command":"tensor"},"bytes":[5]}` + "\n"
	writeFile(t, "out/.vidinfer/"+host+"/a.mp4.npy.json", []byte(record))
	const line = "tensor -o out/ --resume http://ann:pw@%s/a.mp4?jwt=%d&token=2"
	assert.Contains(t, run(t, 0, fmt.Sprintf(line, host, 1)).stderr.String(), "1 of 1 inputs were finished already")
	assert.Contains(t, run(t, 1, fmt.Sprintf(line, host, 2)).stderr.String(), "refused")
}

func TestAFailedInputLeavesAnEarlierSharedOutput(t *testing.T) {
	modelWorkspace(t)
	for line, outputs := range map[string][]string{
		"tensor --size 8x8 -o all.npy --index all.jsonl": {"all.npy", "all.jsonl"},
		"infer --model colours.onnx -o found.jsonl":      {"found.jsonl"},
	} {
		run(t, 0, line+" --limit 2 a.mp4 in/b.ts")
		before := map[string][]byte{}
		for _, name := range outputs {
			before[name] = contents(t, name)
		}
		assert.Contains(t, run(t, 1, line+" --limit 2 a.mp4 typo.mp4").stderr.String(), "the earlier "+outputs[0]+" stays")
		for _, name := range outputs {
			assert.Equal(t, before[name], contents(t, name))
			assert.FileExists(t, strings.Replace(name, ".", ".partial.", 1))
		}
	}
	assert.Equal(t, 2, rowsIn(t, contents(t, "all.partial.npy"), 768))
	assert.Equal(t, "all.partial.npy", jsonLines(t, contents(t, "all.partial.jsonl"))[0]["file"])
}

func TestNaNFailsItsInputAlone(t *testing.T) {
	modelWorkspace(t)
	const oneBlackFrame = `-f lavfi -i color=gray:s=64x64:d=4,drawbox=c=black:t=fill:enable=eq(n\,3) -c:v ffv1`
	writeFile(t, "dark.mkv", contents(t, testclip.Make(t, "dark.mkv", oneBlackFrame)))
	// The root of a level below 0.1 is NaN.
	poisoned := func(name string, values []float32, shape ...int) []byte {
		g := tm.New(tm.F32, 1, 3, 32, 32)
		mean := g.Op("ReduceMean", tm.Input, tm.Ints("axes", 1, 2, 3), tm.Int("keepdims", 0))
		level := g.Op("Sqrt", g.Op("Sub", mean, g.Floats([]float32{0.1})))
		zeroOrNaN := g.Op("Mul", level, g.Floats([]float32{0}))
		return g.Output(name, g.Op("Add", zeroOrNaN, g.Floats(values, shape...)), tm.F32, shape...).Bytes()
	}
	writeFile(t, "classes.onnx", poisoned("logits", []float32{1, 2, 3}, 1, 3))
	writeFile(t, "boxes.onnx", poisoned("output0", []float32{1, 1, 9, 9, 0.9, 0}, 1, 1, 6))
	for _, model := range []string{"classes.onnx", "boxes.onnx"} {
		p := run(t, 1, "infer dark.mkv spot.mp4 --mean 0 --std 1 --report r.jsonl --model "+model)
		assert.Contains(t, p.stderr.String(), "dark.mkv: frame 3: model "+model+" gives NaN")
		assert.Len(t, jsonLines(t, p.stdout.Bytes()), 3+10)
		assert.ElementsMatch(t, []any{"failed", "ok"}, column(jsonLines(t, contents(t, "r.jsonl")), "status"))
	}
}

func TestMotionSaysWhatToDoWithPictures(t *testing.T) {
	workspace(t)
	run(t, 0, "tensor a.mp4 --limit 1 -o one.png")
	told := run(t, 1, "motion one.png").stderr.String()
	assert.Contains(t, told, "one.png: it is a single picture, and motion needs a video")
	assert.Contains(t, run(t, 0, "motion a.mp4 --limit 1").stderr.String(), "only one frame is selected")
}

func TestLimitsAreRefusedByName(t *testing.T) {
	workspace(t)
	assert.Contains(t, run(t, 2, "tensor a.mp4 -o a.npy --size 16384x16384").stderr.String(), "at most 67108864 pixels")
	assert.Contains(t, run(t, 1, "tensor a.mp4 -o a.npy --size 8192x8192 --batch 64").stderr.String(), "48 GiB")

	const fragmented = " -g 25 -movflags frag_keyframe+empty_moov"
	data := contents(t, testclip.Make(t, "fragments.mp4", testclip.Moving+" "+testclip.X264+fragmented))
	data[bytes.Index(data, []byte("trun"))+8] = 2
	writeFile(t, "bad.mp4", data)
	corrupt := run(t, 1, "tensor bad.mp4 -o a.npy")
	assert.Contains(t, corrupt.stderr.String(), "bad.mp4: it is corrupt: a trun box claims 33554457 samples")

	p := command(t, "tensor a.mp4 -o a.npy")
	p.Path, p.Args = testserver.Need(t, "prlimit", "util-linux"), append([]string{"prlimit", "--nofile=10"}, p.Args...)
	p.requireStatus(t, 1)
	assert.Contains(t, p.stderr.String(), "too many open files: the process may have 10 file descriptors")
}

func TestThePageAnswersOnlyToItsOwnNamesAndPassword(t *testing.T) {
	workspace(t)
	address := testserver.Loopback(testserver.Port())
	p := command(t, "tensor --live a.mp4 --size 8x8 -o a.npy --serve-host proxy.example --serve "+address)
	p.Env = append(p.Env, "VIDINFER_SERVE_PASSWORD=open sesame")
	require.NoError(t, p.Start())
	defer func() { _, _ = p.Process.Kill(), p.Wait() }()
	awaitStatus(t, "http://"+address+"/healthz", http.StatusOK)
	for _, c := range []struct {
		host, password string
		want           int
	}{
		{address, "open sesame", 200},
		{"localhost:1", "open sesame", 200},
		{"PROXY.example", "open sesame", 200},
		{address, "", 401},
		{address, "open", 401},
		{"other.example", "open sesame", 421},
		{"localhost.other.example", "open sesame", 421},
	} {
		for _, path := range []string{"/", "/sources", "/metrics"} {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
			require.NoError(t, err)
			request.Host = c.host
			request.SetBasicAuth("anyone", c.password)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, c.want, response.StatusCode, "%v %s", c, path)
		}
	}
}

func TestAKernelsPrintfCannotSpoilTensors(t *testing.T) {
	workspace(t)
	writeFile(t, "loud.cl", []byte(`kernel void loud(global const float *in, global float *out) { printf("here"); }`))
	assert.Contains(t, run(t, 2, "tensor a.mp4 --kernel loud.cl -o -").stderr.String(), "calls printf")
}
