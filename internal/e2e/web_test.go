package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source"
)

func TestFilesOverHTTPAreStillFiles(t *testing.T) {
	folder := t.TempDir()
	writeHLS(t, filepath.Join(folder, "whole.m3u8"), "-hls_playlist_type", "vod")
	formats := map[string]string{"clip.ts": "mpegts", "clip.mp4": "mp4", "download": "mp4", "blob": "mpegts"}
	for name, format := range formats {
		testclip.FFmpeg(t, "-i", footage(t), "-c", "copy", "-f", format, filepath.Join(folder, name))
	}
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()
	var urls []string
	for _, name := range []string{"whole.m3u8", "clip.ts", "clip.mp4", "download", "blob", "missing.mp4", "missing"} {
		urls = append(urls, server.URL+"/"+name)
	}
	urls = append(urls, "http://"+testserver.Loopback(testserver.Port())+"/down.mp4")
	got := collect(t, vidinfer.Config{Jobs: 1}, urls...)
	for input := range 5 {
		assert.Equal(t, got.rows[2], got.rows[input], urls[input])
		assert.Len(t, got.rows[input], 100)
		assert.Zero(t, got.stamps[input][0].Received)
	}
	for input, cause := range map[int]string{5: "404", 6: "404", 7: "refused"} {
		assert.ErrorContains(t, got.reports[input].Err, cause)
	}
}

// awkwardServer serves a folder's files in the way that the first part of the path names.
func awkwardServer(t *testing.T, folder string) string {
	var asked sync.Map
	seenBefore := func(request string) bool {
		_, again := asked.LoadOrStore(request, true)
		return again
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		way, name := path.Split(r.URL.Path)
		data, _ := os.ReadFile(filepath.Join(folder, name))
		again := seenBefore(r.URL.Path)
		send := func(headers string, body []byte) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			_, _ = fmt.Fprintf(connection, "HTTP/1.1 200 OK\r\nConnection: close\r\n%s\r\n%s", headers, body)
			_ = connection.Close()
		}
		switch length := fmt.Sprintf("Content-Length: %d\r\n", len(data)); {
		case way == "/late/" && !again:
			<-r.Context().Done()
		case way == "/cut-once/" && !again:
			send(length+"Accept-Ranges: bytes\r\n", data[:len(data)*2/3])
		case way == "/cut/":
			send(length, data[:len(data)*2/3])
		case way == "/obliging/" && r.Close: // it hangs up as it was asked to, and does not say so
			answer := httptest.NewRecorder()
			http.ServeContent(answer, r, "", time.Time{}, bytes.NewReader(data))
			connection, _, _ := http.NewResponseController(w).Hijack()
			whole := answer.Result()
			_ = whole.Write(connection)
			_, _ = whole.Body.Close(), connection.Close()
		case way == "/busy-once/" && again && !seenBefore(r.URL.Path+" seek"):
			http.Error(w, "", http.StatusServiceUnavailable)
		case way == "/chunks-cut-once/" && !again, way == "/chunks-pause/":
			_, _ = w.Write(data[:len(data)/2])
			if _ = http.NewResponseController(w).Flush(); way != "/chunks-pause/" {
				panic(http.ErrAbortHandler)
			}
			time.Sleep(4 * time.Second)
			_, _ = w.Write(data[len(data)/2:])
		case way == "/many-tags/":
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, time.Now().UnixNano()))
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		case way == "/chunked/", way == "/chunks-cut-once/":
			_ = http.NewResponseController(w).Flush()
			_, _ = w.Write(data)
		case way == "/slow/":
			for piece := range slices.Chunk(data, len(data)/20) {
				_, _ = w.Write(piece)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(200 * time.Millisecond)
			}
		case way == "/no-ranges/":
			send(length, data)
		case way == "/no-length/":
			send("", data)
		default:
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDownloadsAreWholeOrFail(t *testing.T) {
	folder := t.TempDir()
	const noisy = "-f lavfi -i testsrc2=s=192x144:d=4,noise=alls=40:allf=t "
	clip := testclip.Make(t, "noisy.mp4", noisy+testclip.X264+" -g 25")
	for name, flags := range map[string]string{
		"a.mkv": "", "a.mp4": "-movflags faststart", "last.mp4": "", "a.ts": "", "blob": "-f matroska",
	} {
		args := append([]string{"-i", clip, "-c", "copy"}, strings.Fields(flags)...)
		testclip.FFmpeg(t, append(args, filepath.Join(folder, name))...)
	}
	url, want := awkwardServer(t, folder), collect(t, vidinfer.Config{}, clip).rows[0]
	// Each failure waits out its retries, so all run at once.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, failure := range map[string]string{
		"late/blob": "", "obliging/last.mp4": "", "busy-once/last.mp4": "", "many-tags/last.mp4": "",
		"cut-once/a.mkv": "", "cut-once/a.mp4": "",
		"no-length/a.mkv": "", "no-length/a.mp4": "",
		"no-ranges/a.mp4": "", "no-ranges/a.ts": "", "no-ranges/last.mp4": "",
		"chunked/a.ts": "", "chunked/blob": "", "chunked/last.mp4": "",
		"chunks-cut-once/a.ts": "", "chunks-pause/a.ts": "",
		"cut/a.mkv": "cut short", "cut/a.mp4": "cut short", "cut/a.ts": "cut short",
	} {
		cases.Go(func() {
			timeout := eventually
			if name == "late/blob" { // only this case must time out
				timeout = 3 * time.Second
			}
			got := collect(t, vidinfer.Config{Source: source.Config{Timeout: timeout}}, url+"/"+name)
			if failure != "" {
				assert.Equal(t, vidinfer.Failed, got.reports[0].Status, name)
				assert.ErrorContains(t, got.reports[0].Err, failure, name)
			} else if assert.NoError(t, got.reports[0].Err, name) {
				assert.True(t, reflect.DeepEqual(want, got.rows[0]), "%s: %d rows", name, len(got.rows[0]))
				assert.Zero(t, got.stamps[0][0].Received, name)
			}
		})
	}
}

