package source

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
	"github.com/vidinfer/vidinfer/interop"
)

// recorderLog is a recorder, with what its callbacks have heard. The lists are complete after Close.
type recorderLog struct {
	*Recorder
	folder string
	saved  chan Recording
	faults []error
}

func newRecorderLog(t *testing.T, config RecorderConfig) *recorderLog {
	t.Helper()
	l := &recorderLog{folder: t.TempDir(), saved: make(chan Recording, 1000)}
	config.OnSaved = func(r Recording) { l.saved <- r }
	config.OnFault = func(err error) { l.faults = append(l.faults, err) }
	var err error
	l.Recorder, err = NewRecorder(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close(context.Background()) })
	return l
}

func (l *recorderLog) next(t *testing.T) Recording {
	t.Helper()
	select {
	case r := <-l.saved:
		return r
	case <-time.After(time.Minute):
		require.FailNow(t, "no clip was written")
		return Recording{}
	}
}

func pipeOf(t *testing.T, path string) Input {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return Input{Reader: struct{ io.Reader }{bytes.NewReader(data)}}
}

// framesOfClip reads a clip's files, none of which may be damaged.
func framesOfClip(t *testing.T, paths ...string) (frames []seen) {
	t.Helper()
	for _, path := range paths {
		o := read(t, Input{Path: path}, Config{Threads: 1})
		require.NoError(t, o.err)
		require.NoError(t, o.damage)
		assert.Zero(t, o.frames[0].PTS, "a clip starts at 0")
		frames = append(frames, o.frames...)
	}
	return frames
}

// assertShows checks that a clip is an unbroken run of an input's frames, which covers a span from the last keyframe
// before it.
func assertShows(t *testing.T, r Recording, all []seen, from, to time.Duration) {
	t.Helper()
	require.NoError(t, r.Err)
	first := 0
	for i, f := range all {
		if f.Keyframe && f.Time <= from {
			first = i
		}
	}
	frames := framesOfClip(t, r.Paths...)
	require.LessOrEqual(t, first+len(frames), len(all))
	want := all[first:][:len(frames)]
	assert.Equal(t, checksums(want), checksums(frames))
	if rest := all[first+len(frames):]; len(rest) > 0 {
		assert.Greater(t, rest[0].Time, to)
	}
	assert.Less(t, want[len(want)-1].Time, to+time.Second)
	for i := 0; i < len(frames) && len(r.Paths) == 1; i++ {
		require.InDelta(t, (want[i].Time - want[0].Time).Seconds(), frames[i].Time.Seconds(), 0.002, "frame %d", i)
	}
}

func TestClipsOfAwkwardFilesAndPipesHoldTheirFrames(t *testing.T) {
	const before, after = 300 * time.Millisecond, 400 * time.Millisecond
	clips := testclip.Awkward(t)
	clips["mjpeg.avi"] = testclip.Make(t, "mjpeg.avi", testclip.Moving+" -c:v mjpeg")
	clips["wmv2.mkv"] = testclip.Make(t, "wmv2.mkv", testclip.Moving+" -c:v wmv2 -g 15")
	clips["av1.mkv"] = testclip.Make(t, "av1.mkv", testclip.Moving+" -c:v libsvtav1 -preset 12 -g 16")
	clips["prores.mov"] = testclip.Make(t, "prores.mov", testclip.Moving+" -c:v prores")
	names := []string{
		"closed.mp4", "hevc_edit_list.mp4", "open.mkv", "no_pts.avi", "variable.mp4", "vp8.webm", "fields.ts",
		"cut_hevc.ts", "cut_mpeg2.ts", "mjpeg.avi", "wmv2.mkv", "av1.mkv",
	}
	if os.Getenv("VIDINFER_TEST_ALL_CLIPS") != "" {
		delete(clips, "refresh.mp4")
		names = slices.Collect(maps.Keys(clips))
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := readAll(t, clips[name], Selection{End: 4 * time.Second})
			inputs := map[string]Input{"file": {Path: clips[name]}}
			if !slices.Contains([]string{".mp4", ".mov"}, filepath.Ext(name)) {
				inputs["pipe"] = pipeOf(t, clips[name])
			}
			for kind, in := range inputs {
				l := newRecorderLog(t, RecorderConfig{Before: before})
				sparse := Selection{Frames: []int{1, len(all) / 2, len(all) - 1}}
				o := read(t, in, Config{Recorder: l.Recorder, Threads: 1, Selection: sparse})
				require.NoError(t, o.err)
				for _, f := range o.frames[:2] {
					path := l.Save(f.Stamp, before, after, filepath.Join(l.folder, kind, strconv.Itoa(f.Number)))
					r := l.next(t)
					assert.Equal(t, []string{path}, r.Paths)
					assert.False(t, r.Short)
					assertShows(t, r, all, f.Time-before, f.Time+after)
				}
				require.NoError(t, l.Close(t.Context()))
			}
		})
	}
}

