package vidinfer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testclip"
)

// playlists are of four segments, with the pattern of their names, and the number of the first.
var playlists = []struct {
	name, flags, segment string
	first                int
}{
	{"ts.m3u8", "-hls_time 1 -hls_playlist_type vod", "ts%d.ts", 0},
	{"mp4.m3u8", "-hls_time 1 -hls_playlist_type vod -hls_segment_type fmp4", "mp4%d.m4s", 0},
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
				assert.Equal(t, []any{vidinfer.Damaged, 75, vidinfer.Failed}, []any{got.reports[0].Status, len(got.rows[0]), got.reports[1].Status}, name)
				assert.ErrorContains(t, got.reports[0].Err, name+`" cannot be opened: No such file`)
				assert.ErrorContains(t, got.reports[1].Err, name+`" cannot be opened: Server returned 404`)
				require.NoError(t, os.Rename(path+".away", path))
			}
		})
	}
}

func TestPlaylistsTellOfEverySegmentThatIsCut(t *testing.T) {
	for _, list := range playlists {
		t.Run(list.name, func(t *testing.T) {
			folder := makePlaylist(t, list.name, list.flags)
			for place := range 4 {
				name := fmt.Sprintf(list.segment, list.first+place)
				data, err := os.ReadFile(filepath.Join(folder, name))
				require.NoError(t, err)
				for _, sent := range []int{0, len(data) / 2} {
					routes := http.NewServeMux()
					routes.Handle("/", http.FileServer(http.Dir(folder)))
					routes.HandleFunc("/"+name, func(w http.ResponseWriter, _ *http.Request) {
						w.Header().Set("Content-Length", fmt.Sprint(len(data)))
						_, _ = w.Write(data[:sent])
					})
					server := httptest.NewServer(routes)
					got := collect(t, vidinfer.Config{}, server.URL+"/"+list.name)
					server.Close()
					assert.Equal(t, vidinfer.Failed, got.reports[0].Status, "%d bytes of %s", sent, name)
					assert.ErrorContains(t, got.reports[0].Err, "cut short", "%d bytes of %s", sent, name)
				}
			}
		})
	}
}

func TestDASHInOneFileIsReadByItsRanges(t *testing.T) {
	numbered := filepath.Join(makePlaylist(t, "a.mpd", "-seg_duration 1 -single_file 1"), "a.mpd")
	text, err := os.ReadFile(numbered)
	require.NoError(t, err)
	plain := filepath.Join(filepath.Dir(numbered), "plain.mpd")
	require.NoError(t, os.WriteFile(plain, []byte(strings.ReplaceAll(string(text), `startNumber="1"`, "")), 0o644))
	got := collect(t, vidinfer.Config{}, plain, numbered, footage(t))
	assert.Equal(t, got.rows[2], got.rows[0])
	assert.Equal(t, len(got.rows[1]) < 100, got.reports[1].Status == vidinfer.Damaged, "a segment that FFmpeg skips must be told of")
}
