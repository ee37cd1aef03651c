package video

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// job stands in for a sink.
type job struct {
	Videos
	device *interop.Device
	isLive bool
	mu     sync.Mutex
	notes  string
}

func newJob(t *testing.T, path string, isLive bool, names ...string) *job {
	t.Helper()
	j := &job{device: devicetest.Open(t, "cpu"), isLive: isLive}
	var inputs []source.Input
	for _, name := range names {
		inputs = append(inputs, source.Input{Path: "missing.mp4", Name: name})
	}
	_, err := Paths(path, inputs, source.Config{})
	require.NoError(t, err)
	j.Videos, err = Create(atomicfile.NewGroup(t.Context(), inputs, source.Config{}, func(note string) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.notes += note + "\n"
	}), path)
	require.NoError(t, err)
	return j
}

func (j *job) noted() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.notes
}

func (j *job) add(stamp interop.Stamp) error {
	frame := planes.Paint(interop.NV12, 64, 48, 0, func(_, x, y int) int { return (x + y + stamp.Number) % 200 })
	defer frame.Release()
	if j.isLive {
		stamp.Received = time.Now()
	}
	frame.Stamp = stamp
	return j.Use(stamp, func(f *File) error { return f.Add(j.device, frame, func(*canvas.Canvas) {}) })
}

// addFrames adds an input's frames at 5 frames/s.
func (j *job) addFrames(t *testing.T, input, count int) {
	t.Helper()
	for number := range count {
		require.NoError(t, j.add(interop.Stamp{Input: input, Number: number, Time: time.Duration(number) * time.Second / 5}))
	}
}

// decode returns the times of a video's frames, and of its keyframes, from the first frame. FFmpeg must not complain.
func decode(ctx context.Context, path string, options ...string) (frames, keyframes []float64, _ error) {
	args := []string{"-v", "error", "-show_entries", "frame=key_frame,pts_time", "-of", "csv=p=0"}
	args = append(append(args, options...), path)
	out, err := exec.CommandContext(ctx, "ffprobe", args...).CombinedOutput()
	if err != nil || strings.Contains(string(out), "@") {
		return nil, nil, fmt.Errorf("%v: %s", err, out) //nolint:errorlint // it may be nil
	}
	var start float64
	for line := range strings.FieldsSeq(string(out)) {
		fields := strings.Split(line, ",")
		at, _ := strconv.ParseFloat(fields[1], 64)
		if len(frames) == 0 {
			start = at
		}
		frames = append(frames, at-start)
		if fields[0] == "1" {
			keyframes = append(keyframes, at-start)
		}
	}
	return frames, keyframes, nil
}

func TestRecordingsHaveAKeyframeEveryTwoSeconds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, milliseconds := range []int{10, 40, 700, 5000} {
		path := filepath.Join(t.TempDir(), "v.mp4")
		j := newJob(t, path, true, "door")
		var want []float64
		for number, at, due := 0, 0, 0; len(want) < 4; number++ {
			if at >= due {
				want, due = append(want, float64(at)/1000), (at/2000+1)*2000
			}
			require.NoError(t, j.add(interop.Stamp{Number: number, Time: time.Duration(at) * time.Millisecond}))
			at += milliseconds + random.IntN(milliseconds)
		}
		require.NoError(t, j.Close(atomicfile.Finish))
		_, keyframes, err := decode(t.Context(), path)
		require.NoError(t, err)
		require.Len(t, keyframes, len(want), milliseconds)
		assert.InDeltaSlice(t, want, keyframes, 0.001)
	}
}

func segmentsOf(playlist string) []string {
	paths, _ := filepath.Glob(filepath.Join(segmentFolder(playlist), "*"))
	return paths
}

func TestAFilesPlaylistIsCompleteAndReplacesAnotherOnlyThen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a #1.m3u8")
	write := func(frames int, ending atomicfile.Ending) *job {
		j := newJob(t, path, false, "a")
		j.addFrames(t, 0, frames)
		require.NoError(t, j.EndInput(0, ending))
		require.NoError(t, j.Close(ending))
		return j
	}
	write(75, atomicfile.Finish)
	first := segmentsOf(path)
	require.Len(t, first, 8)
	write(20, atomicfile.Discard)
	assert.Equal(t, first, segmentsOf(path))
	write(20, atomicfile.KeepPartial)
	assert.Len(t, segmentsOf(path), 10)
	frames, keyframes, err := decode(t.Context(), "file:"+path)
	require.NoError(t, err)
	assert.Len(t, frames, 75)
	assert.InDeltaSlice(t, []float64{0, 2, 4, 6, 8, 10, 12, 14}, keyframes, 0.001)

	_, err = Paths(path, []source.Input{{Path: first[0]}}, source.Config{})
	require.ErrorContains(t, err, "would overwrite an input")

	j := write(30, atomicfile.Finish)
	require.Len(t, segmentsOf(path), 3)
	assert.False(t, j.LacksSegments(0))
	require.NoError(t, os.Remove(segmentsOf(path)[1]))
	assert.True(t, j.LacksSegments(0))
}

func TestLivePlaylistsAreBoundedAndLeaveOutGaps(t *testing.T) {
	folder := t.TempDir()
	j := newJob(t, filepath.Join(folder, "site.m3u8"), true, "door", "yard")
	j.addFrames(t, 1, 15)
	j.addFrames(t, 0, 200)
	for number := range 20 {
		at := time.Hour + time.Duration(number)*time.Second/5
		require.NoError(t, j.add(interop.Stamp{Number: 200 + number, Time: at, GapsSoFar: 1}))
	}
	door := filepath.Join(folder, "site", "door.m3u8")
	assert.Len(t, segmentsOf(door), 2*liveSegments+1)
	text, err := os.ReadFile(door)
	require.NoError(t, err)
	assert.Equal(t, liveSegments, strings.Count(string(text), "#EXTINF:2.000,"))
	assert.NotContains(t, string(text), "ENDLIST")

	require.NoError(t, j.Close(atomicfile.KeepPartial))
	for name, want := range map[string]int{"door": 10 * liveSegments, "yard": 15} {
		frames, _, err := decode(t.Context(), filepath.Join(folder, "site", name+".m3u8"))
		require.NoError(t, err)
		assert.Len(t, frames, want)
	}
	assert.NoFileExists(t, atomicfile.PartialName(door))
}

