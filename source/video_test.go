package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
)

// checkReads reads single frames, runs and scatterings in a seeded order.
func checkReads(t *testing.T, in Input, all []seen, rounds int) {
	video, err := openVideo(t, in)
	require.NoError(t, err)
	require.Equal(t, len(all), video.Len())
	for number, stamp := range video.Stamps() {
		stamp.Source, stamp.Version = "", ""
		require.Equal(t, all[number].Stamp, stamp)
		at, err := video.At(stamp.Time, 0)
		require.NoError(t, err)
		require.Equal(t, number, at)
	}
	random, next := rand.New(rand.NewPCG(uint64(len(all)), uint64(all[0].checksum))), 0
	for range rounds {
		var (
			wanted []int
			want   []seen
		)
		stride := []int{1, 3, len(all)}[random.IntN(3)]
		if random.IntN(2) == 0 {
			next = random.IntN(len(all))
		}
		for range 1 + random.IntN(2)*random.IntN(8) {
			wanted, want = append(wanted, next), append(want, all[next])
			next = (next + 1 + random.IntN(stride)) % len(all)
		}
		require.Equal(t, want, readVideo(t, video, 1+random.IntN(3), wanted...))
	}
}

// seenSink is a FrameSink that notes its frames in the order in which they come.
type seenSink []seen

func (s *seenSink) Put(frame *interop.Frame) error {
	defer frame.Release()
	*s = append(*s, see(frame))
	return nil
}

func (s *seenSink) Restart() { *s = nil }

func TestReadEachGivesEachFrameOnceAndTheEarliestFirst(t *testing.T) {
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			all := readAll(t, path, Selection{})
			video, err := openVideo(t, Input{Path: path})
			require.NoError(t, err)
			random := rand.New(rand.NewPCG(uint64(len(all)), 5))
			numbers := random.Perm(len(all))[:(len(all)+1)/2]
			var want, got seenSink
			for _, number := range slices.Sorted(slices.Values(numbers)) {
				want = append(want, all[number])
			}
			_, err = video.ReadEach(t.Context(), numbers, 4, &got)
			require.NoError(t, err)
			require.ElementsMatch(t, want, got)
			assert.Equal(t, want[0], got[0], "a clip takes its size from its earliest frame")
		})
	}
}

func TestAnyOrderOfReadsGivesWhatReadingThroughGives(t *testing.T) {
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			forgetIndexes()
			checkReads(t, Input{Path: path}, readAll(t, path, Selection{}), 12)
		})
	}
}

func TestAnyOrderOfReadsOnRealClips(t *testing.T) {
	for _, path := range testclip.Corpus(t) {
		t.Run(filepath.Base(path), func(t *testing.T) { checkReads(t, Input{Path: path}, readAll(t, path, Selection{}), 3) })
	}
}

// generated draws a file by its GOP shape, its container and the fault in its timestamps.
func generated(t *testing.T, seed int) (story, path string) {
	const moving = "-f lavfi -i testsrc2=s=96x64:r=25:d=2.4 "
	random := rand.New(rand.NewPCG(uint64(seed), 17))
	gop, bFrames, isOpen := []int{1, 2, 7, 16, 250}[random.IntN(5)], random.IntN(4), random.IntN(2)
	x264 := fmt.Sprintf("%s -x264-params keyint=%d:bframes=%d:open-gop=%d:b-adapt=0:scenecut=0",
		testclip.X264, gop, bFrames, isOpen)
	x265 := fmt.Sprintf("%s -x265-params keyint=%d:bframes=%d:open-gop=%d:log-level=error",
		testclip.X265, gop, bFrames, isOpen)
	mpeg := fmt.Sprintf(" -g %d -bf %d", gop, bFrames)
	kinds := [][2]string{
		{x264, "mp4"},
		{x264, "fragmented.mp4"},
		{x264, "mkv"},
		{x264, "ts"},
		{x264, "avi"},
		{x264, "flv"},
		{x264, "h264"},
		{x265, "mp4"},
		{x265, "mkv"},
		{x265, "ts"},
		{x265, "hevc"},
		{"-c:v mpeg2video" + mpeg, "ts"},
		{"-c:v mpeg2video" + mpeg, "m2v"},
		{"-c:v mpeg4" + mpeg, "avi"},
		{"-c:v mpeg4" + mpeg, "mp4"},
		{testclip.VP9 + mpeg, "webm"},
		{"-c:v libvpx -cpu-used 8" + mpeg, "webm"},
	}
	codec, container := kinds[seed%len(kinds)][0], kinds[seed%len(kinds)][1]
	faults := []string{
		"", "-output_ts_offset 95442.5", "-bsf:v setts=pts=DTS",
		`-bsf:v setts=pts='PTS+if(gte(N,30),1/TB,0)':dts='DTS+if(gte(N,30),1/TB,0)'`,
	}
	fault := faults[seed/len(kinds)%len(faults)]
	if container == "avi" && fault == faults[1] { // it would fill the time before with empty packets
		fault = ""
	}
	if container == "fragmented.mp4" {
		fault += " -movflags frag_keyframe+empty_moov"
	}
	story = strings.Join([]string{container, codec, fault}, " ")
	return story, testclip.Make(t, "generated."+container, moving+codec+" "+fault)
}

