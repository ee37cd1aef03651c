package modelfile

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

const (
	hubModel   = "onnx/model.onnx"
	hubWeights = "onnx/data/weights"
)

func protoField(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

// externalTensor returns a TensorProto whose data is in a file.
func externalTensor(file string) []byte {
	isExternal := protowire.AppendVarint(protowire.AppendTag(nil, 14, protowire.VarintType), 1)
	location := protoField(13, protoField(1, []byte("location")), protoField(2, []byte(file)))
	return slices.Concat(protoField(8, []byte(file)), location, isExternal)
}

// modelWith returns a model whose graph has further fields.
func modelWith(fields ...[]byte) string {
	const graph = 7
	var model []byte
	for rest := testmodel.Means("logits", 1, 3, 8, 8).Bytes(); len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		field := rest[:length]
		if number == graph {
			contents, _ := protowire.ConsumeBytes(field[1:])
			field = protoField(graph, contents, slices.Concat(fields...))
		}
		model, rest = append(model, field...), rest[length:]
	}
	return string(model)
}

// version returns a repository whose weights and config both carry a name.
func version(name string) files {
	return files{
		hubModel:                   modelWith(protoField(5, externalTensor("data/weights"))),
		hubWeights:                 strings.Repeat(name, 200_000/len(name)),
		"config.json":              fmt.Sprintf(`{"id2label":{"0":%q},"limit":1}`, name),
		"preprocessor_config.json": `{"size":{"height":8,"width":8}}`,
	}
}

// requireDownload downloads a reference, and compares every file with the repository's.
func requireDownload(t *testing.T, reference string, want files) (root string) {
	t.Helper()
	root, model, err := download(t.Context(), reference, nil)
	require.NoError(t, err, reference)
	assert.Equal(t, hubModel, model)
	for name, contents := range want {
		got, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err, reference)
		require.Equal(t, sha256.Sum256([]byte(contents)), sha256.Sum256(got), "%s of %s", name, reference)
	}
	return root
}

func requireNotRecorded(t *testing.T) {
	t.Helper()
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, reference := range []string{"a/b", "a/b/" + hubModel} {
		_, _, err := download(t.Context(), reference, nil)
		require.ErrorContains(t, err, "HF_HUB_OFFLINE")
	}
	t.Setenv("HF_HUB_OFFLINE", "")
}

func TestRevisionsStayApartAndWorkOffline(t *testing.T) {
	h := newMockHub(t, version("main"))
	want := map[string]files{"a/b": version("main"), "a/b@main": version("main")}
	for _, ref := range []string{"v1.0", "refs/pr/7", "feature%2Fint8"} {
		commit := h.push(strings.ReplaceAll(ref, "%2F", "/"), version(ref))
		want["a/b@"+ref], want["a/b@"+commit] = version(ref), version(ref)
		requireDownload(t, "a/b@"+ref, version(ref))
	}
	requireDownload(t, "a/b/onnx", version("main"))
	requireDownload(t, "a/b", version("main"))
	for _, reference := range []string{"a/b@v2", "a/b@v2/" + hubModel} {
		_, _, err := download(t.Context(), reference, nil)
		assert.ErrorContains(t, err, `revision "v2"`)
	}

	h.Close()
	for reference, contents := range want {
		requireDownload(t, reference, contents)
		requireDownload(t, reference+"/"+hubModel, contents)
	}
}

func TestAPushNeverMixesTwoVersions(t *testing.T) {
	h := newMockHub(t, version("old"))
	h.setFault(hubModel, func(w http.ResponseWriter, r *http.Request, contents string) {
		h.push("main", version("new"))
		serveFile(w, r, contents)
	})
	requireDownload(t, "a/b/"+hubModel, version("old"))
	requireDownload(t, "a/b", version("new"))
	requireDownload(t, "a/b/"+hubModel, version("old"))
}

func TestEveryCompanionAndAllExternalDataArrive(t *testing.T) {
	node := func(op string, attribute []byte) []byte {
		return protoField(1, protoField(4, []byte(op)), protoField(5, attribute))
	}
	want := files{
		hubModel: modelWith(
			protoField(5, externalTensor("initializer")),
			node("Constant", protoField(5, externalTensor("constant"))),
			node("If", protoField(6, protoField(5, externalTensor("branch")))),
		),
		"onnx/initializer": "1", "onnx/constant": "2", "onnx/branch": "3",
		"config.json": `{"limit":Infinity}`, "onnx/preprocessor_config.json": "{}",
		"processor_config.json": "{}", "video_preprocessor_config.json": "{}",
	}
	newMockHub(t, want)
	requireDownload(t, "a/b", want)
}

