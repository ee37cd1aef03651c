package bitstream

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

const tiny = "-f lavfi -i testsrc2=s=64x64:r=25:d=0.2 "

func bytesOf(f *testing.F, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(f, err)
	return data
}

// framings returns NAL units after start codes, and after lengths, by the size of those.
func framings(units ...[]byte) map[int][]byte {
	packets := map[int][]byte{}
	for _, unit := range units {
		packets[0] = slices.Concat(packets[0], startCode, unit)
		packets[4] = append(binary.BigEndian.AppendUint32(packets[4], uint32(len(unit))), unit...)
	}
	return packets
}

// Each unit between start codes is a packet, so the parsers' state is tried too.
func FuzzParsers(f *testing.F) {
	for name, codec := range map[string]string{
		"tiny.h264": testclip.X264 + " -bsf:v filter_units=remove_types=6",
		"tiny.m2v":  "-bf 2",
		"tiny.m4v":  "-bf 2 -f m4v -c:v mpeg4",
		"tiny.hevc": testclip.X265 + " -x265-params info=0:log-level=error",
	} {
		f.Add([]byte(nil), bytesOf(f, testclip.Make(f, name, tiny+codec)))
	}
	f.Add([]byte{1, 100, 0, 30, 0xFF}, []byte{0, 0, 0, 2, 0x67, 1, 0, 0, 0, 2, 0x65, 1})
	f.Add(bytes.Repeat([]byte{1}, 23), framings([]byte{32 << 1, 1}, []byte{21 << 1, 1})[0])
	f.Fuzz(func(t *testing.T, record, data []byte) {
		packets := [][]byte{data}
		for unit := range bytes.SplitSeq(data, startCode) {
			packets = append(packets, slices.Concat(startCode, unit))
		}
		for _, codec := range []string{"h264", "hevc", "mpeg2video", "mpeg4", "vp8", "vp9"} {
			keyed, unkeyed := NewParser(codec, false, record), NewParser(codec, false, record)
			for _, packet := range packets {
				before := bytes.Clone(packet)
				keyed.Parse(packet, true)
				require.Equal(t, None, unkeyed.Parse(packet, false).RandomAccess, "only a keyframe is a random access point")
				require.Equal(t, before, packet)
				require.Equal(t, keyed.ParameterSets(), unkeyed.ParameterSets())
			}
		}
	})
}

// A recovery point is found after any other message, and never inside one.
func FuzzRecoveryPoint(f *testing.F) {
	f.Add(uint16(1), []byte{6, 1, 0xC4})
	f.Add(uint16(0), []byte{0x80, 0, 0, 1, 0, 0, 0, 6})
	f.Add(uint16(137), make([]byte, 24))
	f.Add(uint16(5), bytes.Repeat([]byte{'x'}, 600))
	f.Fuzz(func(t *testing.T, kind uint16, payload []byte) {
		if kind == 6 {
			t.Skip("that is a recovery point")
		}
		number := func(n int) []byte { return append(bytes.Repeat([]byte{0xFF}, n/255), byte(n%255)) }
		records := map[int][]byte{4: {1, 100, 0, 30, 0xFF, 0xE0, 0}}
		for want, last := range map[RandomAccess][]byte{None: nil, Inexact: {6, 1, 0x84}, Open: {6, 1, 0xC4}} {
			unit := []byte{6}
			for _, b := range slices.Concat(number(int(kind)), number(len(payload)), payload, last, []byte{0x80}) {
				if b <= 3 && bytes.HasSuffix(unit, []byte{0, 0}) {
					unit = append(unit, 3)
				}
				unit = append(unit, b)
			}
			for lengthBytes, data := range framings(unit, []byte{0x41, 1}) {
				require.Equal(t, want, NewParser("h264", false, records[lengthBytes]).Parse(data, true).RandomAccess)
			}
		}
	})
}

func FuzzStills(f *testing.F) {
	for _, name := range []string{"tiny.jpg", "tiny.tiff"} {
		f.Add(bytesOf(f, testclip.Make(f, name, tiny+"-s 8x8 -frames:v 1")))
	}
	f.Add([]byte("RIFF....WEBPVP8X....\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.False(t, ReadJPEG(append(bytes.Clone(data), 0xFF, 0xD9)).IsCut)
		if err := CheckStill("tiff", data); err != nil {
			require.NotEmpty(t, readTIFF(data))
		}
		if err := CheckStill("webp", data); err != nil {
			require.Contains(t, string(data), "VP8X")
		}
	})
}
