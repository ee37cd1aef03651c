package e2e

import (
	"bytes"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/source/raw"
)

var thumbnail = convert.Spec{Width: 16, Height: 16, DType: interop.U8}

// readClip is what a test keeps of a clip.
type readClip struct {
	numbers []int
	crop    image.Rectangle
	pixels  []byte
}

func keep(t *testing.T, result vidinfer.ClipResult) (clip readClip) {
	t.Helper()
	require.NoError(t, result.Err)
	defer result.Batch.Tensor.Release()
	for _, row := range result.Batch.Rows {
		clip.numbers, clip.crop = append(clip.numbers, row.Number), row.Geometry.Picture
	}
	data, err := result.Batch.Tensor.Map(interop.Read)
	require.NoError(t, err)
	clip.pixels = bytes.Clone(data)
	return clip
}

func samplerWith(t *testing.T, config source.Config) *vidinfer.Sampler {
	t.Helper()
	sampler, err := vidinfer.NewSampler(vidinfer.Config{Source: config})
	require.NoError(t, err)
	t.Cleanup(sampler.Close)
	return sampler
}

func clipAtRate(t *testing.T, name, options string) string {
	return testclip.Make(t, name, "-f lavfi -i testsrc2=s=96x64:d=2:r="+options+" -g 12 "+testclip.X264)
}

func TestAClipAtARateHasTheFramesOnShow(t *testing.T) {
	sampler := samplerWith(t, source.Config{})
	for _, path := range []string{
		clipAtRate(t, "slow.mp4", "12.5"), clipAtRate(t, "fast.ts", "60"), clipAtRate(t, "slow.mkv", "10"),
		clipAtRate(t, "paused.mkv", `25 -vf select=not(between(n\,8\,30)) -fps_mode vfr`),
	} {
		var atRate, atTimes []vidinfer.Clip
		for _, start := range []time.Duration{0, 207 * time.Millisecond, 1107 * time.Millisecond} {
			times := make([]time.Duration, 8)
			for k := range times {
				times[k] = start + time.Duration(k)*time.Second/32
			}
			in := source.Input{Path: path, Selection: &source.Selection{Start: start, FPS: 32}}
			atRate = append(atRate, vidinfer.Clip{Input: in, Length: 8})
			in.Selection = &source.Selection{Times: times}
			atTimes = append(atTimes, vidinfer.Clip{Input: in})
		}
		var alone []readClip
		for _, clip := range atRate {
			alone = append(alone, keep(t, sampler.ReadClips(t.Context(), []vidinfer.Clip{clip}, thumbnail)[0]))
		}
		together := sampler.ReadClips(t.Context(), slices.Concat(atRate, atTimes), thumbnail)
		for i, result := range together {
			assert.Equal(t, alone[i%len(alone)], keep(t, result), path)
		}
	}
}