func TestBrokenDownloadsAreNeverRecorded(t *testing.T) {
	sends := func(change func(string) string) fault {
		return func(w http.ResponseWriter, r *http.Request, contents string) { serveFile(w, r, change(contents)) }
	}
	text := func(text string) fault { return sends(func(string) string { return text }) }
	status := func(code int) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(code) }
	}
	half := sends(func(s string) string { return s[:len(s)/2] })
	all := []string{hubModel, hubWeights, "config.json"}
	for name, c := range map[string]struct {
		fault fault
		// bare lists the files in which the fault must be noticed without the hub's sizes and checksums.
		bare []string
	}{
		"short":       {half, []string{hubModel, "config.json"}},
		"long":        {sends(func(s string) string { return s + " " }), nil},
		"other bytes": {sends(func(s string) string { return s[:len(s)-2] + "2" + s[len(s)-1:] }), nil},
		"empty":       {text(""), all},
		"web page":    {text("\n<!DOCTYPE html><p>Sign in"), all},
		"LFS pointer": {text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"), all},
		"forbidden":   {status(http.StatusForbidden), all},
		"missing":     {status(http.StatusNotFound), all},
	} {
		for _, file := range all {
			for _, isBare := range slices.Compact([]bool{false, slices.Contains(c.bare, file)}) {
				t.Run(fmt.Sprint(name, " ", file, " ", isBare), func(t *testing.T) {
					h := newMockHub(t, version("main"))
					h.isBare = isBare
					h.setFault(file, c.fault)
					_, _, err := download(t.Context(), "a/b", nil)
					require.ErrorContains(t, err, file)
					requireNotRecorded(t)
					h.setFault(file, nil)
					requireDownload(t, "a/b", version("main"))
				})
			}
		}
	}
}

func TestAConnectionThatClosesEarlyIsNoticed(t *testing.T) {
	for _, isBare := range []bool{false, true} {
		h := newMockHub(t, version("main"))
		h.isBare = isBare
		h.setFault(hubWeights, func(w http.ResponseWriter, _ *http.Request, contents string) {
			h.setFault(hubWeights, nil)
			connection, _, _ := w.(http.Hijacker).Hijack()
			_, _ = fmt.Fprint(connection, "HTTP/1.0 200 OK\r\n\r\n", contents[:1000])
			_ = connection.Close()
		})
		if isBare {
			_, _, err := download(t.Context(), "a/b", nil)
			require.ErrorContains(t, err, "no size and no checksum")
		}
		requireDownload(t, "a/b", version("main"))
	}
}

func TestADamagedCacheIsFetchedAgain(t *testing.T) {
	h := newMockHub(t, version("main"))
	root := requireDownload(t, "a/b", version("main"))
	require.NoError(t, os.Truncate(filepath.Join(root, hubWeights), 9))
	require.NoError(t, os.Remove(filepath.Join(root, "config.json")))
	requireNotRecorded(t)
	requireDownload(t, "a/b", version("main"))
	assert.Equal(t, 1, h.requests[hubModel])
}

func TestACacheWithoutCommitsIsNotTrusted(t *testing.T) {
	newMockHub(t, version("main"))
	old := version("old")
	old[".chosen-"] = hubModel
	writeFiles(t, filepath.Join(os.Getenv("XDG_CACHE_HOME"), "vidinfer/hub/a/b"), old)
	requireDownload(t, "a/b", version("main"))
}

func writeFiles(t *testing.T, folder string, contents files) {
	for name, text := range contents {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

// downloader returns a process that downloads a/b, and meets an accident halfway through the weights.
func downloader(t *testing.T, accident string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestDownloader$")
	command.Env = append(os.Environ(), "TEST_ACCIDENT="+accident, "GORACE=atexit_sleep_ms=0")
	return command
}

// TestDownloader is the body of the process that downloader returns.
func TestDownloader(t *testing.T) {
	const halfway = 100_000
	accident, isChild := os.LookupEnv("TEST_ACCIDENT")
	if !isChild {
		return
	}
	if accident == "full disk" {
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: halfway, Max: halfway}))
	}
	_, _, err := download(t.Context(), "a/b", func(_ string, done, _ int64) {
		if accident == "killed" && done > halfway {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	})
	require.NoError(t, err)
}

func TestADownloadResumesAfterAnAccident(t *testing.T) {
	for accident, want := range map[string]string{"killed": "signal: killed", "full disk": "file too large"} {
		h := newMockHub(t, version("main"))
		output, err := downloader(t, accident).CombinedOutput()
		require.Contains(t, fmt.Sprint(err, string(output)), want)
		requireNotRecorded(t)
		h.setFault(hubWeights, func(w http.ResponseWriter, r *http.Request, contents string) {
			assert.NotEmpty(t, r.Header.Get("Range"), accident)
			serveFile(w, r, contents)
		})
		requireDownload(t, "a/b", version("main"))
	}
}

func TestProcessesAtOnceDownloadEachFileOnce(t *testing.T) {
	h := newMockHub(t, version("main"))
	processes := []*exec.Cmd{downloader(t, ""), downloader(t, ""), downloader(t, "")}
	for _, process := range processes {
		require.NoError(t, process.Start())
	}
	for _, process := range processes {
		assert.NoError(t, process.Wait())
	}
	h.Close()
	requireDownload(t, "a/b", version("main"))
	assert.Equal(t, 1, h.requests[hubWeights])
}