// The pictures and their order are FFmpeg's own, from decoding the whole file.
func TestGeneratedFilesGiveEveryPictureInAnyOrder(t *testing.T) {
	for seed := range 68 {
		story, path := generated(t, seed)
		t.Run(story, func(t *testing.T) {
			forgetIndexes()
			all := readAll(t, path, Selection{})
			require.Equal(t, checksumsByFFmpeg(t, path, 96*64*3/2), checksums(all))
			checkReads(t, Input{Path: path}, all, 8)
			checkSelections(t, path, 3, read)
		})
	}
}

// failingReaderAt fails while it has an error.
type failingReaderAt struct {
	io.ReaderAt
	err   atomic.Pointer[error]
	bytes atomic.Int64
}

func (f *failingReaderAt) ReadAt(p []byte, at int64) (int, error) {
	if err := f.err.Load(); err != nil {
		return 0, *err
	}
	f.bytes.Add(int64(len(p)))
	return f.ReaderAt.ReadAt(p, at)
}

func TestAVideoOpensFromEverySourceThatCanSeek(t *testing.T) {
	for _, name := range []string{"closed.mp4", "open.mkv", "cut_h264.ts"} {
		path := testclip.Awkward(t)[name]
		data, all := bytesOf(t, path), readAll(t, path, Selection{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.ServeFile(w, r, path)
		}))
		t.Cleanup(server.Close)
		for way, in := range map[string]Input{
			"ReaderAt": {ReaderAt: bytes.NewReader(data), Size: int64(len(data))},
			"seeker":   {Reader: struct{ io.ReadSeeker }{bytes.NewReader(data)}},
			"url":      {Path: server.URL + "/" + name},
		} {
			t.Run(name+" "+way, func(t *testing.T) { checkReads(t, in, all, 8) })
		}
	}
}

func TestAVideosErrors(t *testing.T) {
	data := bytesOf(t, testclip.Awkward(t)["open.mkv"])
	_, err := openVideo(t, Input{Reader: iotest.HalfReader(bytes.NewReader(data))})
	require.ErrorContains(t, err, "not a pipe")

	file := &failingReaderAt{ReaderAt: bytes.NewReader(data)}
	video, err := openVideo(t, Input{ReaderAt: file, Size: int64(len(data))})
	require.NoError(t, err)
	for _, number := range []int{-1, 300} {
		_, err = video.Read(t.Context(), []int{5, number}, 0)
		require.ErrorIs(t, err, ErrSelection)
		require.ErrorContains(t, err, "there are 300 frames")
	}
	_, err = video.At(12*time.Second, 0)
	require.ErrorContains(t, err, "past the end")

	broken := errors.New("the disk fell out")
	file.err.Store(&broken)
	_, err = video.Read(t.Context(), []int{200}, 0)
	require.ErrorIs(t, err, broken)
	file.err.Store(nil)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = video.Read(cancelled, []int{200}, 0)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []int{200}, numbers(readVideo(t, video, 0, 200)), "a failure is not final")

	video.Close()
	_, err = video.Read(t.Context(), []int{0}, 0)
	require.ErrorIs(t, err, ErrClosed)
}

