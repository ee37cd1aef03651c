package preprocess_test

import (
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
)

// The expected values in this file are those of transformers 5.27.

const (
	videoConfig    = "video_preprocessor_config.json"
	publishedQwen2 = `,"min_pixels":3136,"max_pixels":12845056`
	publishedQwen3 = `,"size":{"shortest_edge":4096,"longest_edge":25165824}`
	sampling       = `,"do_sample_frames":true`
)

func forVideo(t *testing.T, options preprocess.Options, files ...string) (preprocess.Preprocessing, error) {
	declared, err := preprocess.ReadForVideo(folderOf(t, files...))
	if err != nil {
		return preprocess.Preprocessing{}, err
	}
	return declared.Alone(options)
}

// videoClass returns a config. Each of the keys has a comma before it.
func videoClass(class, keys string) string {
	return fmt.Sprintf(`{"video_processor_type":"%sVideoProcessor"%s}`, class, keys)
}

func ofVideoClass(t *testing.T, class, keys string) preprocess.Preprocessing {
	p, err := forVideo(t, preprocess.Options{}, videoConfig, videoClass(class, keys))
	require.NoError(t, err)
	return p
}

func TestQwenScalesIntoItsPixelBudget(t *testing.T) {
	for _, c := range []struct {
		class, keys   string
		frames        int
		picture, want image.Point
	}{
		{"Qwen2VL", "", 64, image.Pt(1920, 1080), image.Pt(1008, 560)},
		{"Qwen2VL", "", 2, image.Pt(161, 121), image.Pt(392, 280)},
		{"Qwen2VL", publishedQwen2, 2, image.Pt(1080, 1920), image.Pt(1092, 1932)},
		{"Qwen2VL", publishedQwen2, 2, image.Pt(70, 42), image.Pt(56, 56)}, // halves go to even
		{"Qwen3VL", publishedQwen3, 2, image.Pt(1920, 1080), image.Pt(1920, 1088)},
		{"Qwen3VL", publishedQwen3, 63, image.Pt(1920, 1080), image.Pt(832, 448)},
		{"Qwen3VL", publishedQwen3, 768, image.Pt(320, 240), image.Pt(192, 128)},
		{"Qwen3VL", publishedQwen3, 2, image.Pt(20, 10), image.Pt(64, 32)},
	} {
		assert.Equal(t, c.want, ofVideoClass(t, c.class, c.keys).Sizer.Size(c.picture, c.frames), c)
	}
}

func TestAPixelBudgetAlwaysGivesWholeBlocks(t *testing.T) {
	random := rand.New(rand.NewPCG(23, 1))
	for range 60 {
		class, maxPixels := []string{"Qwen2VL", "Qwen3VL"}[random.IntN(2)], 1+random.IntN(3_000_000)
		p, err := forVideo(t, preprocess.Options{MaxPixels: maxPixels}, videoConfig, videoClass(class, ""))
		require.NoError(t, err)
		spec, picture := p.Spec, frame(200+random.IntN(3000), 200+random.IntN(3000))
		spec.ClipLength = 1 + random.IntN(20)
		spec = spec.Resolve(picture)
		require.NoError(t, spec.Validate())
		// A side is never less than a block, whatever the budget.
		if min(spec.Width, spec.Height) > spec.Patches.BlockSide() && maxPixels > 200_000 {
			require.LessOrEqual(t, spec.Width*spec.Height, maxPixels, "%s, %v", class, picture.Size())
		}
	}
}

func TestProcessorsChooseTheLibrarysFrames(t *testing.T) {
	const smol = `,"video_sampling":{"fps":1,"max_frames":%d,"video_size":{"longest_edge":512}}`
	for _, c := range []struct {
		class, keys string
		frames      int
		want        []int
	}{
		{"Qwen2VL", sampling + `,"fps":2`, 100, []int{0, 12, 25, 37, 50, 62, 75, 87}},
		{"Qwen2VL", sampling + `,"num_frames":7`, 100, []int{0, 12, 25, 37, 50, 62, 75, 87}},
		{"Qwen2VL", sampling + `,"fps":1`, 30, []int{0, 7, 15, 22}},
		{"Qwen3VL", "", 100, []int{0, 14, 28, 42, 57, 71, 85, 99}},
		{"Qwen3VL", "", 3, []int{0, 1, 2}},
		{"Qwen3VL", `,"max_frames":5`, 251, []int{0, 62, 125, 188, 250}},
		{"SmolVLM", fmt.Sprintf(smol, 64), 100, []int{0, 33, 66, 99}},
		{"SmolVLM", fmt.Sprintf(smol, 4), 1000, []int{25, 341, 658, 975}},
		{"InternVL", sampling + `,"num_frames":6`, 100, []int{8, 25, 41, 58, 75, 91}},
		{"VideoMAE", sampling + `,"num_frames":6`, 100, []int{0, 16, 33, 50, 66, 83}},
	} {
		choose := ofVideoClass(t, c.class, c.keys).Choose
		video := preprocess.Video{Frames: c.frames, Duration: time.Duration(c.frames) * time.Second / 25}
		assert.Equal(t, c.want, choose(video))
		// The library fails on some of these videos.
		for frames := 1; frames < 12; frames++ {
			for _, duration := range []time.Duration{0, time.Millisecond, time.Hour} {
				numbers := choose(preprocess.Video{Frames: frames, Duration: duration})
				isInRange := numbers[0] >= 0 && slices.Max(numbers) < frames
				require.True(t, slices.IsSorted(numbers) && isInRange, "%+v gives %v", c, numbers)
			}
		}
	}
	for _, duration := range []time.Duration{3_333_333_332, 3_333_333_333, 3_333_333_334} {
		assert.Len(t, ofVideoClass(t, "Qwen3VL", `,"fps":3`).Choose(preprocess.Video{Frames: 100, Duration: duration}), 10)
	}
	assert.Nil(t, ofVideoClass(t, "Qwen2VL", `,"fps":2`).Choose, "it takes every frame unless sampling is on")
	assert.Nil(t, ofVideoClass(t, "Qwen3VL", `,"do_sample_frames":false`).Choose)
}

