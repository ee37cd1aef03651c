package sink

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/output/rows"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// HoldsClips reports whether the spec's layout mixes a clip's frames, so that tensors go to WriteClip and not to Write.
func (t *Tensors) HoldsClips() bool { return t.clipSpec != nil }

// WriteClip adds the tensor of one clip, whose layout mixes its frames. stamps has the stamp of each frame. A clip
// that is [C, T, H, W] becomes one row. A clip of patches has a row for each patch, and needs its grid.
func (t *Tensors) WriteClip(tensor *interop.Tensor, stamps []interop.Stamp, grid *[3]int) (err error) {
	shape := tensor.Shape()
	if !t.acceptsClip(shape, len(stamps), grid) || tensor.DType() != t.dtype {
		return fmt.Errorf("a %s tensor of shape %v is not a clip of %d frames of the output's spec",
			tensor.DType(), shape, len(stamps))
	}
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, tensor.Unmap()) }()

	clip := rows.Clip{Stamp: stamps[0], Count: 1}
	clip.Rows = infer.Array{Name: "clips", DType: t.dtype, Shape: shape, Data: data}
	if grid != nil {
		clip.Count, clip.Rows.Name, clip.Rows.Shape = shape[0], "patches", shape[1:]
	}
	for i, stamp := range stamps {
		line := jsonline.Index{FrameFields: jsonline.FieldsOf(stamp), Grid: grid}
		if grid != nil {
			line.Row = i / t.clipSpec.Patches.Frames * grid[1] * grid[2]
		}
		clip.Lines = append(clip.Lines, line)
	}
	t.journal.Observe(stamps[0])
	return t.rows.WriteClip(clip)
}

func (t *Tensors) acceptsClip(shape []int, frames int, grid *[3]int) bool {
	if t.clipSpec == nil || frames == 0 || t.clipSpec.HasPatches() != (grid != nil) {
		return false
	}
	spec := *t.clipSpec
	spec.ClipLength = frames
	if grid != nil {
		spec.Width, spec.Height = grid[2]*spec.Patches.Side, grid[1]*spec.Patches.Side
	} else if len(shape) == 4 {
		spec.Width, spec.Height = shape[3], shape[2]
	}
	return slices.Equal(shape, spec.ClipShape())
}
