package convert

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func withRandomPatches(random *rand.Rand, spec Spec, length int) Spec {
	spec.Patches = Patches{Side: pick(random, 1, 3, 14, 16, 20), Frames: 1 + random.IntN(3), Merge: 1 + random.IntN(3)}
	spec.Width = compute.RoundUp(spec.Width, spec.Patches.BlockSide())
	spec.Height = compute.RoundUp(spec.Height, spec.Patches.BlockSide())
	spec.Layout, spec.ClipLength = "", length
	return spec
}

// patchify rearranges a clip that is [T, C, H, W], as the makers' code does.
func patchify(planar []float32, spec Spec) (patches []float32) {
	p, grid, channels := spec.Patches, spec.Grid(), spec.Channels.count()
	add := func(time, top, left int) {
		for channel := range channels {
			for inPatch := range p.Frames {
				frame := min(time*p.Frames+inPatch, spec.ClipLength-1)
				for y := top; y < top+p.Side; y++ {
					patches = append(patches, planar[((frame*channels+channel)*spec.Height+y)*spec.Width+left:][:p.Side]...)
				}
			}
		}
	}
	for time := range grid[0] {
		for top := 0; top < spec.Height; top += p.BlockSide() {
			for left := 0; left < spec.Width; left += p.BlockSide() {
				for inBlock := range p.Merge * p.Merge {
					add(time, top+inBlock/p.Merge*p.Side, left+inBlock%p.Merge*p.Side)
				}
			}
		}
	}
	return patches
}

func smallClip(random *rand.Rand) (Spec, []*interop.Frame) {
	spec, frames := randomSpec(random), make([]*interop.Frame, 1+random.IntN(4))
	spec.Width, spec.Height = 1+random.IntN(50), 1+random.IntN(50)
	for i := range frames {
		frames[i] = paint(interop.NV12, 24, 18, 0, func(_, _, _ int) int { return random.IntN(256) })
		bits := random.IntN(8)
		frames[i].Orientation = interop.Orientation{Transpose: bits&1 > 0, FlipX: bits&2 > 0, FlipY: bits&4 > 0}
	}
	return spec, frames
}

func TestPatchesHoldThePicturesInTheModelsOrder(t *testing.T) {
	device := devicetest.Open(t, "go")
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 23))
		spec, frames := smallClip(random)
		spec = withRandomPatches(random, spec, len(frames))
		planar := spec
		planar.Patches = Patches{}
		want := patchify(values(t, device, planar, frames...), spec)
		require.True(t, assert.ObjectsAreEqual(want, values(t, device, spec, frames...)), "seed %d: %+v", seed, spec)
	}
}

func TestKernelsFillAClipInAnyOrder(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		converter, err := New(device)
		require.NoError(t, err)
		for seed := range devicetest.Cases(24, 3) {
			random := rand.New(rand.NewPCG(seed, 24))
			spec, frames := smallClip(random)
			spec.Layout, spec.ClipLength = pick(random, NCHW, NHWC, NCTHW), len(frames)
			if seed%2 == 0 {
				spec = withRandomPatches(random, spec, len(frames))
			}
			clip, err := converter.NewClip(spec, len(frames), frames[0])
			require.NoError(t, err)
			for _, place := range random.Perm(len(frames)) {
				require.NoError(t, clip.Put(place, frames[place]))
			}
			require.ErrorContains(t, clip.Put(1, frames...), "do not fit")
			got, err := clip.Tensor.Float32s()
			clip.Tensor.Release()
			require.NoError(t, err)
			require.True(t, assert.ObjectsAreEqual(values(t, device, spec, frames...), got), "seed %d: %+v", seed, spec)
		}
	})
}

func TestClipsHaveNoBatchAxis(t *testing.T) {
	qwen := Patches{Side: 14, Frames: 2, Merge: 2}
	for want, spec := range map[*[]int]Spec{
		{5, 3, 28, 56}: {}, {5, 28, 56, 3}: {Layout: NHWC}, {3, 5, 28, 56}: {Layout: NCTHW}, {24, 1176}: {Patches: qwen},
	} {
		spec.Width, spec.Height, spec.ClipLength = 56, 28, 5
		assert.Equal(t, *want, spec.ClipShape())
	}
	assert.ErrorContains(t, Spec{Width: 224, Height: 100, Patches: qwen}.Validate(), "multiples of 28")
	assert.ErrorContains(t, Spec{Layout: NHWC, Patches: qwen}.Validate(), "does not go with patches")
	assert.ErrorContains(t, Spec{Patches: Patches{Side: 14}}.Validate(), "want from 1")
}

func TestTheShorterSideKeepsThePicturesShape(t *testing.T) {
	frame := paint(interop.Gray8, 64, 36, 0, func(_, _, _ int) int { return 0 })
	assert.Equal(t, image.Rect(0, 0, 455, 256), Spec{ShorterSide: 256}.Geometry(frame).Tensor)
	// torchvision's Resize(256) and CenterCrop(224) keep the columns from 116 on.
	cropped := Spec{ShorterSide: 256, Width: 224, Height: 224}
	assert.Equal(t, image.Rect(-116, -16, 339, 240), cropped.Geometry(frame).Tensor)

	frame.PixelAspect, frame.Orientation.Transpose = 0.75, true
	spec := Spec{ShorterSide: 30}.Resolve(frame)
	assert.Equal(t, []int{30, 40}, []int{spec.Width, spec.Height})
}
