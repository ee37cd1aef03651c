package e2e

import (
	"fmt"
	"image"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/source"
)

// camera is one protocol's: its URL, and a way to start it that returns the way to kill it.
type camera func(t *testing.T) (url string, start func(clip string) (stop func()))

func throughMedia(url func(*testserver.Media) string) camera {
	return func(t *testing.T) (string, func(string) func()) {
		media := testserver.NewMedia(t)
		return url(media), func(clip string) func() {
			media.Start()
			media.Publish("cam", clip)
			return media.Stop
		}
	}
}

func fromFFmpeg(url, output string) camera {
	return func(t *testing.T) (string, func(string) func()) {
		address := testserver.Loopback(testserver.Port())
		start := func(clip string) func() { return testserver.Play(t, clip, fmt.Sprintf(output, address)) }
		return fmt.Sprintf(url, address), start
	}
}

func TestLiveCamerasComeLateDropAndReturnChanged(t *testing.T) {
	const mjpeg = "-c:v mjpeg -pix_fmt yuvj420p"
	rtsp := throughMedia(func(m *testserver.Media) string { return "rtsp://" + m.RTSP + "/cam" })
	rtmp := throughMedia(func(m *testserver.Media) string { return "rtmp://" + m.RTMP + "/cam" })
	hls := throughMedia(func(m *testserver.Media) string { return "http://" + m.HLS + "/cam/index.m3u8" })
	for name, c := range map[string]struct {
		camera
		transport     source.Transport
		first, second string
	}{
		"rtsp":     {rtsp, "", testclip.X264, testclip.X265},
		"rtsp udp": {rtsp, source.UDP, testclip.X264, testclip.X265},
		"rtmp":     {rtmp, "", testclip.X264, testclip.X264},
		"hls":      {hls, "", testclip.X264, testclip.X264},
		"http":     {fromFFmpeg("http://%s/feed", "-f mpegts -listen 1 http://%s/feed"), "", testclip.X264, testclip.X265},
		"mjpeg":    {fromFFmpeg("http://%s/video.mjpg", "-f mpjpeg -listen 1 http://%s/video.mjpg"), "", mjpeg, mjpeg},
		"udp":      {fromFFmpeg("udp://%s", "-f mpegts udp://%s?pkt_size=1316"), "", testclip.X264, "-c:v mpeg2video"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := testserver.Footage(t, "192x144", c.first), testserver.Footage(t, "160x96", c.second)
			url, start := c.camera(t)
			j := startJob(t, vidinfer.Config{Source: source.Config{RTSPTransport: c.transport}}, 0, url)
			require.Error(t, j.awaitFault())
			kill := start(first)
			row := j.next(recovery, isGap)
			assert.Equal(t, []any{row.Dropped, image.Pt(192, 144)}, []any{row.Number, row.size()})
			j.flow(30)

			kill()
			require.Error(t, j.awaitFault())
			var before liveRow
			j.locked(func() { before, j.read = j.rows[len(j.rows)-1], len(j.rows) })
			start(second)
			row = j.next(recovery, func(r liveRow) bool { return r.size() == image.Pt(160, 96) })
			assert.True(t, row.Gap)
			assert.InDelta(t, row.Received.Sub(before.Received).Seconds(), (row.Time - before.Time).Seconds(), 0.5)
			j.flow(30)
			j.stop()
			assert.Len(t, slices.DeleteFunc(j.rows, func(r liveRow) bool { return !r.Gap }), 2)
		})
	}
}

// With no connection to lose, nothing but the packets tells of the change.
func TestLiveUDPChangesWithoutAPause(t *testing.T) {
	t.Parallel()
	url, start := fromFFmpeg("udp://%s", "-f mpegts udp://%s?pkt_size=1316")(t)
	clips := []string{
		footage(t),
		testserver.Footage(t, "160x96", testclip.X264),
		testserver.Footage(t, "128x64", testclip.X265),
	}
	j, kill := startJob(t, vidinfer.Config{}, 0, url), start(clips[0])
	for i, width := range []int{160, 128} {
		j.flow(50)
		kill()
		kill = start(clips[i+1])
		assert.True(t, j.next(recovery, func(r liveRow) bool { return r.size().X == width }).Gap)
	}
	j.stop()
}

func TestLiveSilenceIsNoticedAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "cam")
	proxy := testserver.NewProxy(t, media.RTSP)
	j := startJob(t, vidinfer.Config{Jobs: 1}, 0, "rtsp://"+proxy.Address+"/cam", "rtsp://"+media.RTSP+"/cam")
	bad := func(r liveRow) bool { return r.Input == 0 }
	for _, outage := range []func(){func() {}, func() { _, _ = j.awaitFault(), j.awaitFault() }} {
		for range 30 {
			j.next(eventually, bad)
		}
		proxy.Silence()
		outage()
		proxy.Restore()
		j.next(recovery, func(r liveRow) bool { return bad(r) && r.Gap })
	}
	proxy.Silence()
	require.ErrorIs(t, j.awaitFault(), os.ErrDeadlineExceeded)
	j.stop()
	good := slices.DeleteFunc(j.rows, bad)[25:]
	for i, row := range good[1:] {
		require.False(t, row.Gap)
		require.Less(t, row.Received.Sub(good[i].Received)+row.age, time.Second)
	}
}