func TestLiveAnAddressThatMayBeAFileIsNotAwaitedForEver(t *testing.T) {
	t.Parallel()
	url := "http://" + testserver.Loopback(testserver.Port()) + "/download"
	j := startJob(t, vidinfer.Config{Source: source.Config{Timeout: 100 * time.Millisecond}}, 0, url)
	j.awaitEnd()
	assert.ErrorContains(t, j.reports[0].Err, string(option.Live))
}

func TestLiveAFileOverHTTPPlaysOnce(t *testing.T) {
	t.Parallel()
	clip := testclip.Make(t, "second.mp4", "-f lavfi -i testsrc2=s=192x144:d=1 "+testclip.X264)
	url := awkwardServer(t, filepath.Dir(clip)) + "/" + filepath.Base(clip)
	j := startJob(t, vidinfer.Config{Source: source.Config{Live: new(true)}}, 0, url)
	j.awaitEnd()
	assert.Equal(t, []int{25, 0}, []int{j.reports[0].Frames + j.reports[0].Dropped, j.reports[0].Faults})
}

func TestLiveAPlaylistThatStopsIsNotReplayed(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	playlist := filepath.Join(folder, "a.m3u8")
	testclip.FFmpeg(t, "-f", "lavfi", "-i", "testsrc2=s=192x144:d=3",
		"-c:v", "libx264", "-g", "25", "-hls_time", "1", "-hls_flags", "omit_endlist", playlist)
	url := awkwardServer(t, folder) + "/a.m3u8"
	j := startJob(t, vidinfer.Config{Source: source.Config{Timeout: 1500 * time.Millisecond}}, 0, url)
	_, _ = j.awaitFault(), j.awaitFault()
	text, err := os.ReadFile(playlist)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(playlist, append(text, "#EXT-X-ENDLIST\n"...), 0o644))
	j.await("the end was not seen twice", func() bool {
		return strings.Count(fmt.Sprint(j.faults), "the stream ended") >= 2
	})
	j.stop()
	assert.InDelta(t, 22, j.rows[len(j.rows)-1].Number, 2)
}

func TestLiveACameraThatSlowsDownIsKept(t *testing.T) {
	t.Parallel()
	var (
		picture bytes.Buffer
		sent    atomic.Int32
	)
	require.NoError(t, jpeg.Encode(&picture, image.NewGray(image.Rect(0, 0, 640, 480)), nil))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=next")
		for pause := 40 * time.Millisecond; r.Context().Err() == nil; time.Sleep(pause) {
			const part = "--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
			_, _ = fmt.Fprintf(w, part, picture.Len(), picture.Bytes())
			_ = http.NewResponseController(w).Flush()
			switch count := sent.Add(1); {
			case count == 50: // the first long pause outlasts the timeout, however far that has adapted
				<-r.Context().Done()
			case count > 50:
				pause = 3 * time.Second
			}
		}
	}))
	t.Cleanup(server.Close)
	j := startJob(t, vidinfer.Config{}, 0, server.URL+"/video.mjpg")
	require.ErrorIs(t, j.awaitFault(), os.ErrDeadlineExceeded)
	j.flow(3)
	j.stop()
	assert.Len(t, j.faults, 1)
}

func TestLiveAFileThatComesInRealTimeIsNotRepeated(t *testing.T) {
	t.Parallel()
	clip := testclip.Make(t, "paced.ts", "-i {} -c copy", footage(t))
	url := awkwardServer(t, filepath.Dir(clip)) + "/slow/" + filepath.Base(clip)
	j := startJob(t, vidinfer.Config{Source: patient}, 0, url)
	j.awaitEnd()
	assert.Equal(t, []any{vidinfer.OK, 100}, []any{j.reports[0].Status, j.reports[0].Frames + j.reports[0].Dropped})
}
