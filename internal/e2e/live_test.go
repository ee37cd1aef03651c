package e2e

import (
	"fmt"
	"image"
	"os"
	"slices"
	"testing"
	"testing/synctest"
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
			row := j.next(isGap)
			assert.Equal(t, []any{row.Dropped, image.Pt(192, 144)}, []any{row.Number, row.size()})
			j.flow(30)

			kill()
			require.Error(t, j.awaitFault())
			start(second)
			row = j.next(func(r liveRow) bool { return r.size() == image.Pt(160, 96) })
			assert.True(t, row.Gap)
			var before liveRow
			j.locked(func() { before = j.rows[j.read-2] })
			if row.Dropped == 0 { // the clock follows the time of arrival across the fault alone
				assert.InDelta(t, row.Received.Sub(before.Received).Seconds(), (row.Time - before.Time).Seconds(), 0.5)
			}
			j.flow(30)
			j.stop()
			j.assertGapsFollowFaults(0)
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
		assert.True(t, j.next(func(r liveRow) bool { return r.size().X == width }).Gap)
	}
	j.stop()
}

func TestLiveSilenceIsNoticedAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "cam")
	proxy := testserver.NewProxy(t, media.RTSP)
	j := startJob(t, vidinfer.Config{Jobs: 1}, 0, "rtsp://"+proxy.Address+"/cam", "rtsp://"+media.RTSP+"/cam")
	bad := func(r liveRow) bool { return r.Input == 0 }
	// mostInOutage is the most frames that the good camera gave between the other's silence and its fault.
	mostInOutage := 0
	outage := func() {
		before := len(j.rowsOf(1))
		require.ErrorIs(t, j.awaitFault(), os.ErrDeadlineExceeded)
		mostInOutage = max(mostInOutage, len(j.rowsOf(1))-before)
	}
	for _, faults := range []int{0, 2} {
		for range 30 {
			j.next(bad)
		}
		proxy.Silence()
		for range faults {
			outage()
		}
		proxy.Restore()
		j.next(func(r liveRow) bool { return bad(r) && r.Gap })
	}
	proxy.Silence()
	outage()
	j.stop()
	assert.Greater(t, mostInOutage, 10)
	j.assertGapsFollowFaults(1)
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
		wrong.awaitEnd()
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
	j.awaitEnd()
	j.stop()
	// Behind a queue, all the later frames would be older than the consumer's pause. A busy machine delays only some.
	later := slices.Concat(j.rowsOf(0)[3:], j.rowsOf(1)[3:])
	assert.True(t, slices.ContainsFunc(later, func(r liveRow) bool { return r.age < tenFrames }), "%+v", later)
	for _, report := range j.reports {
		assert.Equal(t, []any{vidinfer.OK, 8, report.Input < 2}, []any{report.Status, report.Frames, report.Dropped > 0})
	}
}

func TestLiveInputsJoinAndLeave(t *testing.T) {
	t.Parallel()
	media, roster := startMedia(t, "cam"), new(vidinfer.Roster)
	url := "rtsp://" + media.RTSP + "/cam"
	from := func(name string) func(liveRow) bool { return func(r liveRow) bool { return r.Source == name } }
	j := startJob(t, vidinfer.Config{Roster: roster}, 0, url)
	j.next(from(url))
	roster.Add(source.Input{Name: "down", Path: "rtsp://" + testserver.Loopback(testserver.Port())})
	roster.Add(source.Input{Name: "door", Path: url})
	roster.Add(source.Input{Name: "file", Path: footage(t)})
	assert.Equal(t, 2, j.next(from("door")).Input)
	for _, name := range []string{url, "down", "door", "unknown"} {
		roster.Remove(name)
	}
	j.await("not all have ended", func() bool { return len(j.reports) == 4 })
	roster.Add(source.Input{Name: "door", Path: url})
	roster.Close()
	j.next(func(r liveRow) bool { return r.Input == 4 })
	roster.Remove("door")
	j.awaitEnd()
	for _, report := range j.reports {
		assert.Equal(t, vidinfer.OK, report.Status, report)
		assert.Len(t, j.rowsOf(report.Input), report.Frames)
	}
}

func TestAFilePlayedLiveComesInRealTime(t *testing.T) {
	clip := testclip.Awkward(t)["closed.mp4"]
	synctest.Test(t, func(t *testing.T) {
		selection := source.Selection{FPS: 5, End: 2 * time.Second}
		config := vidinfer.Config{Device: "go", Source: source.Config{Live: new(true), Selection: selection}}
		start, count := time.Now(), 0
		for frame, err := range vidinfer.Frames(t.Context(), vidinfer.Inputs(clip), config) {
			require.NoError(t, err)
			assert.Equal(t, []any{5 * count, time.Duration(count) * time.Second / 5}, []any{frame.Number, frame.Time})
			assert.InDelta(t, frame.Time.Seconds(), time.Since(start).Seconds(), 0.2)
			count++
		}
		assert.Equal(t, 10, count)
	})
}
