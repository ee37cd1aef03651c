package source

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testclip"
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

func TestBFramesWithOnlyDecodingTimesAreNotLate(t *testing.T) {
	requireSteady(t, readAll(t, testclip.Awkward(t)["decode_order_only.mp4"], Selection{}), 298, 40*time.Millisecond) // its edit list hides two
}

func TestPullDownInABareStreamLastsAsLongAsItIsShown(t *testing.T) {
	const film = "-f lavfi -i testsrc2=s=96x64:r=24000/1001 -frames:v 97 "
	path := testclip.Make(t, "pulldown.m2v", film+"-c:v mpeg2video -bf 0 -flags +ildct -bsf:v mpeg2_metadata=frame_rate=30000/1001")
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
			require.Equal(t, numbers(choose(through.frames, Selection{Count: 8})), numbers(got.frames), "%s cut at %d", name, cut)
		}
	}
}

func TestJoinedHEVCLosesOnlyThePicturesWithoutReferences(t *testing.T) {
	clips := testclip.Awkward(t)
	whole, joined := checksums(readAll(t, clips["hevc.mp4"], Selection{})), checksums(readAll(t, clips["joined_hevc.mp4"], Selection{}))
	assert.Equal(t, append(whole, whole[224:]...), joined)
}
