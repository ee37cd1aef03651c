package source

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func bytesOf(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func sources(inputs []Input) (names []string) {
	for _, in := range inputs {
		names = append(names, in.Source())
	}
	return names
}

func TestFoldersAreSortedAndHoldOnlyMedia(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{
		"v/b.MOV", "v/a/z.mp4", "v/a.jpg", "v/notes.txt", "v/._b.MOV", "v/.cache/c.mp4", "empty/x.txt",
	} {
		write(t, name, "")
	}
	require.NoError(t, os.Symlink("v", "link"))
	assert.Equal(t, []string{"v/a/z.mp4", "v/a.jpg", "v/b.MOV", "link/a/z.mp4"}, sources(Inputs("v", "link"))[:4])
	assert.ErrorContains(t, read(t, Inputs("empty")[0], Config{}).err, "no video or image")
}

func TestListsAsUsersSaveThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const list = "a.mp4\n# a remark\n\"b c.mp4\"  \n\n" +
		`{"input":"d.mp4","name":"door","start":1.5,"end":"00:01:30","roi":[1,2,30,40]}`
	want := []Input{
		{Path: "a.mp4"},
		{Path: "b c.mp4"},
		{Path: "d.mp4", Name: "door", Start: 1500 * time.Millisecond, End: 90 * time.Second, ROI: image.Rect(1, 2, 30, 40)},
	}
	utf16 := "\xFF\xFE" + strings.Join(strings.Split(list, ""), "\x00") + "\x00"
	for _, text := range []string{list, "\uFEFF" + strings.ReplaceAll(list, "\n", "\r\n") + "\r\n\r\n", utf16} {
		assert.Equal(t, want, Inputs("@"+write(t, "list.txt", text)))
	}
	for text, complaint := range map[string]string{
		"\n": "empty", "{": "line 1", `{"input":"a","begin":1}`: "begin", `{"name":"a"}`: "missing",
		`{"input":"a","roi":[1,2]}`: "X1,Y1", `{"input":"a","end":0}`: "after", "\x00\x01": "not text",
	} {
		in := Inputs("@" + write(t, "list.txt", text))[0]
		assert.Equal(t, "@list.txt", in.Source())
		require.ErrorContains(t, read(t, in, Config{}).err, complaint)
	}
}

func TestEveryWayInGivesTheSameFrames(t *testing.T) {
	for _, name := range []string{"closed.mp4", "open.mkv", "cut_h264.ts"} {
		path := testclip.Awkward(t)[name]
		data, selection := bytesOf(t, path), Selection{Every: 70}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, path)
		}))
		afterJunk := bytes.NewReader(append([]byte("junk"), data...))
		_, err := afterJunk.Seek(4, io.SeekStart)
		require.NoError(t, err)
		for way, in := range map[string]Input{
			"odd name": {Path: write(t, filepath.Join(t.TempDir(), "pipe:%d é"+filepath.Ext(name)), string(data))},
			"seeker":   {Reader: afterJunk},
			"stream":   {Reader: iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(data)))},
			"url":      {Path: server.URL + "/" + name},
		} {
			got := read(t, in, Config{Selection: selection})
			require.NoError(t, got.err, "%s as %s", name, way)
			assert.Equal(t, readAll(t, path, selection), got.frames, "%s as %s", name, way)
		}
		server.Close()
	}
}

func TestPasswordsAreNotPartOfAName(t *testing.T) {
	assert.Equal(t, "http://me@camera/a.mp4", Input{Path: "http://me:p@ss@camera/a.mp4"}.Source())
}

func TestRefusals(t *testing.T) {
	folder, clip := t.TempDir(), testclip.Awkward(t)["open.mkv"]
	broken := errors.New("the disk fell out")
	for _, c := range []struct {
		in     Input
		config Config
		want   error
	}{
		{Input{Path: filepath.Join(folder, "missing.mp4")}, Config{}, os.ErrNotExist},
		{Input{Path: write(t, filepath.Join(folder, "empty.mp4"), "")}, Config{}, avio.ErrEmpty},
		{Input{Path: write(t, filepath.Join(folder, "list.txt"), strings.Repeat("clip.mp4\n", 500))}, Config{}, ErrNoVideo},
		{Input{Path: testclip.Make(t, "sound.m4a", "-f lavfi -i sine=d=1")}, Config{}, ErrNoVideo},
		{Input{Path: clip}, Config{Stream: new(1)}, ErrNoVideo},
		{Input{Path: testclip.Make(t, "wide.png", "-f lavfi -i color=s=16386x2 -frames:v 1")}, Config{}, ErrTooLarge},
		{Input{Path: write(t, filepath.Join(folder, "huge.pgm"), "P5 30000 30000 255 ....")}, Config{}, ErrTooLarge},
		{
			Input{Reader: io.MultiReader(bytes.NewReader(bytesOf(t, clip)[:90000]), iotest.ErrReader(broken))},
			Config{},
			broken,
		},
	} {
		require.ErrorIs(t, read(t, c.in, c.config).err, c.want, c.in.Source())
	}
	pipe := Input{Reader: iotest.HalfReader(bytes.NewReader(bytesOf(t, clip)))}
	require.ErrorContains(t, read(t, pipe, Config{Selection: Selection{Count: 2}}).err, "pipe")
	outside := Input{Path: clip, ROI: image.Rect(500, 0, 600, 9)}
	require.ErrorContains(t, read(t, outside, Config{}).err, "outside the 192x144 picture")
}

