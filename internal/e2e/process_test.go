package e2e

import (
	"bytes"
	"context"
	"errors"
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
)

func loadQwen3(t *testing.T) vidinfer.Processor {
	folder := t.TempDir()
	config := []byte(`{"video_processor_type":"Qwen3VLVideoProcessor","max_frames":7}`)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "video_preprocessor_config.json"), config, 0o644))
	processor, err := vidinfer.LoadProcessor(t.Context(), folder, vidinfer.ProcessorConfig{MaxPixels: 8 * 96 * 64})
	require.NoError(t, err)
	return processor
}

func newSampler(t *testing.T) *vidinfer.Sampler {
	sampler, err := vidinfer.NewSampler(vidinfer.Config{})
	require.NoError(t, err)
	t.Cleanup(sampler.Close)
	return sampler
}

func frameNumbers(batch *vidinfer.Batch) (numbers []int) {
	for _, row := range batch.Rows {
		numbers = append(numbers, row.Number)
	}
	return numbers
}

// takeBytes releases the batch.
func takeBytes(t *testing.T, batch *vidinfer.Batch) []byte {
	defer batch.Release()
	data, err := batch.Tensor.Map(interop.Read)
	require.NoError(t, err)
	return slices.Clone(data)
}

func TestAProcessorsClipIsTheSameByEveryRoute(t *testing.T) {
	processor, sampler := loadQwen3(t), newSampler(t)
	in := source.Input{Path: testclip.Awkward(t)["open.mp4"]}
	chosen, _, err := sampler.Read(t.Context(), vidinfer.Clip{Input: in, Choose: processor.Choose}, processor.Spec)
	require.NoError(t, err)
	numbers := []int{0, 50, 100, 150, 199, 249, 299}
	assert.Equal(t, numbers, frameNumbers(chosen))
	assert.Equal(t, []int{4 * 4 * 4, 1536}, chosen.Tensor.Shape())
	const ms = time.Millisecond
	times := []time.Duration{1000 * ms, 5000 * ms, 8960 * ms, 11960 * ms}
	assert.Equal(t, &vidinfer.Grid{Size: [3]int{4, 4, 4}, Times: times, Step: 24 * time.Second / 7}, chosen.Grid)
	want := takeBytes(t, chosen)

	video, err := sampler.Open(t.Context(), in, processor.Spec)
	require.NoError(t, err)
	defer video.Close()
	indexed, _, err := video.Read(t.Context(), numbers...)
	require.NoError(t, err)
	assert.Equal(t, []any{times, 11960 * ms / 3}, []any{indexed.Grid.Times, indexed.Grid.Step})
	assert.True(t, bytes.Equal(want, takeBytes(t, indexed)))

	listed := in
	listed.Selection = &source.Selection{Frames: numbers}
	clips := []vidinfer.Clip{{Input: in, Choose: processor.Choose}, {Input: listed}, {Input: listed, Length: 7}}
	for _, result := range sampler.ReadClips(t.Context(), clips, processor.Spec) {
		require.NoError(t, result.Err)
		assert.True(t, bytes.Equal(want, takeBytes(t, result.Batch)))
	}
}

func TestTheCallersSelectionOverrulesTheProcessors(t *testing.T) {
	processor, sampler := loadQwen3(t), newSampler(t)
	for selection, want := range map[*source.Selection][]int{
		{Start: 2 * time.Second, End: 4 * time.Second}: {50, 66, 83, 99},
		{Start: 11 * time.Second}:                      {275, 283, 291, 299},
		{Count: 3}:                                     {0, 150, 299},
		{Frames: []int{9, 2, 9}}:                       {9, 2, 9},
		{Limit: 1}:                                     {0},
		{Start: time.Hour}:                             nil,
	} {
		in := source.Input{Path: testclip.Awkward(t)["closed.mp4"], Selection: selection}
		batch, _, err := sampler.Read(t.Context(), vidinfer.Clip{Input: in, Choose: processor.Choose}, processor.Spec)
		if want == nil {
			require.ErrorIs(t, err, source.ErrSelection)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, want, frameNumbers(batch))
		batch.Release()
	}
}