func TestARandomClipDependsOnlyOnItsNumber(t *testing.T) {
	turned := testclip.Make(t, "turned.mp4", "-display_rotation 90 -i {} -c copy", clipAtRate(t, "slow.mp4", "12.5"))
	paths, roi := []string{turned, clipAtRate(t, "fast.ts", "60")}, image.Rect(4, 6, 60, 62)
	clips := []vidinfer.RandomClip{{Input: source.Input{Path: "missing.mp4"}}}
	for number := range 8 {
		in := source.Input{Path: paths[number%2], Start: time.Second, ROI: roi}
		clips = append(clips, vidinfer.RandomClip{Input: in, Number: number})
	}
	recipe := vidinfer.ClipRecipe{Length: 3, CropArea: [2]float64{0.2, 0.8}, FlipChance: 0.5, Seed: 4}
	sampler := samplerWith(t, source.Config{Selection: source.Selection{Every: 2}})
	results, err := sampler.ReadRandomClips(t.Context(), clips, recipe, thumbnail)
	require.NoError(t, err)
	require.ErrorIs(t, results[0].Err, os.ErrNotExist)
	flips := map[bool]bool{}
	for place := 1; place < len(clips); place++ {
		result := results[place]
		assert.Equal(t, place, result.Report.Input)
		assert.GreaterOrEqual(t, result.Batch.Rows[0].Time, time.Second)
		flips[result.Flip] = true
		got := keep(t, result.ClipResult)
		assert.Equal(t, []int{got.numbers[0], got.numbers[0] + 2, got.numbers[0] + 4}, got.numbers)
		assert.True(t, got.crop.In(roi) && got.crop != roi, got.crop)

		alone, err := sampler.ReadRandomClips(t.Context(), clips[place:place+1], recipe, thumbnail)
		require.NoError(t, err)
		assert.Equal(t, got, keep(t, alone[0].ClipResult))

		in := source.Input{Path: clips[place].Path, Selection: &source.Selection{Frames: got.numbers}, ROI: got.crop}
		named := sampler.ReadClips(t.Context(), []vidinfer.Clip{{Input: in, Flip: result.Flip}}, thumbnail)
		assert.Equal(t, got, keep(t, named[0]))
	}
	assert.Len(t, flips, 2)

	_, err = sampler.ReadRandomClips(t.Context(), clips, vidinfer.ClipRecipe{Length: 1, FlipChance: math.NaN()}, thumbnail)
	assert.ErrorContains(t, err, "flip chance")
}

func TestARandomClipKeepsItsPlacesInADamagedFile(t *testing.T) {
	pictures := testclip.Make(t, "intra.mov", "-f lavfi -i testsrc2=s=96x64:d=0.4:r=25 -c:v png")
	damaged := testclip.Edit(t, "intra.mov", func(data []byte) []byte {
		parts := bytes.Split(data, []byte("\x89PNG"))
		clear(parts[len(parts)-6][:40]) // frame 4
		return bytes.Join(parts, []byte("\x89PNG"))
	}, pictures)
	sampler, clips := samplerWith(t, source.Config{}), []vidinfer.RandomClip{{Input: source.Input{Path: damaged}}}
	for _, recipe := range []vidinfer.ClipRecipe{{Length: 10}, {Length: 10, Segments: true}} {
		results, err := sampler.ReadRandomClips(t.Context(), clips, recipe, thumbnail)
		require.NoError(t, err)
		assert.Equal(t, vidinfer.Damaged, results[0].Report.Status)
		assert.Equal(t, []int{0, 1, 2, 3, 3, 5, 6, 7, 8, 9}, keep(t, results[0].ClipResult).numbers)
	}
}

func TestRandomClipsAtAVideosOwnRateRepeatNoFrame(t *testing.T) {
	dump := filepath.Join(t.TempDir(), "frames.yuv")
	require.NoError(t, os.WriteFile(dump, make([]byte, 60*16*16*3/2), 0o644))
	frames := &raw.Config{Format: interop.NV12, Width: 16, Height: 16, FrameRate: 30}
	// Matroska rounds these times to milliseconds.
	for path, rawFrames := range map[string]*raw.Config{clipAtRate(t, "thirty.mkv", "30"): nil, dump: frames} {
		sampler := samplerWith(t, source.Config{Selection: source.Selection{FPS: 30}, Raw: rawFrames})
		clips := make([]vidinfer.RandomClip, 16)
		for number := range clips {
			clips[number] = vidinfer.RandomClip{Input: source.Input{Path: path}, Number: number}
		}
		results, err := sampler.ReadRandomClips(t.Context(), clips, vidinfer.ClipRecipe{Length: 58}, thumbnail)
		require.NoError(t, err)
		starts := map[int]bool{}
		for _, result := range results {
			numbers := keep(t, result.ClipResult).numbers
			starts[numbers[0]] = true
			assert.Equal(t, 57, numbers[57]-numbers[0])
			assert.Len(t, slices.Compact(numbers), 58)
		}
		assert.Equal(t, map[int]bool{0: true, 1: true, 2: true}, starts)
	}
}