func TestAnIndexIsSharedAndIsDroppedWhenItsFileChanges(t *testing.T) {
	clips, path := testclip.Awkward(t), filepath.Join(t.TempDir(), "a.mkv")
	write(t, path, string(bytesOf(t, clips["open.mkv"])))
	first, err := openVideo(t, Input{Path: path})
	require.NoError(t, err)
	second, err := openVideo(t, Input{Path: path})
	require.NoError(t, err)
	assert.Same(t, first.index.Load(), second.index.Load())

	write(t, path, string(bytesOf(t, clips["ntsc.mkv"])))
	checkReads(t, Input{Path: path}, readAll(t, clips["ntsc.mkv"], Selection{}), 3)
	_, err = first.Read(t.Context(), []int{50}, 0)
	require.ErrorContains(t, err, "changed")
}

func TestOnlyTheFirstPartOfAFileScansIt(t *testing.T) {
	forgetIndexes()
	for second := range time.Duration(10) {
		part := Part{(second + 1) * time.Second, (second + 2) * time.Second}
		reader, err := open(t, Input{Path: testclip.Awkward(t)["open.mkv"]}, Config{Selection: Selection{Part: part}})
		require.NoError(t, err)
		assert.Equal(t, second > 0, reader.index != nil)
		assert.Len(t, drain(reader, nil).frames, 25)
	}
}

func TestReadingThroughDoesNotWaitForAScan(t *testing.T) {
	data := bytesOf(t, testclip.Make(t, "long.mkv", "-stream_loop 9 -i {} -c copy", testclip.Awkward(t)["closed.mp4"]))
	file := &failingReaderAt{ReaderAt: bytes.NewReader(data)}
	assert.Len(t, read(t, Input{ReaderAt: file, Size: int64(len(data))}, Config{Selection: Selection{Limit: 3}}).frames, 3)
	assert.Less(t, file.bytes.Load(), int64(len(data)/4))
}

func TestAStreamThatCannotBeSeekedSaysWhy(t *testing.T) {
	for path, why := range map[string]string{
		testclip.Make(t, "one_gop.mkv", testclip.Moving+" "+testclip.X264+" -g 250"): "no random access point",
		testclip.Make(t, "old.wmv", testclip.Moving+" -c:v wmv2"):                    "wmv2",
	} {
		video, err := openVideo(t, Input{Path: path})
		require.NoError(t, err)
		decoded, err := video.Read(t.Context(), []int{90}, 0)
		require.NoError(t, err)
		decoded.Release()
		assert.True(t, decoded.Route.DecodedThrough)
		assert.Contains(t, decoded.Route.Reasons[0], why)
		checkReads(t, Input{Path: path}, readAll(t, path, Selection{}), 6)
	}
}

func TestNumberedPicturesAreOneVideo(t *testing.T) {
	folder := t.TempDir()
	pattern := filepath.Join(folder, "frame_%04d.png")
	testclip.FFmpeg(t, "-f", "lavfi", "-i", "testsrc2=s=64x48:r=25:d=0.8", "-start_number", "120", pattern)
	got := read(t, Input{Path: pattern}, Config{FrameRate: 10})
	require.NoError(t, got.err)
	require.Len(t, got.frames, 20)
	assert.Equal(t, interop.Stamp{Number: 19, Time: 1900 * time.Millisecond},
		interop.Stamp{Number: got.frames[19].Number, Time: got.frames[19].Time})
	assert.Equal(t, readAll(t, filepath.Join(folder, "frame_0127.png"), Selection{})[0].checksum, got.frames[7].checksum)
	checkReads(t, Input{Path: pattern}, readAll(t, pattern, Selection{}), 6)

	require.NoError(t, os.Rename(filepath.Join(folder, "frame_0139.png"), pattern))
	assert.Len(t, readAll(t, pattern, Selection{}), 1, "a file that really has the name wins")
}
