package source

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func requireSteady(t *testing.T, frames []seen, count int, step time.Duration) {
	t.Helper()
	require.Len(t, frames, count)
	for _, f := range frames {
		require.Equal(t, time.Duration(f.Number)*step, f.Time)
	}
}

func TestTwoFieldsAreOneFrame(t *testing.T) {
	for _, firstFieldCoded := range []int{0, 40} {
		bare := testclip.FieldCoded(t, 60, 12, firstFieldCoded)
		paths := []string{bare}
		for _, name := range []string{"fields.ts", "fields.mp4"} {
			paths = append(paths, testclip.Make(t, name, "-i {} -c copy", bare))
		}
		for _, path := range paths {
			all := readAll(t, path, Selection{})
			requireSteady(t, all, 60, 40*time.Millisecond)
			require.Equal(t, checksumsByFFmpeg(t, bare, 96*64*3/2), checksums(all))
			checkReads(t, Input{Path: path}, all, 8)
			checkSelections(t, path, 8, read)
		}
	}
}

func TestATransportStreamOfFewFramesHasTheRateOfFrames(t *testing.T) {
	for _, codec := range []string{"libx264", "mpeg2video"} {
		for frames := 1; frames <= 3; frames++ {
			recipe := fmt.Sprintf("-f lavfi -i testsrc2=s=320x240:r=30 -frames:v %d -c:v %s", frames, codec)
			path := testclip.Make(t, fmt.Sprintf("%s_%d.ts", codec, frames), recipe)
			reader, err := open(t, Input{Path: path}, Config{})
			require.NoError(t, err)
			assert.InDelta(t, 30, reader.Info().FrameRate, 1e-9, recipe)
			reader.Close()
		}
	}
}

func TestBFramesWithOnlyDecodingTimesAreNotLate(t *testing.T) {
	all := readAll(t, testclip.Awkward(t)["decode_order_only.mp4"], Selection{})
	requireSteady(t, all, 298, 40*time.Millisecond) // its edit list hides two frames
}

func TestPullDownInABareStreamLastsAsLongAsItIsShown(t *testing.T) {
	const film = "-f lavfi -i testsrc2=s=96x64:r=24000/1001 -frames:v 97 "
	path := testclip.Make(t, "pulldown.m2v",
		film+"-c:v mpeg2video -bf 0 -flags +ildct -bsf:v mpeg2_metadata=frame_rate=30000/1001")
	// The flags top_field_first and repeat_first_field are in each picture coding extension, before progressive_frame.
	path = testclip.Edit(t, "pulldown.m2v", func(data []byte) []byte {
		cadence := []byte{0x82, 0x00, 0x02, 0x80}
		for rest, picture := data, 0; ; {
			_, after, found := bytes.Cut(rest, []byte{0, 0, 1, 0xB5})
			if rest = after; !found {
				return data
			}
			if rest[0]>>4 == 8 {
				rest[3], rest[4] = rest[3]&^0x82|cadence[picture%4], rest[4]|0x80
				picture++
			}
		}
	}, path)
	all := readAll(t, path, Selection{})
	assert.Equal(t, 4004*time.Millisecond, all[96].Time)
	checkReads(t, Input{Path: path}, all, 6)
}

func TestCountIsMetByAFileThatStopsInsideAPacket(t *testing.T) {
	closed := testclip.Awkward(t)["closed.mp4"]
	for _, name := range []string{"whole.mp4", "whole.mkv", "whole.ts", "whole.flv", "whole.h264"} {
		data := bytesOf(t, testclip.Make(t, name, "-i {} -c copy -movflags +faststart", closed))
		for cut := len(data) / 2; cut < len(data)/2+3000; cut += 701 {
			through := read(t, Input{Reader: bytes.NewReader(data[:cut])}, Config{})
			got := read(t, Input{Reader: bytes.NewReader(data[:cut])}, Config{Selection: Selection{Count: 8}})
			require.NoError(t, got.err, "%s cut at %d", name, cut)
			want := numbers(choose(through.frames, Selection{Count: 8}))
			require.Equal(t, want, numbers(got.frames), "%s cut at %d", name, cut)
		}
	}
}

func TestJoinedHEVCLosesOnlyThePicturesWithoutReferences(t *testing.T) {
	clips := testclip.Awkward(t)
	whole := checksums(readAll(t, clips["hevc.mp4"], Selection{}))
	joined := checksums(readAll(t, clips["joined_hevc.mp4"], Selection{}))
	assert.Equal(t, append(whole, whole[224:]...), joined)
}

func TestAStreamThatStartsInsideAGOPStartsAtItsFirstWholePicture(t *testing.T) {
	for name, codec := range map[string]string{
		"a.ts": "mpeg2video", "a.mpg": "mpeg2video", "a.m2v": "mpeg2video", "b.ts": "mpeg4",
	} {
		whole := testclip.Make(t, name, testclip.Moving+" -g 12 -bf 2 -c:v "+codec)
		want := checksums(readAll(t, whole, Selection{}))
		for _, cut := range []int{50, 61, 73} {
			path := testclip.Edit(t, "cut_"+name, func(data []byte) []byte { return data[cut*188:] }, whole)
			all := readAll(t, path, Selection{})
			require.Greater(t, len(all), 70)
			require.Equal(t, want[len(want)-len(all):], checksums(all), "%s cut at %d", name, cut)
			requireSteady(t, all, len(all), 40*time.Millisecond)
			checkReads(t, Input{Path: path}, all, 3)
		}
	}
}

func TestAnAVIWithBFramesKeepsItsPauses(t *testing.T) {
	for _, codec := range []string{"-c:v mpeg4 -bf 2", testclip.X264} {
		recipe := testclip.Moving + " -vf select='lt(mod(n,10),3)' -fps_mode vfr " + codec
		all := readAll(t, testclip.Make(t, "pauses.avi", recipe), Selection{})
		require.Len(t, all, 30)
		for _, f := range all {
			want := time.Duration(f.Number/3*10+f.Number%3) * 40 * time.Millisecond
			require.Equal(t, want, f.Time, "%s, frame %d", codec, f.Number)
		}
	}
}

func TestAJoinInsideAGOPCostsNeitherPartItsWholePictures(t *testing.T) {
	for name, codec := range map[string]string{
		"h264": testclip.X264 + " -x264-params open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0",
		"hevc": testclip.X265 + " -x265-params keyint=12:bframes=3:log-level=error",
	} {
		whole := testclip.Make(t, "whole.ts", testclip.Moving+" -t 2.4 "+codec)
		first := readAll(t, whole, Selection{})
		for _, cut := range []int{50, 90, 130} {
			tail := testclip.Edit(t, "tail.ts", func(data []byte) []byte { return data[cut*188:] }, whole)
			second := readAll(t, tail, Selection{})
			joined := readAll(t, testclip.Edit(t, "joined.ts", nil, whole, tail), Selection{})
			require.Equal(t, first[:len(first)-4], joined[:len(first)-4], "%s cut at %d", name, cut)
			require.Equal(t, checksums(second), checksums(joined[len(joined)-len(second):]), "%s cut at %d", name, cut)
		}
	}
}

func TestKeyframesThatOnlyTheContainerMarks(t *testing.T) {
	path := testclip.Make(t, "rle.mov", testclip.Moving+" -s 32x32 -c:v qtrle -g 40")
	assert.Equal(t, []int{0, 40, 80}, numbers(readAll(t, path, Selection{Keyframes: true})))
}