func probeClip(t *testing.T, path, entries string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "ffprobe", "-v", "error", "-show_entries", entries, "-of", "csv=p=0",
		path).CombinedOutput()
	require.NoError(t, err, string(out))
	return strings.TrimSpace(string(out))
}

// cutAt reads a whole input, and returns the clip around a time, with the input's frames.
func cutAt(t *testing.T, in Input, at, around time.Duration) (string, Recording, []seen) {
	t.Helper()
	l := newRecorderLog(t, RecorderConfig{Before: around})
	o := read(t, in, Config{Recorder: l.Recorder, Threads: 1})
	require.NoError(t, o.err)
	path := l.Save(interop.Stamp{Time: at}, around, around, filepath.Join(l.folder, "clip"))
	return path, l.next(t), o.frames
}

func TestAChangeOfSizeSplitsAClip(t *testing.T) {
	joined := testclip.Awkward(t)["size_change.ts"]
	for _, in := range []Input{{Path: joined}, pipeOf(t, joined)} {
		path, r, all := cutAt(t, in, 4*time.Second, time.Second/2)
		require.Equal(t, []string{strings.TrimSuffix(path, ".mp4") + ".2.mp4", path}, r.Paths)
		assertShows(t, r, all, 3500*time.Millisecond, 4500*time.Millisecond)
		assert.Equal(t, "160,96", probeClip(t, r.Paths[0], "stream=width,height"))
		assert.Equal(t, "192,144", probeClip(t, r.Paths[1], "stream=width,height"))
	}
}

func TestAClipKeepsItsRotationAndIsTaggedForBrowsers(t *testing.T) {
	turned := testclip.Make(t, "turned_hevc.mp4", "-display_rotation 90 -i {} -t 1 -c copy",
		testclip.Awkward(t)["hevc.mp4"])
	path, r, _ := cutAt(t, Input{Path: turned}, 0, time.Second/2)
	require.NoError(t, r.Err)
	assert.Equal(t, "hvc1,90", probeClip(t, path, "stream=codec_tag_string:stream_side_data=rotation"))
}

func TestAClipOfAGradualRefreshIsWholeByItsStart(t *testing.T) {
	refresh := testclip.Make(t, "short_refresh.mkv",
		testclip.Moving+" "+testclip.X264+" -x264-params intra-refresh=1:keyint=20:bframes=0")
	for _, in := range []Input{{Path: refresh}, pipeOf(t, refresh)} {
		path, r, all := cutAt(t, in, 2600*time.Millisecond, 200*time.Millisecond)
		require.NoError(t, r.Err)
		assert.Subset(t, checksumsByFFmpeg(t, path, 192*144*3/2), checksums(all[60:71]))
	}
}

func TestAFailingDiskIsToldOnceAndWritingResumes(t *testing.T) {
	l := newRecorderLog(t, RecorderConfig{})
	config := Config{Recorder: l.Recorder, Selection: Selection{Limit: 4}}
	o := read(t, Input{Path: testclip.Awkward(t)["vp8.webm"]}, config)
	blocked := filepath.Join(l.folder, "blocked")
	require.NoError(t, os.WriteFile(blocked, nil, 0o666))
	for _, f := range o.frames[:3] {
		l.Save(f.Stamp, 0, 0, filepath.Join(blocked, "clip"))
		require.Error(t, l.next(t).Err)
	}
	require.NoError(t, os.Remove(blocked))
	assert.Equal(t, filepath.Join(blocked, "clip.webm"), l.Save(o.frames[3].Stamp, 0, 0, filepath.Join(blocked, "clip")))
	require.NoError(t, l.next(t).Err)
	require.ErrorContains(t, l.Close(t.Context()), "3 clips were not written")
	require.Len(t, l.faults, 2)
	assert.ErrorContains(t, l.faults[0], "not a directory")
	assert.NoError(t, l.faults[1])
	files, _ := os.ReadDir(blocked)
	assert.Len(t, files, 1)
}

func TestAnInputWithoutPacketsHasNoClips(t *testing.T) {
	l := newRecorderLog(t, RecorderConfig{})
	assert.Empty(t, l.Save(interop.Stamp{Source: "raw"}, 0, 0, "a"))
	assert.Empty(t, l.Save(interop.Stamp{Source: "raw"}, 0, 0, "b"))
	require.ErrorContains(t, l.Close(t.Context()), "2 clips")
	require.Len(t, l.faults, 1)
	assert.ErrorContains(t, l.faults[0], "the clip a of raw: the input has no packets")
}