func TestTheVideoClassIsFoundAsTheLibraryFindsIt(t *testing.T) {
	const fast = `{"image_processor_type":"Qwen2VLImageProcessorFast"}`
	const old = `{"image_processor_type":"Qwen2VLImageProcessor","size":{"min_pixels":1}` + publishedQwen2 + `}`
	for side, files := range map[*int][]string{
		new(14): {imageConfig, old},
		new(14): {imageConfig, `{"image_processor_type":"Qwen2_5_VLImageProcessor"}`},
		new(14): {imageConfig, fast},
		new(16): {imageConfig, fast, "config.json", `{"model_type":"qwen3_vl"}`},
		new(16): {imageConfig, fast, videoConfig, videoClass("Qwen3VL", "")},
		new(16): {imageConfig, fast, "processor_config.json", `{"video_processor":` + videoClass("Qwen3VL", "") + `}`},
		new(0):  {imageConfig, `{"image_processor_type":"ViTImageProcessor"}`},
	} {
		p, err := forVideo(t, preprocess.Options{}, files...)
		require.NoError(t, err, files)
		assert.Equal(t, *side, p.Patches.Side, files)
	}
	_, err := read(t, imageConfig, fast).Alone(preprocess.Options{})
	assert.ErrorContains(t, err, "does not know", "a model's input takes pictures, and not patches")
}

func TestBadVideoConfigsAndOptionsAreErrors(t *testing.T) {
	sized := func(width int) func(*convert.Spec) {
		return func(s *convert.Spec) { s.Width, s.Height = width, width }
	}
	for _, c := range []struct {
		config  string
		options preprocess.Options
		want    string
	}{
		{config: videoClass("Glm4v", ""), want: `"Glm4vVideoProcessor", which vidinfer does not know`},
		{config: videoClass("Qwen2VL", `,"patch_size":0`), want: "want from 1"},
		{config: videoClass("Qwen2VL", `,"patch_size":0,"merge_size":0,"temporal_patch_size":0`), want: "from 1"},
		{config: videoClass("Qwen2VL", `,"max_pixels":"many"`), want: `"max_pixels": "many" is not valid`},
		{config: videoClass("Qwen3VL", `,"size":{"shortest_edge":9,"longest_edge":1}`), want: "9 to 1 pixels"},
		{config: videoClass("Qwen3VL", `,"size":{"height":64,"width":64}`), want: `"size"`},
		{config: videoClass("Qwen3VL", `,"fps":-1`), want: `"fps": -1 is not valid`},
		{config: videoClass("Qwen3VL", `,"num_frames":1000000`), want: `"num_frames"`},
		{config: videoClass("Qwen3VL", `,"do_rotate":true`), want: "do_rotate"},
		{videoClass("Qwen3VL", ""), preprocess.Options{Change: sized(224 + 16)}, "multiples of 32"},
		{videoClass("Qwen3VL", ""), preprocess.Options{Change: sized(224), MaxPixels: 9}, "does not go with"},
		{videoClass("Qwen3VL", ""), preprocess.Options{MinPixels: 10, MaxPixels: 9}, "10 to 9 pixels"},
		{videoClass("VideoMAE", ""), preprocess.Options{MaxPixels: 9}, "no pixel budget"},
	} {
		_, err := forVideo(t, c.options, videoConfig, c.config)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestBytesAreNotNormalised(t *testing.T) {
	options := preprocess.Options{Change: func(s *convert.Spec) { s.DType = interop.U8 }}
	p, err := forVideo(t, options, videoConfig, videoClass("VideoMAE", ""))
	require.NoError(t, err)
	assert.Equal(t, []any{224, 0}, []any{p.Width, len(p.Mean)})
}