func TestATruncatedFileGivesWhatItHolds(t *testing.T) {
	closed := testclip.Awkward(t)["closed.mp4"]
	indexFirst := testclip.Make(t, "index_first.mp4", "-i {} -c copy -movflags +faststart", closed)
	for _, whole := range []string{indexFirst, testclip.Awkward(t)["open.mkv"]} {
		in := Input{Path: testclip.Edit(t, "half"+filepath.Ext(whole), func(b []byte) []byte { return b[:len(b)/2] }, whole)}
		got := read(t, in, Config{})
		require.NoError(t, got.err)
		require.ErrorIs(t, got.damage, ErrDamaged)
		assert.Equal(t, readAll(t, whole, Selection{Limit: 120}), got.frames[:120])
		require.ErrorIs(t, read(t, in, Config{Strict: true}).err, ErrDamaged)
		assert.Len(t, read(t, in, Config{Selection: Selection{Count: 3, End: 4 * time.Second}}).frames, 3)
	}
}

func TestCorruptionNeverCrashesOrBreaksTheOrder(t *testing.T) {
	clips := testclip.Awkward(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 3))
		names := []string{"open.mp4", "hevc.mp4", "open.mkv", "cut_mpeg2.ts", "vp9.webm", "no_pts.avi"}
		data := bytesOf(t, clips[names[seed%6]])
		for range 1 + random.IntN(40) {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		selection := []Selection{{}, {Every: 37}, {Count: 4}, {FPS: 0.7}}[random.IntN(4)]
		got := read(t, Input{Reader: bytes.NewReader(data)}, Config{Selection: selection})
		assert.True(t, got.err != nil || len(got.frames) > 0, "seed %d", seed)
		assert.True(t, slices.IsSortedFunc(got.frames, func(a, b seen) int { return int(a.Time - b.Time) }), "seed %d", seed)
	}
}

func TestTimes(t *testing.T) {
	clips := testclip.Awkward(t)
	for _, name := range []string{
		"closed.mp4", "wrapping.ts", "no_pts.avi", "bare.h264", "size_change.ts", "edit_list.mp4",
	} {
		for _, f := range readAll(t, clips[name], Selection{}) {
			require.Equal(t, time.Duration(f.Number)*40*time.Millisecond, f.Time, name)
		}
	}
	assert.False(t, readAll(t, clips["bare.h264"], Selection{Limit: 1})[0].HasPTS)
	timed := testclip.Make(t, "timecode.mov", "-i {} -c copy -timecode 10:59:59:20", clips["closed.mp4"])
	assert.Equal(t, "11:00:00:02", readAll(t, timed, Selection{Frames: []int{7}})[0].Timecode)
}

func TestAListsStartOfZeroReplacesTheConfigs(t *testing.T) {
	in, err := media.parseLine(fmt.Sprintf(`{"input":%q,"start":0}`, testclip.Awkward(t)["closed.mp4"]))
	require.NoError(t, err)
	assert.Equal(t, []int{0}, numbers(read(t, in, Config{Selection: Selection{Start: time.Second, Limit: 1}}).frames))
}

func TestDatasetLists(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(home)
	write(t, "v/a b.mp4", "")
	write(t, "v/c.mp4", "")
	for text, want := range map[string][]string{
		"v/a b.mp4 17\nv/c.mp4 3\n":                                {"v/a b.mp4", "v/c.mp4"},
		"v/a b.mp4,cat\ndog,v/c.mp4\n":                             {"v/a b.mp4", "v/c.mp4"},
		"label,video_path,split\ncat,\"v/a,b.mp4\",train\n":        {"v/a,b.mp4"},
		"path,caption\nv/c.mp4,\"two\nlines\"\nv/d.mp4,5\" nail\n": {"v/c.mp4", "v/d.mp4"},
		"sep=;\nid;path\n1;v/c.mp4\n":                              {"v/c.mp4"},
		"url\tcaption\nhttp://h/get?id=3\ta cat, sitting\n":        {"http://h/get?id=3"},
		"~/v/c.mp4\n~/v\n": {
			home + "/v/c.mp4", home + "/v/a b.mp4", home + "/v/c.mp4",
		},
	} {
		assert.Equal(t, want, sources(Inputs("@"+write(t, "list.csv", text))), text)
	}
	for text, complaint := range map[string]string{
		"label,youtube_id\ncat,abc\n": "line 2: none of its columns (label, youtube_id)",
		"path,label\na.mp4,b,c\n":     "line 2: it has 3 fields",
		"a.mp4,b.mp4,1\n":             "line 1: it names both",
	} {
		require.ErrorContains(t, read(t, Inputs("@" + write(t, "list.csv", text))[0], Config{}).err, complaint)
	}
}

func TestFoldersHoldCamerasOwnExtensions(t *testing.T) {
	t.Chdir(t.TempDir())
	names := []string{"v/a.INSV", "v/b.jfif", "v/c.lrv", "v/d.MOD", "v/e.tod", "v/f.dav"}
	for _, name := range names {
		write(t, name, "")
	}
	assert.Equal(t, names, sources(Inputs("v")))
}
