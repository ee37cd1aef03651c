package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// flatClip has one colour, given as RGB from 0 to 1 and stored as 10-bit YCbCr by BT.2020's matrix, with those tags.
func flatClip(t *testing.T, rgb [3]float64, tags string) string {
	luma := 0.2627*rgb[0] + 0.678*rgb[1] + 0.0593*rgb[2]
	paint := fmt.Sprintf("geq=%.0f:%.0f:%.0f", 64+876*luma, 512+896*(rgb[2]-luma)/1.8814, 512+896*(rgb[0]-luma)/1.4746)
	filters := "format=yuv420p10le," + paint + ",setparams=range=tv:" + tags
	return testclip.Make(t, "flat.mkv", "-f lavfi -i nullsrc=s=32x32:d=0.08,"+filters+" -c:v ffv1")
}

func TestWideGamutsBecomeBT709(t *testing.T) {
	// Each is (220, 30, 30) in other primaries, by the matrices of Report ITU-R BT.2407 and of CSS Color 4.
	bt2020 := [3]float64{0.7119, 0.2949, 0.1812}
	for tags, stored := range map[string][3]float64{
		"color_primaries=bt2020:color_trc=bt2020-10":      bt2020,
		"color_primaries=unknown":                         bt2020,
		"color_primaries=smpte432:color_trc=iec61966-2-1": {0.7926, 0.2104, 0.1721},
	} {
		clip := flatClip(t, stored, "colorspace=bt2020nc:"+tags)
		firstPixel := collect(t, vidinfer.Config{}, clip).rows[0][0][:3]
		assert.LessOrEqual(t, largestDifference([]byte{220, 30, 30}, firstPixel), 3, tags)
		untouched := small
		untouched.NoToneMap = true
		assert.InDelta(t, 255*stored[1], collectSpec(t, untouched, vidinfer.Config{}, clip).rows[0][0][1], 1, tags)
	}
}

func TestHDRWithoutAMatrixIsBT2020(t *testing.T) {
	for _, transfer := range []string{"smpte2084", "arib-std-b67"} {
		colour := [3]float64{0.55, 0.3, 0.2}
		withoutMatrix := flatClip(t, colour, "color_trc="+transfer)
		withMatrix := flatClip(t, colour, "colorspace=bt2020nc:color_trc="+transfer)
		got := collect(t, vidinfer.Config{}, withoutMatrix, withMatrix)
		assert.Equal(t, got.rows[1], got.rows[0])
	}
}

// asProfile5 turns the 20-byte btrt box of an MP4's sample entry, and the pasp box before it, into a Dolby Vision
// record.
func asProfile5(data []byte) []byte {
	const profile, level, rpuAndBaseLayer = 5, 6, 0b101
	box := data[bytes.LastIndex(data, []byte("pasp"))-4:][:16+20]
	clear(box)
	copy(box, "\x00\x00\x00\x24dvcC\x01\x00")
	binary.BigEndian.PutUint16(box[10:], profile<<9|level<<3|rpuAndBaseLayer)
	return data
}

func TestColoursThatWouldBeWrongAreRefusedByName(t *testing.T) {
	grey := [3]float64{0.5, 0.5, 0.5}
	hevc := testclip.Make(t, "hevc.mp4", testclip.Moving+" -frames:v 2 "+testclip.X265)
	for name, clip := range map[string]string{
		"ictcp":                  flatClip(t, grey, "colorspace=ictcp"),
		"bt2020c":                flatClip(t, grey, "colorspace=bt2020c"),
		"Dolby Vision profile 5": testclip.Edit(t, "dolby.mp4", asProfile5, hevc),
	} {
		got := collect(t, vidinfer.Config{}, clip, footage(t))
		assert.ErrorContains(t, got.reports[0].Err, name)
		assert.Len(t, got.rows[1], 100)
		assert.Len(t, collect(t, vidinfer.Config{Source: source.Config{Matrix: interop.BT2020}}, clip).rows[0], 2)
		for _, err := range vidinfer.Motion(t.Context(), vidinfer.Inputs(clip), motion.Config{}, vidinfer.Config{}) {
			assert.NoError(t, err, "motion needs no colour")
		}
	}
}
