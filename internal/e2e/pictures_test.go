package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// requireLikeFFmpeg compares every picture with what FFmpeg's most accurate scaler makes of it.
func requireLikeFFmpeg(t *testing.T, path string, filter convert.Filter, leastPSNR float64) {
	spec := small
	spec.Filter = filter
	got := collectSpec(t, spec, vidinfer.Config{}, path)
	require.NotEqual(t, vidinfer.Failed, got.reports[0].Status, "%v", got.reports[0].Err)

	siting := "left"
	if strings.HasSuffix(path, ".jpg") {
		siting = "center"
	}
	param0 := map[convert.Filter]string{convert.Bicubic: "0", convert.Lanczos: "3", convert.Bilinear: "0"}[filter]
	const exact = "accurate_rnd+full_chroma_int+full_chroma_inp"
	scale := fmt.Sprintf("scale=96:64:flags=%s+%s:param0=%s:param1=0.5:in_chroma_loc=%s,format=rgb24",
		filter, exact, param0, siting)
	raw := testclip.FFmpeg(t, "-flags", "unaligned", "-i", path,
		"-fps_mode", "passthrough", "-vf", scale, "-f", "rawvideo", "-")
	want := slices.Collect(slices.Chunk(raw, 96*64*3))
	require.Len(t, got.rows[0], len(want))
	for n, row := range got.rows[0] {
		require.Greater(t, psnr(row, want[n]), leastPSNR, "frame %d", n)
	}
}

// Under the race detector, this loop would take longer than making the pictures.
//
//go:norace
func psnr(got, want []byte) float64 {
	squares := 0
	for i := range got {
		difference := int(got[i]) - int(want[i])
		squares += difference * difference
	}
	return 10 * math.Log10(255*255*float64(len(got))/float64(squares))
}

func TestAwkwardClipsLookAsFFmpegShowsThem(t *testing.T) {
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			// FFmpeg loses sound pictures after that join, and hides the wrong ones of the other. Tests in source/ cover both.
			if name == "joined_hevc.mp4" || name == "decode_order_only.mp4" {
				t.Skip("FFmpeg gives other frames")
			}
			// FFmpeg's scaler takes an odd side's last chroma sample for a whole one.
			least := 40.0
			if strings.HasPrefix(name, "vp9_odd") {
				least = 25
			}
			requireLikeFFmpeg(t, path, convert.Bilinear, least)
		})
	}
}

func TestFiltersAgreeWithFFmpeg(t *testing.T) {
	path := testclip.Make(t, "short.mp4", testclip.Moving+" -frames:v 3 "+testclip.X264)
	for _, filter := range []convert.Filter{convert.Bicubic, convert.Lanczos} {
		requireLikeFFmpeg(t, path, filter, 42)
	}
}

func TestEveryKindOfPixelFormat(t *testing.T) {
	const formats = `yuv420p yuv422p10le yuv444p16le yuv411p yuv440p yuva420p gray gray12le gbrp gbrp10le nv12 nv21
		rgb24 bgra argb rgb48be rgb565le pal8 ya8 yuyv422 uyvy422 yuv420p10be gbrpf32le`
	for format := range strings.FieldsSeq(formats) {
		t.Run(format, func(t *testing.T) {
			recipe := testclip.Moving + " -frames:v 2 -vf format=gbrp,gblur=sigma=4 -c:v rawvideo -pix_fmt " + format
			path := testclip.Make(t, format+".nut", recipe)
			requireLikeFFmpeg(t, path, convert.Bilinear, 33)
		})
	}
	const oneFrame = " -frames:v 1"
	for name, recipe := range map[string]string{
		"still.jpg":       oneFrame,
		"still.png":       oneFrame,
		"upside_down.bmp": oneFrame,
		"still.tiff":      oneFrame,
		"still.webp":      oneFrame,
		"moving.gif":      " -frames:v 3",
		"flipped.avi":     " -frames:v 2 -c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1",
	} {
		t.Run(name, func(t *testing.T) {
			requireLikeFFmpeg(t, testclip.Make(t, name, testclip.Moving+" -vf gblur=sigma=4"+recipe), convert.Bilinear, 33)
		})
	}
}

func TestEveryOrientation(t *testing.T) {
	// In 4:4:4, since FFmpeg turns subsampled chroma without moving its siting.
	upright := testclip.Make(t, "upright.mp4", testclip.Moving+" -frames:v 3 "+testclip.X264+" -pix_fmt yuv444p")
	for _, degrees := range []int{0, 90, 180, 270} {
		for _, mirror := range []string{"", "-display_hflip"} {
			recipe := fmt.Sprintf("-display_rotation %d %s -i {} -c copy", degrees, mirror)
			path := testclip.Make(t, "turned.mp4", recipe, upright)
			requireLikeFFmpeg(t, path, convert.Bilinear, 40)
		}
	}
	tilted := testclip.Make(t, "tilted.mp4", "-display_rotation 20 -i {} -c copy", upright)
	assert.Contains(t, collect(t, vidinfer.Config{}, tilted).reports[0].Warnings[0], "quarter turn")
}
