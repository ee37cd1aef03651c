package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/source"
)

var insecure = vidinfer.Config{Source: source.Config{Insecure: true}}

// writeHLS cuts the footage into HLS segments of about a second, beside the playlist. The options are FFmpeg's.
func writeHLS(t *testing.T, playlist string, options ...string) {
	t.Helper()
	args := append([]string{"-i", footage(t), "-c", "copy", "-hls_time", "1"}, options...)
	testclip.FFmpeg(t, append(args, playlist)...)
}

func TestEveryWebServerOnTheWayMustProveItsName(t *testing.T) {
	folder := t.TempDir()
	testclip.FFmpeg(t, "-i", footage(t), "-c", "copy", filepath.Join(folder, "clip.mp4"))
	writeHLS(t, filepath.Join(folder, "a.m3u8"), "-hls_playlist_type", "vod")
	files := http.FileServer(http.Dir(folder))
	trusted, others := testserver.NewCertificate(t, "localhost"), testserver.NewCertificate(t, "elsewhere.invalid")
	var authorities []byte
	for _, path := range []string{trusted.Path, others.Path} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		authorities = append(authorities, text...)
	}
	t.Setenv("SSL_CERT_FILE", filepath.Join(folder, "authorities.pem"))
	require.NoError(t, os.WriteFile(os.Getenv("SSL_CERT_FILE"), authorities, 0o600))
	good := trusted.Serve(t, files)

	unknown := testserver.NewCertificate(t, "localhost")
	certificates := map[string]testserver.Certificate{"good": trusted, "unknown": unknown, "misnamed": others}
	for name, certificate := range certificates {
		server := certificate.Serve(t, files)
		redirect := http.RedirectHandler(server+"/clip.mp4", http.StatusFound)
		plain := httptest.NewServer(redirect)
		defer plain.Close()
		writeHLS(t, filepath.Join(folder, name+".m3u8"), "-hls_playlist_type", "vod", "-hls_base_url", server+"/")
		urls := []string{
			server + "/clip.mp4",
			server + "/a.m3u8",
			good + "/" + name + ".m3u8",
			plain.URL + "/clip.mp4",
			trusted.Serve(t, redirect) + "/clip.mp4",
		}
		checked, unchecked := collect(t, vidinfer.Config{}, urls...), collect(t, insecure, urls...)
		for i, url := range urls {
			assert.Len(t, unchecked.rows[i], 100, "%s: %s", name, url)
			if name == "good" {
				assert.Len(t, checked.rows[i], 100, url)
			} else {
				assert.ErrorContains(t, checked.reports[i].Err, "certificate is not trusted", "%s: %s", name, url)
				assert.Empty(t, checked.rows[i])
			}
		}
	}

	t.Setenv("SSL_CERT_FILE", "missing.pem")
	got := collect(t, vidinfer.Config{}, good+"/clip.mp4")
	assert.ErrorContains(t, got.reports[0].Err, `SSL_CERT_FILE names "missing.pem"`)
}

func TestLivePlaylistsNameASegmentsCertificate(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	files := http.FileServer(http.Dir(folder))
	plain, untrusted := httptest.NewServer(files), testserver.NewCertificate(t, "localhost").Serve(t, files)
	defer plain.Close()
	writeHLS(t, filepath.Join(folder, "a.m3u8"), "-hls_flags", "omit_endlist", "-hls_base_url", untrusted+"/")
	j := startJob(t, vidinfer.Config{Source: source.Config{Timeout: time.Second}}, 0, plain.URL+"/a.m3u8")
	j.awaitEnd()
	assert.ErrorContains(t, j.reports[0].Err, "certificate is not trusted")
}

func TestLiveCamerasMustProveTheirNames(t *testing.T) {
	certificate, rtsps, rtmps := testserver.NewCertificate(t, "localhost"), testserver.Port(), testserver.Port()
	const settings = "%[1]sEncryption: optional\n%[1]ssAddress: %[2]s\n%[1]sServerCert: %[3]s\n%[1]sServerKey: %[4]s"
	srtp := testserver.Port()
	media := testserver.NewMedia(t,
		fmt.Sprintf(settings, "rtsp", testserver.Loopback(rtsps), certificate.Path, certificate.Key),
		fmt.Sprintf(settings, "rtmp", testserver.Loopback(rtmps), certificate.Path, certificate.Key),
		"srtpAddress: "+testserver.Loopback(srtp), "srtcpAddress: "+testserver.Loopback(srtp+1))
	media.Start()
	media.Publish("cam", footage(t))
	urls := []string{fmt.Sprintf("rtsps://localhost:%d/cam", rtsps), fmt.Sprintf("rtmps://localhost:%d/cam", rtmps)}
	play := func(config vidinfer.Config) {
		j := startJob(t, config, 0, urls...)
		for input := range urls {
			j.next(func(r liveRow) bool { return r.Input == input })
		}
		j.stop()
	}
	play(insecure)

	refused := startJob(t, vidinfer.Config{}, 0, urls...)
	refused.awaitEnd()
	require.Len(t, refused.reports, len(urls))
	for _, report := range refused.reports {
		require.ErrorContains(t, report.Err, "certificate is not trusted", report.Source)
	}

	t.Setenv("SSL_CERT_FILE", certificate.Path)
	t.Setenv("http_proxy", "http://"+testserver.Loopback(testserver.Port()))
	play(vidinfer.Config{})

	for i, url := range urls {
		urls[i] = strings.Replace(url, "localhost", "127.0.0.1", 1)
	}
	misnamed := startJob(t, vidinfer.Config{}, 0, urls...)
	misnamed.awaitEnd()
	for _, report := range misnamed.reports {
		require.ErrorContains(t, report.Err, "cannot validate certificate for 127.0.0.1", report.Source)
	}
}

func TestACertificateMustNameTheAddress(t *testing.T) {
	clip := footage(t)
	for name, rows := range map[string]int{"127.0.0.1": 100, "127.0.0.2": 0, "localhost": 0} {
		certificate := testserver.NewCertificate(t, name)
		t.Setenv("SSL_CERT_FILE", certificate.Path)
		server := certificate.Serve(t, http.FileServer(http.Dir(filepath.Dir(clip))))
		url := strings.Replace(server, "localhost", "127.0.0.1", 1)
		assert.Len(t, collect(t, vidinfer.Config{}, url+"/"+filepath.Base(clip)).rows[0], rows, name)
	}
}