func TestAFullRingNeverGivesAClipWithoutItsEvent(t *testing.T) {
	in := pipeOf(t, testclip.Awkward(t)["wrapping.ts"])
	l := newRecorderLog(t, RecorderConfig{Before: time.Minute, TotalBytes: 100_000})
	all := read(t, in, Config{Recorder: l.Recorder, Threads: 1}).frames
	l.Save(all[10].Stamp, time.Second, time.Minute, filepath.Join(l.folder, "early"))
	require.ErrorContains(t, l.next(t).Err, "no longer in memory")

	last := all[len(all)-1]
	l.Save(last.Stamp, time.Minute, 0, filepath.Join(l.folder, "late"))
	r := l.next(t)
	require.NoError(t, r.Err)
	assert.True(t, r.Short)
	assert.Contains(t, checksums(framesOfClip(t, r.Paths...)), last.checksum)
	info, err := os.Stat(r.Paths[0])
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(100_000))
}

func TestClipsHoldTheFramesThatALiveDecoderSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, name := range []string{"open.mkv", "bare.h264"} {
			path := testclip.Awkward(t)[name]
			all := readAll(t, path, Selection{End: 4 * time.Second})
			l := newRecorderLog(t, RecorderConfig{Before: time.Second})
			reader, err := open(t, Input{Path: path}, Config{Recorder: l.Recorder, Live: new(true)})
			require.NoError(t, err)
			var event interop.Stamp
			for frame, err := range reader.Frames() {
				require.NoError(t, err)
				stamp := frame.Stamp
				frame.Release()
				if stamp.Number == 5 {
					time.Sleep(1200 * time.Millisecond)
				}
				if stamp.Number > 20 && event.Number == 0 {
					event = stamp
					l.Save(stamp, time.Second/2, time.Second/2, filepath.Join(l.folder, "clip"))
				}
				if len(l.saved) > 0 {
					break
				}
			}
			reader.Close()
			r := l.next(t)
			require.NoError(t, r.Err)
			assert.Subset(t, checksums(framesOfClip(t, r.Paths...)), checksums(all[event.Number-10:event.Number+10]), name)
		}
	})
}

func TestLiveClipsPlayAcrossRestartsAndAStop(t *testing.T) {
	t.Parallel()
	server := testserver.NewMedia(t)
	server.Start()
	small, large := testserver.Footage(t, "320x180", testclip.X264), testserver.Footage(t, "640x360", testclip.X265)
	stop := server.Publish("cam", small)
	l := newRecorderLog(t, RecorderConfig{Before: time.Minute})
	config := Config{Recorder: l.Recorder, Timeout: time.Minute}
	reader, err := open(t, Input{Path: "rtsp://" + server.RTSP + "/cam"}, config)
	require.NoError(t, err)
	defer reader.Close()

	// The camera restarts as it was, and then with another size and codec.
	var restarts, sinceGap int
	var first, last string
	for frame, err := range reader.Frames() {
		require.NoError(t, err)
		stamp := frame.Stamp
		frame.Release()
		if sinceGap++; stamp.Gap {
			sinceGap = 0
		}
		if sinceGap != 20 {
			continue
		}
		if restarts == 0 {
			first = l.Save(stamp, time.Minute, time.Minute, filepath.Join(l.folder, "first"))
		}
		if restarts == 2 {
			last = l.Save(stamp, time.Minute, time.Minute, filepath.Join(l.folder, "last"))
			break
		}
		stop()
		stop = server.Publish("cam", []string{small, large}[restarts])
		restarts++
	}
	require.NoError(t, l.Close(t.Context()))
	for range 2 {
		r := l.next(t)
		require.Len(t, r.Paths, 2)
		assert.GreaterOrEqual(t, len(framesOfClip(t, r.Paths...)), 60)
	}
	assert.Equal(t, "avc1,320,180", probeClip(t, first, "stream=codec_tag_string,width,height"))
	assert.Equal(t, "hvc1,640,360", probeClip(t, last, "stream=codec_tag_string,width,height"))
	assert.GreaterOrEqual(t, len(checksumsByFFmpeg(t, first, 320*180*3/2)), 40)
}

func TestAClipFailsWhereKeyframesAreUnknown(t *testing.T) {
	const at, around = 2 * time.Second, 300 * time.Millisecond
	const recipe = testclip.Moving + " -c:v wmv2 -g 15"
	indexed := testclip.Make(t, "wmv2.avi", recipe)
	_, r, all := cutAt(t, Input{Path: indexed}, at, around)
	assertShows(t, r, all, at-around, at+around)

	for _, in := range []Input{pipeOf(t, indexed), {Path: testclip.Make(t, "no_index.avi", recipe+" -seekable 0")}} {
		path, r, _ := cutAt(t, in, at, around)
		assert.ErrorContains(t, r.Err, "the keyframes of this wmv2 video are unknown")
		assert.NoFileExists(t, path)
	}
}
