package preprocess

import (
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// axes holds the index of each axis in an input's shape. Axis 0 is always the batch.
type axes struct {
	layout convert.Layout
	// clip is 0 for an input of single pictures.
	clip                   int
	channel, height, width int
}

func (a axes) takesClips() bool { return a.clip > 0 }

// axesByRank lists the layouts that an input may have.
var axesByRank = map[int][]axes{
	4: {
		{layout: convert.NCHW, channel: 1, height: 2, width: 3},
		{layout: convert.NHWC, height: 1, width: 2, channel: 3},
	},
	5: {
		{layout: convert.NCHW, clip: 1, channel: 2, height: 3, width: 4},
		{layout: convert.NCTHW, channel: 1, clip: 2, height: 3, width: 4},
		{layout: convert.NHWC, clip: 1, height: 2, width: 3, channel: 4},
	},
}

var pixelTypes = []interop.DType{interop.U8, interop.F16, interop.BF16, interop.F32}

// findAxes works out an input's layout from its channel axis. It looks for an axis of length 3, then for an axis of
// length 1, and then for an open axis.
func findAxes(input modelio.Port, options Options) (axes, error) {
	possible := axesByRank[len(input.Shape)]
	if possible == nil || !slices.Contains(pixelTypes, input.DType) {
		return axes{}, fmt.Errorf("its input %s is not a batch of pictures or clips in u8, f16, bf16 or f32", input)
	}
	asked := options.Explicit().Layout
	for _, channels := range []int{3, 1, -1} {
		var fitting []axes
		for _, a := range possible {
			if input.Shape[a.channel] == channels && (asked == "" || asked == a.layout) {
				fitting = append(fitting, a)
			}
		}
		// Optimum's exports leave every axis open, and transformers' pictures have their channels first.
		isFromOptimum := channels < 0 && input.Name == "pixel_values"
		if len(fitting) == 1 || len(fitting) > 1 && isFromOptimum {
			return fitting[0], nil
		}
		if len(fitting) > 1 {
			layout := options.Advised(option.Layout)
			return axes{}, option.Errorf(layout, "its input %s may be %s or %s: give %s",
				input, fitting[0].layout, fitting[1].layout, layout)
		}
	}
	if asked != "" {
		return axes{}, fmt.Errorf("its input %s cannot be %s", input, asked)
	}
	return axes{}, fmt.Errorf("its input %s has no axis of 1 or 3 channels", input)
}
