package source

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// What a lagging decoder gives must be the very frames that a file gives by those numbers.
func TestALaggingDecoderSkipsToKeyframesAndCounts(t *testing.T) {
	clip := testclip.Make(t, "fast.mp4", "-f lavfi -i testsrc2=s=192x144:r=100:d=3 "+testclip.X264+" -g 20")
	want := readAll(t, clip, Selection{})
	synctest.Test(t, func(t *testing.T) {
		reader, err := open(t, Input{Path: clip}, Config{Live: new(true), Selection: Selection{Every: 2}})
		require.NoError(t, err)
		defer reader.Close()
		next, dropped := 0, 0
		for frame, err := range reader.Frames() {
			require.NoError(t, err)
			require.Equal(t, next+2*frame.Dropped, frame.Number)
			require.Equal(t, []any{want[frame.Number].checksum, want[frame.Number].Time, false},
				[]any{see(frame).checksum, frame.Time, frame.Gap})
			next, dropped = frame.Number+2, dropped+frame.Dropped
			frame.Release()
			time.Sleep(60 * time.Millisecond)
		}
		assert.Equal(t, 300, next)
		assert.Greater(t, dropped, 50)
		assert.NoError(t, reader.Damage())
	})
}

func TestPlaylistsCannotCrossBetweenFilesAndTheNetwork(t *testing.T) {
	clip := testclip.Make(t, "segment.ts", testclip.Moving+" "+testclip.X264)
	playlists := map[string]string{
		"a.m3u8":     "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n%s\n#EXT-X-ENDLIST\n",
		"a.ffconcat": "ffconcat version 1.0\nfile '%s'\n",
		"a.mpd": `<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" ` +
			`profiles="urn:mpeg:dash:profile:isoff-live:2011" type="static" ` +
			`mediaPresentationDuration="PT4S"><Period><AdaptationSet contentType="video">` +
			`<Representation id="0" mimeType="video/mp2t">` +
			`<SegmentList duration="4"><SegmentURL media="%s"/></SegmentList></Representation></AdaptationSet></Period></MPD>`,
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := r.URL.Path[1:]; name == "moved.ts" {
			http.Redirect(w, r, "file:"+clip, http.StatusFound)
		} else if playlists[name] != "" {
			http.ServeContent(w, r, name, time.Time{}, strings.NewReader(fmt.Sprintf(playlists[name], r.URL.Query().Get("of"))))
		} else {
			requests.Add(1)
			http.ServeFile(w, r, clip)
		}
	}))
	defer server.Close()
	config, segment := Config{NoRetry: true}, server.URL+"/segment.ts"
	assert.Len(t, read(t, Input{Path: server.URL + "/a.m3u8?of=" + segment}, config).frames, 100)
	requests.Store(0)

	refused := []Input{{Path: server.URL + "/moved.ts"}}
	for name, text := range playlists {
		local := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(local, fmt.Appendf(nil, text, segment), 0o644))
		refused = append(refused, Input{Path: local}, Input{Path: server.URL + "/" + name + "?of=file://" + clip},
			Input{Reader: bytes.NewReader(fmt.Appendf(nil, text, "file://"+clip))},
			Input{Reader: bytes.NewReader(fmt.Appendf(nil, text, segment))})
	}
	for _, in := range refused {
		got := read(t, in, config)
		assert.Error(t, got.err, in.Path)
		assert.Empty(t, got.frames, in.Path)
	}
	assert.Zero(t, requests.Load())
}

func TestFFmpegsMessagesLackPasswords(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n%s\n#EXT-X-ENDLIST\n", "segment.exe?pwd=s3cret")
	}))
	defer server.Close()
	for _, password := range []string{"s3cret", "s3cret@s3cret", "s3cret%", strings.Repeat("s3cret", 20)} {
		address := strings.Replace(server.URL, "//", "//ann:"+password+"@", 1) + "/a.m3u8"
		_, err := open(t, Input{Path: address}, Config{NoRetry: true})
		require.ErrorContains(t, err, "segment.exe")
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestLeavingALiveLoopAsItIsCancelled(t *testing.T) {
	opener, err := NewOpener(devicetest.Open(t, "go"), Config{Live: new(true)})
	require.NoError(t, err)
	defer opener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, err := opener.Open(ctx, Input{Path: testclip.Make(t, "segment.ts", testclip.Moving+" "+testclip.X264)})
	require.NoError(t, err)
	defer reader.Close()
	assert.NotPanics(t, func() {
		for frame := range reader.Frames() {
			frame.Release()
			cancel()
			break
		}
	})
}