func TestLiveTimeoutAndCancellingOnEveryProtocol(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "cam")
	for _, c := range []struct{ pattern, server string }{
		{"rtsp://%s/cam", media.RTSP},
		{"rtmp://%s/cam", media.RTMP},
		{"http://%s/cam/index.m3u8", media.HLS},
	} {
		proxy := testserver.NewProxy(t, c.server)
		url := fmt.Sprintf(c.pattern, proxy.Address)
		reading := startJob(t, vidinfer.Config{Source: source.Config{Timeout: time.Hour}}, 0, url)
		reading.flow(5)
		proxy.Silence()
		opening := startJob(t, vidinfer.Config{Source: source.Config{Timeout: time.Hour}}, 0, url)
		hasty := startJob(t, vidinfer.Config{Source: source.Config{Timeout: 1500 * time.Millisecond}}, 0, url)
		assert.ErrorContains(t, hasty.awaitFault(), "no video arrived for 1.5s")
		for _, j := range []*liveJob{reading, opening, hasty} {
			j.stop()
		}
	}
}

func TestLiveWrongPasswordsAreReported(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "locked")
	for _, pattern := range []string{
		"rtsp://%s:%s@" + media.RTSP + "/locked",
		"http://%s:%s@" + media.HLS + "/locked/index.m3u8",
		"rtmp://" + media.RTMP + "/locked?user=%s&pass=%s",
	} {
		right := startJob(t, vidinfer.Config{}, 0, fmt.Sprintf(pattern, testserver.User, testserver.Password))
		right.flow(3)
		right.stop()
		assert.NotContains(t, fmt.Sprint(right.rows, right.faults), testserver.Password)

		wrong := startJob(t, vidinfer.Config{}, 0, fmt.Sprintf(pattern, testserver.User, "wr0ng"))
		wrong.awaitEnd(eventually)
		assert.ErrorIs(t, wrong.reports[0].Err, source.ErrUnauthorized, pattern)
		assert.NotContains(t, fmt.Sprint(wrong.reports, wrong.faults), "wr0ng")
	}
}

func TestLiveSlowConsumersGetTheNewestFrame(t *testing.T) {
	t.Parallel()
	const tenFrames = 400 * time.Millisecond
	media := startMedia(t, "cam")
	url, file := "rtsp://"+media.RTSP+"/cam", testclip.Awkward(t)["closed.mp4"]
	// A file beside them goes at the consumer's pace, and loses nothing.
	config := vidinfer.Config{Source: source.Config{Selection: source.Selection{Limit: 8}}, Batch: 2}
	j := startJob(t, config, tenFrames, url, url, file)
	j.awaitEnd(eventually)
	j.stop()
	for _, row := range j.rows {
		assert.True(t, row.Input == 2 && row.Dropped == 0 || row.age < 500*time.Millisecond, "%+v", row)
	}
	for _, report := range j.reports {
		assert.Equal(t, []any{vidinfer.OK, 8, report.Input < 2}, []any{report.Status, report.Frames, report.Dropped > 30})
	}
}

func TestLiveInputsJoinAndLeave(t *testing.T) {
	t.Parallel()
	media, roster := startMedia(t, "cam"), new(vidinfer.Roster)
	url := "rtsp://" + media.RTSP + "/cam"
	from := func(name string) func(liveRow) bool { return func(r liveRow) bool { return r.Source == name } }
	j := startJob(t, vidinfer.Config{Roster: roster}, 0, url)
	j.next(eventually, from(url))
	roster.Add(source.Input{Name: "down", Path: "rtsp://" + testserver.Loopback(testserver.Port())})
	roster.Add(source.Input{Name: "door", Path: url})
	roster.Add(source.Input{Name: "file", Path: footage(t)})
	assert.Equal(t, 2, j.next(eventually, from("door")).Input)
	for _, name := range []string{url, "down", "door", "unknown"} {
		roster.Remove(name)
	}
	j.await(eventually, "not all have ended", func() bool { return len(j.reports) == 4 })
	roster.Add(source.Input{Name: "door", Path: url})
	roster.Close()
	j.next(eventually, func(r liveRow) bool { return r.Input == 4 })
	roster.Remove("door")
	j.awaitEnd(cancelling)
	for _, report := range j.reports {
		assert.Equal(t, vidinfer.OK, report.Status, report)
		ofAnotherInput := func(r liveRow) bool { return r.Input != report.Input }
		assert.Len(t, slices.DeleteFunc(slices.Clone(j.rows), ofAnotherInput), report.Frames)
	}
}

func TestLiveFilesPlayInRealTime(t *testing.T) {
	t.Parallel()
	selection := source.Selection{FPS: 5, End: 2 * time.Second}
	config := vidinfer.Config{Source: source.Config{Live: new(true), Selection: selection}}
	j := startJob(t, config, 0, testclip.Awkward(t)["closed.mp4"])
	j.awaitEnd(eventually)
	first, last := j.rows[0], j.rows[len(j.rows)-1]
	selected := j.reports[0].Frames + j.reports[0].Dropped
	assert.Equal(t, []any{10, 45, 1800 * time.Millisecond}, []any{selected, last.Number, last.Time})
	assert.InDelta(t, (last.Time - first.Time).Seconds(), last.Received.Sub(first.Received).Seconds(), 0.2)
}
