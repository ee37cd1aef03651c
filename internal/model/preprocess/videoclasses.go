package preprocess

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
)

// videoClass is a video processor of transformers whose image processor differs from it, or does not exist.
// bench/processors.py checks each against the library.
type videoClass struct {
	class
	// ownKeys are read by finish, and are hidden from the steps that all classes share.
	ownKeys string
	// finish, if set, adds the class's own steps. It may replace the usual choice of frames.
	finish func(p *Preprocessing, c config) error
}

const qwenKeys = "do_resize size min_pixels max_pixels patch_size temporal_patch_size merge_size " +
	"cap_pixels_per_frame max_image_size"

var videoClasses = []videoClass{
	{
		class: class{
			names:      "Qwen2VL Qwen2_5_VL",
			modelTypes: "qwen2_vl qwen2_5_vl qwen2_5_omni qwen3_omni_moe",
			defaults:   settings{skipsResize: true, filter: convert.Bicubic, levels: openAI},
		},
		ownKeys: qwenKeys, finish: qwen2.finish,
	},
	{
		class: class{
			names: "Qwen3VL", modelTypes: "qwen3_vl qwen3_vl_moe qwen3_5 qwen3_5_moe",
			defaults: settings{skipsResize: true, filter: convert.Bicubic, levels: halves},
		},
		ownKeys: qwenKeys, finish: qwen3.finish,
	},
	{
		class: class{
			names: "SmolVLM", modelTypes: "smolvlm",
			defaults: settings{skipsResize: true, filter: convert.Lanczos, levels: halves},
		},
		ownKeys: "do_resize size max_image_size do_image_splitting", finish: finishSmolVLM,
	},
	{
		class: class{
			names: "InternVL", modelTypes: "internvl", reads: cropKeys,
			defaults: settings{size: square(384), numberIsSquare: true, filter: convert.Bicubic, levels: openAI},
		},
		finish: finishInternVL,
	},
	{class: class{
		names: "LlavaNextVideo VideoLlava", modelTypes: "llava_next_video video_llava",
		defaults: clipDefaults, reads: cropKeys,
	}},
	{class: class{
		names: "LlavaOnevision", modelTypes: "llava_onevision videoprism", reads: cropKeys,
		defaults: settings{size: square(384), filter: convert.Bicubic, levels: openAI},
	}},
	{class: class{
		names: "InstructBlipVideo", modelTypes: "instructblipvideo", reads: cropKeys,
		defaults: settings{size: square(384), numberIsSquare: true, filter: convert.Bicubic, levels: openAI},
	}},
	{class: class{
		names: "Timesformer", reads: cropKeys,
		defaults: settings{size: size{shortest: 224}, crops: true, crop: square(224), levels: imageNet},
	}},
	{class: class{
		names: "Sam2Video", reads: cropKeys,
		defaults: settings{size: square(1024), numberIsSquare: true, levels: imageNet},
	}},
}

// readVideoProcessor is readProcessor for a caller that wants what transformers would do with a video.
func readVideoProcessor(c, model config) (p *Preprocessing, err error) {
	k, isKnown := chooseVideoClass(c, model)
	if isKnown {
		shared := config{path: c.path, entries: maps.Clone(c.entries)}
		for key := range strings.FieldsSeq(k.ownKeys) {
			delete(shared.entries, key)
		}
		p, err = k.read(shared)
	} else {
		p, err = readProcessor(c, model)
	}
	if err != nil {
		return nil, err
	}
	sampling, err := readSampling(c, frameSampling{})
	if err != nil {
		return nil, err
	}
	p.Choose = sampling.ifOn(sampling.evenly)
	if k.finish != nil {
		err = k.finish(p, c)
	}
	return p, err
}

// chooseVideoClass follows AutoVideoProcessor, which tries the video class, the image class and then the model's type.
func chooseVideoClass(c, model config) (videoClass, bool) {
	find := func(matches func(videoClass) bool) (videoClass, bool) {
		if i := slices.IndexFunc(videoClasses, matches); i >= 0 {
			return videoClasses[i], true
		}
		return videoClass{}, false
	}
	videoName, imageName := c.text("video_processor_type"), c.text("image_processor_type")
	name := classSuffix.ReplaceAllString(cmp.Or(videoName, imageName), "")
	named, isNamed := find(func(k videoClass) bool { return slices.Contains(strings.Fields(k.names), name) })
	// The library derives no video class from the name of a fast image processor.
	if videoName != "" || isNamed && !strings.HasSuffix(imageName, "Fast") {
		return named, isNamed
	}
	modelType := model.text("model_type")
	if k, ok := find(func(k videoClass) bool { return slices.Contains(strings.Fields(k.modelTypes), modelType) }); ok {
		return k, true
	}
	return named, isNamed
}

// finishSmolVLM stretches each frame to a square. The library first scales the picture to "size", which is usually
// several times larger than the square, and then changes nothing that shows.
func finishSmolVLM(p *Preprocessing, c config) error {
	var (
		resizes = true
		tile    = size{longest: 364}
		nested  struct {
			FPS       rate  `json:"fps"`
			MaxFrames count `json:"max_frames"`
		}
	)
	err := c.decode(map[string]any{"do_resize": &resizes, "max_image_size": &tile, "video_sampling": &nested})
	if err != nil {
		return err
	}
	if resizes && tile.longest == 0 {
		p.doubtKey(c, "max_image_size", needsGeometry)
	}
	if resizes {
		p.Width, p.Height = tile.longest, tile.longest
	}
	// The model's chat template turns sampling on, whatever do_sample_frames says.
	sampling, err := readSampling(c, frameSampling{})
	sampling.fps, sampling.frames = cmp.Or(nested.FPS, sampling.fps), cmp.Or(nested.MaxFrames, sampling.frames)
	p.Choose = nil
	if sampling.fps > 0 && sampling.frames > 0 {
		p.Choose = sampling.likeSmolVLM
	}
	return err
}

func finishInternVL(p *Preprocessing, c config) error {
	sampling, err := readSampling(c, frameSampling{})
	var shift any = true
	if err := cmp.Or(err, c.decode(map[string]any{"initial_shift": &shift})); err != nil {
		return err
	}
	p.Choose = sampling.ifOn(func(video Video) []int {
		n := sampling.count(video)
		step := float64(video.Frames) / float64(n)
		first, _ := shift.(float64)
		if shift == true {
			first = step / 2
		}
		return arange(min(max(first, 0), float64(video.Frames-1)), step, n, video.Frames)
	})
	return nil
}
