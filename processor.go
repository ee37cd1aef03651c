package vidinfer

import (
	"context"
	"fmt"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

// Processor says how a model wants a video: which frames, and as what tensor.
type Processor struct {
	Spec convert.Spec
	// Choose is nil unless the model has its own choice of frames.
	Choose Chooser
	// Files lists the configs that were read.
	Files []string
}

// Chooser picks frames from a video, or from the span between a selection's Start and End. It gets their number, which
// is at least 1, and their duration. It returns places among them, from 0, in the clip's order.
type Chooser func(frames int, duration time.Duration) []int

// TakesClips reports whether the processor makes one tensor of each video.
func (p Processor) TakesClips() bool { return p.Choose != nil || p.Spec.NeedsClips() }

// ProcessorConfig overrules a processor's configs. The zero value changes nothing.
type ProcessorConfig struct {
	// Change, if set, has the last word on the spec. It is called more than once.
	Change func(*convert.Spec)
	// MinPixels and MaxPixels, if set, replace the bounds of a pixel budget. Qwen2-VL and Qwen2.5-VL count the pixels of
	// each frame, and Qwen3-VL counts those of the whole clip.
	MinPixels, MaxPixels int
}

// LoadProcessor reads the configs of a transformers or timm model, from a folder or from hf:OWNER/REPO[@REVISION]. From
// the hub it downloads only the configs, once. A class or a setting that it cannot follow is an error.
func LoadProcessor(ctx context.Context, name string, config ProcessorConfig) (Processor, error) {
	var preprocessing preprocess.Preprocessing
	declared, err := modelfile.OpenProcessor(ctx, name)
	if err == nil {
		options := preprocess.Options{Change: config.Change, MinPixels: config.MinPixels, MaxPixels: config.MaxPixels}
		preprocessing, err = declared.Alone(options)
	}
	if err != nil {
		return Processor{}, fmt.Errorf("processor %s: %w", name, err)
	}
	p := Processor{Spec: preprocessing.Spec, Files: declared.Files}
	if choose := preprocessing.Choose; choose != nil {
		p.Choose = func(frames int, duration time.Duration) []int {
			return choose(preprocess.Video{Frames: frames, Duration: duration})
		}
	}
	return p, nil
}

// Grid describes a tensor of patches.
type Grid struct {
	// Size is the clip's length, height and width in patches, which transformers calls video_grid_thw.
	Size [3]int
	// Times has the time of each step of the grid, midway between its first and last frames. Qwen3-VL's prompt has them.
	Times []time.Duration
	// Step is the time that each step stands for, which Qwen2.5-VL takes as second_per_grid_ts. If the processor chose
	// the frames, the steps share the video's duration. Otherwise Step follows the frames' mean spacing, which is 0 for
	// a single frame.
	Step time.Duration
}

// gridOf returns nil unless the resolved spec has patches. span, if not 0, is the time that the rows were spread over.
func gridOf(spec convert.Spec, rows []Row, span time.Duration) *Grid {
	if !spec.HasPatches() || len(rows) != spec.ClipLength {
		return nil
	}
	grid, frames, last := &Grid{Size: spec.Grid()}, spec.Patches.Frames, len(rows)-1
	for first := 0; first <= last; first += frames {
		grid.Times = append(grid.Times, (rows[first].Time+rows[min(first+frames-1, last)].Time)/2)
	}
	switch {
	case span > 0:
		grid.Step = span * time.Duration(frames) / time.Duration(len(rows))
	case last > 0:
		grid.Step = (rows[last].Time - rows[0].Time).Abs() * time.Duration(frames) / time.Duration(last)
	}
	return grid
}