func TestAddressesOfStreams(t *testing.T) {
	base, _ := url.Parse("rtsp://server/site?token=x")
	inputs := []source.Input{{Name: "front door"}, {Name: "front:door"}, {Name: "../up"}, {Path: "rtsp://u:p@cam:554/1"}}
	assert.Equal(t, "[rtsp://server/site/front_door?token=x rtsp://server/site/front_door_2?token=x "+
		"rtsp://server/site/up?token=x rtsp://server/site/cam_554/1?token=x]", fmt.Sprint(addressesOf(base, inputs)))

	camera := []source.Input{{Path: "rtsp://server:554/cam"}}
	for address, want := range map[string]string{
		"rtsp://ann:s3cret@SERVER/cam":  "would overwrite an input",
		"rtsp://ann:s3cret/@server/out": "not a valid URL",
		"rtmp://ann:s3cret@server/out":  "want rtsp://",
		"rtsp://ann:s3cret@server":      "want rtsp://",
	} {
		_, err := Paths(address, camera, source.Config{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	_, err := Paths("rtsp://server/out", append(camera, source.Input{Path: "a.mp4"}), source.Config{})
	assert.ErrorContains(t, err, "would hold up the live inputs")
}

// watch reads 45 frames of a stream, again and again, until the server has the stream and the check passes.
func watch(t *testing.T, address string, check func(c *assert.CollectT, frames, keyframes []float64)) {
	t.Helper()
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		frames, keyframes, err := decode(t.Context(), address, "-rtsp_transport", "tcp", "-read_intervals", "%+#45",
			"-analyzeduration", "1")
		require.NoError(c, err)
		check(c, frames, keyframes)
	}, time.Minute, 200*time.Millisecond)
}

func TestLivePublishingOutlastsItsServer(t *testing.T) {
	t.Parallel()
	server := testserver.NewMedia(t)
	j := newJob(t, "rtsp://ann:s3cret@"+server.RTSP+"/cams/", true, "door")
	ctx, stop := context.WithCancel(t.Context())
	var camera sync.WaitGroup
	camera.Go(func() {
		ticks := time.NewTicker(time.Second / 10)
		defer ticks.Stop()
		for number := 0; ctx.Err() == nil; number++ {
			assert.NoError(t, j.add(interop.Stamp{Number: number, Time: time.Duration(number) * time.Second / 10}))
			<-ticks.C
		}
		assert.NoError(t, j.Close(atomicfile.KeepPartial))
	})
	defer camera.Wait()
	defer stop()

	for outage := 1; outage <= 2; outage++ {
		isTold := func() bool { return strings.Count(j.noted(), "trying again") >= outage }
		require.Eventually(t, isTold, time.Minute, 50*time.Millisecond)
		server.Start()
		watch(t, "rtsp://"+server.RTSP+"/cams/door", func(c *assert.CollectT, _, keyframes []float64) {
			require.GreaterOrEqual(c, len(keyframes), 2)
			assert.InDelta(c, 2, keyframes[len(keyframes)-1]-keyframes[len(keyframes)-2], 0.15)
		})
		server.Stop()
	}
	assert.Equal(t, 2, strings.Count(j.noted(), "works again"))
	assert.NotContains(t, j.noted(), "s3cret")
}

func TestLivePublishingIsNotHeldUpByASilentServer(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	j := newJob(t, "rtsp://"+silent.Addr().String()+"/cam", true, "door")
	j.addFrames(t, 0, 50)
	require.NoError(t, j.Close(atomicfile.KeepPartial))
	assert.Empty(t, j.noted(), "the job has ended before the server's timeout")
}

func TestLiveServerGetsAFileInRealTime(t *testing.T) {
	t.Parallel()
	server := testserver.NewMedia(t)
	server.Start()
	j := newJob(t, "rtsp://"+server.RTSP+"/cam", false, "a")
	watching, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		watch(t, "rtsp://"+server.RTSP+"/cam", func(c *assert.CollectT, frames, _ []float64) { assert.NotEmpty(c, frames) })
	}()
	// The file is given faster than it plays, and lasts until it has been watched.
	start, last := time.Now(), time.Duration(0)
	for number := 0; watching.Err() == nil; number++ {
		last = time.Duration(number) * time.Second / 25
		assert.NoError(t, j.add(interop.Stamp{Number: number, Time: last}))
		time.Sleep(time.Second / 40)
	}
	require.NoError(t, j.Close(atomicfile.Finish))
	assert.GreaterOrEqual(t, time.Since(start), last)
}

func TestLiveServersRefusalOfThePasswordIsAnError(t *testing.T) {
	t.Parallel()
	server := testserver.NewLockedMedia(t)
	server.Start()
	for password, isRefused := range map[string]bool{testserver.Password: false, "wr0ng-word": true} {
		j := newJob(t, fmt.Sprintf("rtsp://%s:%s@%s/cam", testserver.User, password, server.RTSP), false, "a")
		j.addFrames(t, 0, 2)
		err := j.Close(atomicfile.Finish)
		if !isRefused {
			require.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, source.ErrUnauthorized)
		assert.NotContains(t, err.Error(), password)
	}
}
