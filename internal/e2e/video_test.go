package e2e

import (
	"bytes"
	"image"
	"math/rand/v2"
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
)

// rowsOf releases the batch.
func rowsOf(t *testing.T, batch *vidinfer.Batch) [][]byte {
	t.Helper()
	defer batch.Tensor.Release()
	data, err := batch.Tensor.Map(interop.Read)
	require.NoError(t, err)
	return slices.Collect(slices.Chunk(slices.Clone(data), len(data)/len(batch.Rows)))
}

// On a GPU this is what tries its decoders in random order.
func TestAVideoGivesTheTensorsOfReadingThrough(t *testing.T) {
	sampler, err := vidinfer.NewSampler(vidinfer.Config{})
	require.NoError(t, err)
	defer sampler.Close()
	// Package source reads every awkward clip in any order. These clips differ in what the conversion is given.
	for _, name := range []string{
		"open.mkv", "cropped.h264", "variable.mp4", "interlaced.mp4", "hevc10.mkv", "hevc444.mp4", "vp9_odd.webm",
		"fields.ts", "cut_mpeg2.ts", "size_change.ts", "format_change.ts",
	} {
		t.Run(name, func(t *testing.T) {
			path := testclip.Awkward(t)[name]
			want := collect(t, vidinfer.Config{}, path)
			if want.reports[0].Status == vidinfer.Failed {
				t.Skip("this FFmpeg cannot read it: ", want.reports[0].Err)
			}
			video, err := sampler.Open(t.Context(), source.Input{Path: path}, small)
			require.NoError(t, err)
			defer video.Close()
			require.Equal(t, want.stamps[0], video.Stamps())
			random, next := rand.New(rand.NewPCG(uint64(video.Len()), 17)), 0
			for round := range 8 {
				numbers := [][]int{random.Perm(video.Len())[:5], {random.IntN(video.Len())}, {next}, {next, next}}[round%4]
				batch, _, err := video.Read(t.Context(), numbers...)
				require.NoError(t, err)
				for i, row := range rowsOf(t, batch) {
					require.Equal(t, want.stamps[0][numbers[i]], batch.Rows[i].Stamp)
					require.LessOrEqual(t, largestDifference(want.rows[0][numbers[i]], row), 1, "frame %d", numbers[i])
				}
				next = (numbers[0] + 1) % video.Len()
			}
		})
	}
}

func TestAVideoByTimeAndItsFacts(t *testing.T) {
	path := testclip.Make(t, "turned.mp4", "-display_rotation 90 -i {} -c copy", testclip.Awkward(t)["open.mp4"])
	video, err := vidinfer.OpenVideo(t.Context(), source.Input{Path: path}, small, vidinfer.Config{})
	require.NoError(t, err)
	batch, _, err := video.At(t.Context(), []time.Duration{6020 * time.Millisecond, 500 * time.Millisecond}, 0)
	require.NoError(t, err)
	assert.Equal(t, []int{150, 12}, []int{batch.Rows[0].Number, batch.Rows[1].Number})
	_, _, err = video.At(t.Context(), []time.Duration{20 * time.Millisecond}, time.Millisecond)
	require.ErrorIs(t, err, source.ErrSelection)

	d, err := video.Describe(t.Context())
	require.NoError(t, err)
	degrees, _ := d.Rotation()
	described := []any{d.Codec, d.Frames, d.Exact, d.Duration, d.Size, degrees}
	assert.Equal(t, []any{"h264", 300, true, 12 * time.Second, image.Pt(144, 192), 270}, described)
	assert.Positive(t, d.BitRate)

	video.Close()
	video.Close()
	assert.Len(t, rowsOf(t, batch), 2, "tensors outlast their video")
	_, _, err = video.Read(t.Context(), 0)
	require.ErrorIs(t, err, source.ErrClosed)
}

func TestManyClipsAreWhatEachIsAlone(t *testing.T) {
	awkward := testclip.Awkward(t)
	data := contentsOf(t, awkward["open.mkv"])
	damaged := slices.Clone(data)
	clear(damaged[len(data)/2:][:2000])
	inputs := []source.Input{
		{Path: awkward["open.mp4"]},
		{Path: awkward["cut_hevc.ts"]},
		{Path: "missing.mp4"},
		{ReaderAt: bytes.NewReader(data), Size: int64(len(data))},
		{ReaderAt: bytes.NewReader(damaged), Size: int64(len(data)), Name: "damaged"},
	}
	random := rand.New(rand.NewPCG(17, 17))
	var clips []vidinfer.Clip
	for range 50 {
		at := time.Duration(random.IntN(9000)) * time.Millisecond
		clip := vidinfer.Clip{Input: inputs[random.IntN(len(inputs))], Length: 3 * random.IntN(3), Flip: random.IntN(2) == 0}
		clip.Selection = &[]source.Selection{
			{Frames: random.Perm(320)[:3]},
			{Times: []time.Duration{at, at / 2, at}},
			{Count: 4},
			{Start: at, FPS: 3},
			{Start: at, Every: 2, Limit: 4},
		}[random.IntN(5)]
		clip.ROI = []image.Rectangle{{}, image.Rect(10, 20, 130, 111), {}, image.Rect(500, 0, 600, 9)}[random.IntN(4)]
		clips = append(clips, clip)
	}
	sampler, err := vidinfer.NewSampler(vidinfer.Config{})
	require.NoError(t, err)
	defer sampler.Close()
	for i, got := range sampler.ReadClips(t.Context(), clips, small) {
		want, _, err := sampler.Read(t.Context(), clips[i], small)
		if err != nil {
			require.EqualError(t, got.Err, err.Error())
			continue
		}
		require.NoError(t, got.Err)
		require.Equal(t, want.Rows, got.Batch.Rows)
		wantRows, gotRows := rowsOf(t, want), rowsOf(t, got.Batch)
		if clips[i].Name != "damaged" { // how errors are concealed depends on the decoder's threads
			require.Equal(t, wantRows, gotRows)
		}
	}
}

func TestAVideoWithoutASizeKeepsThatOfItsFirstPicture(t *testing.T) {
	input := source.Input{Path: testclip.Awkward(t)["size_change.ts"]}
	video, err := vidinfer.OpenVideo(t.Context(), input, convert.Spec{}, vidinfer.Config{})
	require.NoError(t, err)
	defer video.Close()
	batch, _, err := video.Read(t.Context(), 200)
	require.NoError(t, err)
	defer batch.Tensor.Release()
	assert.Equal(t, []int{1, 3, 96, 160}, batch.Tensor.Shape())
}