func TestChannelsFirstClipsHoldTheSameFrames(t *testing.T) {
	sampler, planar := newSampler(t), convert.Spec{Width: 16, Height: 8, DType: interop.U8}
	first := planar
	first.Layout = convert.NCTHW
	var clips []vidinfer.Clip
	for i, length := range []int{3, 3, 2, 0, 3} {
		selection := &source.Selection{Frames: []int{4 + i, 1, 7}}
		in := source.Input{Path: testclip.Awkward(t)["closed.mp4"], Selection: selection}
		clips = append(clips, vidinfer.Clip{Input: in, Length: length, Flip: i%2 == 1})
	}
	wanted := sampler.ReadClips(t.Context(), clips, planar)
	for i, got := range sampler.ReadClips(t.Context(), clips, first) {
		require.NoError(t, errors.Join(got.Err, wanted[i].Err))
		frames := len(got.Batch.Rows)
		assert.Equal(t, []int{3, frames, 8, 16}, got.Batch.Tensor.Shape())
		assert.Equal(t, wanted[i].Batch.Rows, got.Batch.Rows)
		planes := slices.Collect(slices.Chunk(takeBytes(t, wanted[i].Batch), 8*16))
		for at, plane := range slices.Collect(slices.Chunk(takeBytes(t, got.Batch), 8*16)) {
			assert.Equal(t, planes[at%frames*3+at/frames], plane)
		}
	}
}

func TestALostFrameOfAChosenClipIsReplacedAndReported(t *testing.T) {
	// Every picture is a JPEG of its own, so wiping one loses exactly that frame.
	data := contentsOf(t, testclip.Make(t, "four.mov", "-f lavfi -i testsrc2=s=64x48:r=25 -frames:v 4 -c:v mjpeg"))
	pictures := bytes.SplitAfter(data, []byte{0xFF, 0xD8, 0xFF})
	require.Len(t, pictures, 5)
	clear(pictures[3][:len(pictures[3])-3])
	in := source.Input{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}
	processor, sampler := loadQwen3(t), newSampler(t)

	batch, report, err := sampler.Read(t.Context(), vidinfer.Clip{Input: in, Choose: processor.Choose}, processor.Spec)
	require.NoError(t, err)
	assert.Equal(t, []any{[]int{0, 1, 1, 3}, vidinfer.Damaged}, []any{frameNumbers(batch), report.Status})
	in.Selection = &source.Selection{Frames: []int{0, 1, 1, 3}}
	same, _, err := sampler.Read(t.Context(), vidinfer.Clip{Input: in}, processor.Spec)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(takeBytes(t, same), takeBytes(t, batch)))

	in.Selection = &source.Selection{Frames: []int{1, 2}}
	_, _, err = sampler.Read(t.Context(), vidinfer.Clip{Input: in}, processor.Spec)
	assert.ErrorContains(t, err, "frame 2")
}

func TestProcessGivesAClipAndAReportForEachInput(t *testing.T) {
	awkward := testclip.Awkward(t)
	inputs := vidinfer.Inputs(awkward["ntsc.mkv"], "missing.mp4", awkward["mpeg4.mp4"], awkward["vp8.webm"], "-")
	for _, stopAt := range []int{0, 3, len(inputs)} {
		var seen []any
		config := vidinfer.Config{
			Skip:   func(input int) bool { return input == 2 },
			OnDone: func(r vidinfer.Report) { seen = append(seen, r.Status, r.Stopped) },
		}
		for batch, err := range vidinfer.Process(t.Context(), inputs, loadQwen3(t), config) {
			if _, isInputs := errors.AsType[*vidinfer.InputError](err); isInputs {
				continue
			}
			require.NoError(t, err)
			if batch.Rows[0].Input == stopAt {
				break
			}
		}
		want := []any{vidinfer.OK, false, vidinfer.Failed, false, vidinfer.Skipped, false, vidinfer.OK, false}
		want = append(want, vidinfer.Failed, false)[:2*stopAt]
		assert.Equal(t, append(want, slices.Repeat([]any{vidinfer.Skipped, true}, len(inputs)-stopAt)...), seen)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var last error
	for _, err := range vidinfer.Process(cancelled, inputs, loadQwen3(t), vidinfer.Config{}) {
		last = err
	}
	assert.ErrorIs(t, last, context.Canceled)
}
