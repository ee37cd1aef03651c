package e2e

import (
	"image"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

func mirrored(row []byte) (out []byte) {
	for line := range slices.Chunk(row, 3*small.Width) {
		for _, pixel := range slices.Backward(slices.Collect(slices.Chunk(line, 3))) {
			out = append(out, pixel...)
		}
	}
	return out
}

func TestASamplerGivesClipsInAnyOrder(t *testing.T) {
	open := testclip.Awkward(t)["open.mp4"]
	paths := []string{open, testclip.Make(t, "turned.mp4", "-display_rotation 90 -i {} -c copy", open)}
	roi := image.Rect(10, 20, 130, 111)
	want := collect(t, vidinfer.Config{Source: source.Config{ROI: roi}}, paths...)
	sampler, err := vidinfer.NewSampler(vidinfer.Config{})
	require.NoError(t, err)
	defer sampler.Close()
	var readers sync.WaitGroup
	for seed := range uint64(8) {
		readers.Go(func() {
			random, input := rand.New(rand.NewPCG(seed, 8)), int(seed%2)
			frames := slices.Repeat(random.Perm(len(want.rows[input]))[:3], 2)
			clip := vidinfer.Clip{
				Input:  source.Input{Path: paths[input], Selection: &source.Selection{Frames: frames}, ROI: roi},
				Length: 7,
				Flip:   seed > 3,
			}
			batch, report, err := sampler.Read(t.Context(), clip, small)
			if !assert.NoError(t, err) {
				return
			}
			defer batch.Tensor.Release()
			data, err := batch.Tensor.Map(interop.Read)
			assert.Equal(t, []any{nil, vidinfer.OK}, []any{err, report.Status})
			for i, number := range append(frames, frames[5]) {
				row := data[i*len(data)/7:][:len(data)/7]
				if clip.Flip {
					row = mirrored(row)
				}
				assert.Equal(t, []any{number, roi}, []any{batch.Rows[i].Number, batch.Rows[i].Geometry.Picture})
				assert.LessOrEqual(t, largestDifference(want.rows[input][number], row), 1)
			}
		})
	}
	readers.Wait()
	pastTheEnd := source.Input{Path: open, Selection: &source.Selection{Frames: []int{1, 9999}}}
	_, _, err = sampler.Read(t.Context(), vidinfer.Clip{Input: pastTheEnd}, small)
	assert.ErrorIs(t, err, source.ErrSelection)
	limited := source.Input{Path: open, Selection: &source.Selection{Frames: []int{9, 1}, Limit: 1}}
	_, _, err = sampler.Read(t.Context(), vidinfer.Clip{Input: limited}, small)
	assert.ErrorContains(t, err, "give a length")
}

func TestClipsThatShareALaunchAreReleasedApart(t *testing.T) {
	device := devicetest.Open(t, "auto")
	sampler, err := vidinfer.NewSampler(vidinfer.Config{OwnDevice: device})
	require.NoError(t, err)
	defer sampler.Close()
	awkward := testclip.Awkward(t)
	var clips []vidinfer.Clip
	for i, name := range []string{"open.mp4", "hevc.mp4", "open.mp4", "vp9.webm"} {
		input := source.Input{Path: awkward[name], Start: time.Duration(i) * time.Second / 2}
		clips = append(clips, vidinfer.Clip{Input: input, Length: 2 + i})
	}
	for i, got := range sampler.ReadClips(t.Context(), clips, small) {
		require.NoError(t, got.Err)
		// This would take the shared memory, if the release of the earlier clips had recycled it.
		want, _, err := sampler.Read(t.Context(), clips[i], small)
		require.NoError(t, err)
		assert.Equal(t, want.Tensor.Shape(), got.Batch.Tensor.Shape())
		assert.Equal(t, rowsOf(t, want), rowsOf(t, got.Batch))
	}
}
