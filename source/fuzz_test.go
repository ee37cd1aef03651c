package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"image"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

var media = lister{wanted: avio.MediaExtension}

func FuzzListLine(f *testing.F) {
	for _, seed := range []string{
		"a.mp4", `"b c.mp4"`, "a b.mp4 17", "cat,a.mp4", "http://h/a.mp4 3",
		`{"input":"d.mp4","name":"door","start":1.5,"end":"00:01:30","roi":[1,2,30,40]}`,
		`{"input":"a","end":null}`, `{"input":"a"} {}`, `{"input":"a"}}`, `{"input":"a"}]`,
		`{"input":"a","start":"5\u00b5s"}`,
	} {
		f.Add(seed)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		t.Chdir(folder)
		in, err := media.parseLine(line)
		if err != nil || line == "" {
			return
		}
		require.NotEmpty(t, in.Path)
		if line[0] != '{' {
			require.Contains(t, strings.ReplaceAll(line, `"`, ""), strings.ReplaceAll(in.Path, `"`, ""))
			return
		}
		require.True(t, json.Valid([]byte(line)))
		require.True(t, in.Start >= 0 && (in.End == 0 || in.End > in.Start), in)
		entry := map[string]any{"input": in.Path, "name": in.Name, "start": in.Start.String()}
		if in.End != 0 {
			entry["end"] = in.End.String()
		}
		if in.ROI != (image.Rectangle{}) {
			entry["roi"] = []int{in.ROI.Min.X, in.ROI.Min.Y, in.ROI.Max.X, in.ROI.Max.Y}
		}
		written, err := json.Marshal(entry)
		require.NoError(t, err)
		escaped := strings.ReplaceAll(string(written), "µ", `\u00b5`) // as Python writes it
		again, err := media.parseLine(escaped)
		require.NoError(t, err)
		again.zeroStart = in.zeroStart
		require.Equal(t, in, again)
	})
}

// A list means the same however an editor saves it.
func FuzzList(f *testing.F) {
	f.Add("a.mp4\n# a remark\n\"bø c.mp4\"  \n\n" + `{"input":"d.mp4","start":1.5}` + "\n{")
	f.Add("a\rb")
	f.Add("label;video_path;start\ncat;\"a;b.mp4\";1.5\ndog")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		t.Chdir(folder)
		mayLeave := strings.ContainsAny(text, "/\\\uFEFF") || strings.Contains(text, "..")
		if !utf8.ValidString(text) || mayLeave || len(text) > 1<<12 {
			t.Skip("it cannot be saved as text, or may name a folder outside")
		}
		want := Inputs("@" + write(t, "list.txt", text))
		require.NotEmpty(t, want)
		wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", wide} {
			require.Equal(t, want, Inputs("@"+write(t, "list.txt", saved)))
		}
	})
}

func FuzzPasswordInURL(f *testing.F) {
	f.Add("me", "p@ss:/?#", "/a@b:c.mp4")
	f.Fuzz(func(t *testing.T, user, password, path string) {
		if len(user) >= 24 {
			t.Skip("so long a name is taken for a token")
		}
		with := url.URL{Scheme: "https", User: url.UserPassword(user, password), Host: "camera:8443", Path: path}
		without := with
		without.User = url.User(user)
		require.Equal(t, without.String(), Input{Path: with.String()}.Source())
		require.Equal(t, without.String(), Input{Path: without.String()}.Source())
	})
}

// Whatever is done to a small file, an open video gives every frame that it lists, or says why not.
func FuzzIndex(f *testing.F) {
	const tiny = "-f lavfi -i testsrc2=s=32x32:r=25:d=0.4 "
	h264 := testclip.Make(f, "tiny.mp4",
		tiny+testclip.X264+" -g 4 -bf 2 -movflags +faststart -bsf:v filter_units=remove_types=6")
	mkv := testclip.Make(f, "tiny.mkv", "-i {} -c copy", h264)
	m2v := testclip.Make(f, "tiny.m2v", tiny+"-g 4 -bf 2")
	for _, path := range []string{h264, mkv, m2v} {
		data, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		video, err := openVideo(t, Input{ReaderAt: bytes.NewReader(data), Size: int64(len(data))})
		if err != nil {
			return
		}
		stamps := video.Stamps()
		require.True(t, slices.IsSortedFunc(stamps, func(a, b interop.Stamp) int { return cmp.Compare(a.Time, b.Time) }))
		decoded, err := video.Read(t.Context(), []int{0, len(stamps) - 1}, 1)
		defer decoded.Release()
		require.True(t, err != nil || decoded.Damage != nil || len(decoded.Frames) == min(len(stamps), 2))
	})
}
