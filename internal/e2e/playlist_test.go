package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// playlists are of four segments, with the pattern of their names, and the number of the first.
var playlists = []struct {
	name, flags, segment string
	first                int
}{
	{"ts.m3u8", "-hls_time 1 -hls_playlist_type vod", "ts%d.ts", 0},
	{"mp4.m3u8", "-hls_time 1 -hls_playlist_type vod -hls_segment_type fmp4", "mp4%d.m4s", 0},
	{"list.mpd", "-seg_duration 1 -use_template 0", "chunk-stream0-%05d.m4s", 1},
	{"timeline.mpd", "-seg_duration 1", "chunk-stream0-%05d.m4s", 1},
	{"template.mpd", "-seg_duration 1 -use_timeline 0", "chunk-stream0-%05d.m4s", 1},
}

func makePlaylist(t *testing.T, name, flags string) (folder string) {
	folder = t.TempDir()
	sound := []string{"-i", footage(t), "-f", "lavfi", "-i", "sine=d=4", "-c:v", "copy"}
	testclip.FFmpeg(t, slices.Concat(sound, strings.Fields(flags), []string{filepath.Join(folder, name)})...)
	return folder
}

func TestPlaylistsTellOfEverySegmentThatIsLost(t *testing.T) {
	for _, list := range playlists {
		t.Run(list.name, func(t *testing.T) {
			folder := makePlaylist(t, list.name, list.flags)
			server := httptest.NewServer(http.FileServer(http.Dir(folder)))
			defer server.Close()
			inputs := []string{filepath.Join(folder, list.name), server.URL + "/" + list.name}
			whole := collect(t, vidinfer.Config{}, inputs...)
			for i := range inputs {
				require.NoError(t, whole.reports[i].Err)
				assert.Len(t, whole.rows[i], 100)
			}
			for place := range 4 {
				name := fmt.Sprintf(list.segment, list.first+place)
				path := filepath.Join(folder, name)
				require.NoError(t, os.Rename(path, path+".away"))
				got := collect(t, vidinfer.Config{}, inputs...)
				outcome := []any{got.reports[0].Status, len(got.rows[0]), got.reports[1].Status}
				assert.Equal(t, []any{vidinfer.Damaged, 75, vidinfer.Failed}, outcome, name)
				assert.ErrorContains(t, got.reports[0].Err, name+`" cannot be opened: no such file`)
				assert.ErrorContains(t, got.reports[1].Err, name+`" cannot be opened: the server returned 404`)
				require.NoError(t, os.Rename(path+".away", path))
			}
		})
	}
}

func TestPlaylistsMendOrTellOfEverySegmentThatIsCut(t *testing.T) {
	// Each failure waits out its retries, so all run at once.
	var cases sync.WaitGroup
	defer cases.Wait()
	config := vidinfer.Config{Device: "go"}
	for _, list := range playlists {
		folder := makePlaylist(t, list.name, list.flags)
		for place := range 4 {
			name := fmt.Sprintf(list.segment, list.first+place)
			data, err := os.ReadFile(filepath.Join(folder, name))
			require.NoError(t, err)
			for _, fault := range []struct{ sent, times int }{{0, 99}, {len(data) / 2, 99}, {len(data) / 2, 1}} {
				var asked atomic.Int32
				files := http.FileServer(http.Dir(folder))
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path != "/"+name || int(asked.Add(1)) > fault.times {
						files.ServeHTTP(w, r)
						return
					}
					info, _ := os.Stat(filepath.Join(folder, name))
					w.Header().Set("Last-Modified", info.ModTime().UTC().Format(http.TimeFormat))
					w.Header().Set("Content-Length", fmt.Sprint(len(data)))
					_, _ = w.Write(data[:fault.sent])
				}))
				cases.Go(func() {
					defer server.Close()
					got := collectSpec(t, convert.Spec{Width: 2, Height: 2, Filter: convert.Nearest}, config, server.URL+"/"+list.name)
					if fault.times == 1 {
						assert.Equal(t, []any{vidinfer.OK, 100}, []any{got.reports[0].Status, len(got.rows[0])}, name)
						return
					}
					assert.Equal(t, vidinfer.Failed, got.reports[0].Status, "%d bytes of %s", fault.sent, name)
					assert.ErrorContains(t, got.reports[0].Err, "cut short", "%d bytes of %s", fault.sent, name)
				})
			}
		}
	}
}

func TestPlaylistsOfRangesAndEncryptedOnesGiveEveryFrame(t *testing.T) {
	want := collect(t, vidinfer.Config{}, footage(t)).rows[0]
	for name, flags := range map[string]string{
		"ranges.mpd": "-seg_duration 1 -single_file 1", "list.mpd": "-seg_duration 1 -use_template 0",
		"ranges.m3u8": "-hls_time 1 -hls_playlist_type vod -hls_flags single_file",
		"secret.m3u8": "-hls_time 1 -hls_playlist_type vod -hls_key_info_file KEYS",
	} {
		keys := t.TempDir()
		key := bytes.Repeat([]byte{7}, 16)
		require.NoError(t, os.WriteFile(keys+"/key", key, 0o600))
		require.NoError(t, os.WriteFile(keys+"/info", []byte("key.ts\n"+keys+"/key\n"), 0o600))
		folder := makePlaylist(t, name, strings.Replace(flags, "KEYS", keys+"/info", 1))
		require.NoError(t, os.WriteFile(folder+"/key.ts", key, 0o600))
		routes := http.NewServeMux()
		routes.Handle("/moved/", http.StripPrefix("/moved", http.FileServer(http.Dir(folder))))
		routes.Handle("/"+name, http.RedirectHandler("/moved/"+name, http.StatusFound))
		server := httptest.NewServer(routes)
		got := collect(t, vidinfer.Config{}, filepath.Join(folder, name), server.URL+"/"+name)
		server.Close()
		for input := range 2 {
			require.NoError(t, got.reports[input].Err, name)
			assert.True(t, reflect.DeepEqual(want, got.rows[input]), "%s: %d rows", name, len(got.rows[input]))
		}
	}
}

func TestAFinishedPlaylistThatDoesNotOpenIsNotAwaited(t *testing.T) {
	folder := t.TempDir()
	const multivariant = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nv.m3u8\n"
	const variant = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\ngone.ts\n#EXT-X-ENDLIST\n"
	require.NoError(t, os.WriteFile(folder+"/main.m3u8", []byte(multivariant), 0o600))
	require.NoError(t, os.WriteFile(folder+"/v.m3u8", []byte(variant), 0o600))
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer server.Close()
	got := collect(t, vidinfer.Config{}, server.URL+"/main.m3u8")
	assert.ErrorContains(t, got.reports[0].Err, `"gone.ts" cannot be opened`)
}
