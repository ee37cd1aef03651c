package convert

import (
	"bytes"
	"image"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func randomSide(random *rand.Rand) int { return 1 + random.IntN(pick(random, 3, 20, 70, 70, 300)) }

func randomRect(random *rand.Rand, size image.Point) image.Rectangle {
	if random.IntN(3) > 0 {
		return image.Rectangle{}
	}
	x, y := random.IntN(size.X), random.IntN(size.Y)
	return image.Rect(x, y, x+1+random.IntN(size.X-x), y+1+random.IntN(size.Y-y))
}

func randomFrame(random *rand.Rand) *interop.Frame {
	coin := func() bool { return random.IntN(2) == 0 }
	format := pick(random, interop.NV12, interop.P010, interop.YUV420P, interop.TP10,
		pick(random, interop.NV21, interop.YUYV, interop.VYUY, interop.MIPI10, interop.MIPI12, interop.Bayer16),
		interop.Format(pick(random, slices.Sorted(maps.Keys(pixel.Layouts))...)))
	width, height := randomSide(random), randomSide(random)
	if random.IntN(6) == 0 { // wider than the kernels stage at once
		width, height = 500+random.IntN(4000), 1+random.IntN(20)
	}
	if pixel.Layouts[string(format)].Mosaic {
		width, height = width+1, height+1
	}
	levels, extremes := 1<<pixel.Layouts[string(format)].Depth, coin()
	frame := paint(format, width, height, pick(random, 0, 2, 7, 8, 64), func(_, _, _ int) int {
		if extremes {
			return random.IntN(2) * (levels - 1)
		}
		return random.IntN(levels)
	})
	frame.Color = interop.Color{
		Matrix:    pick(random, "", interop.BT601, interop.BT709, interop.BT2020, interop.YCgCo),
		Range:     pick(random, interop.Limited, interop.Full),
		Transfer:  pick(random, "", "", interop.SRGB, interop.PQ, interop.HLG),
		Primaries: pick(random, "", interop.PrimariesBT709, interop.PrimariesP3),
		Siting:    pick(random, slices.Sorted(maps.Keys(sitings))...),
	}
	frame.Mosaic.Pattern = pick(random, interop.RGGB, interop.BGGR, interop.GRBG, interop.GBRG)
	frame.Mosaic.Black = random.IntN(64)
	frame.Orientation = interop.Orientation{Transpose: coin(), FlipX: coin(), FlipY: coin()}
	frame.Crop = randomRect(random, image.Pt(width, height))
	frame.ROI = randomRect(random, frame.Size())
	frame.PixelAspect = pick(random, 0, 0, 4.0/3, 0.5)
	frame.FirstField = pick(random, interop.Progressive, interop.TopField, interop.BottomField)
	frame.FirstFieldOnly = coin()
	return frame
}

func randomSpec(random *rand.Rand) Spec {
	spec := Spec{
		Width: randomSide(random), Height: randomSide(random),
		Fit:    pick(random, Stretch, Letterbox, Pad, Crop),
		Filter: pick(random, Nearest, Bilinear, Bicubic, Area, Lanczos, Gaussian), NoAntialias: random.IntN(3) == 0,
		DType:  pick(random, interop.U8, interop.F16, interop.BF16, interop.F32),
		Layout: pick(random, NCHW, NHWC), Channels: pick(random, RGB, BGR, Gray),
		Pad: uint8(random.IntN(256)), NoToneMap: random.IntN(4) == 0,
	}
	if spec.DType != interop.U8 { // keeps elements within ±128, where a bfloat16 still resolves one level
		spec.Scale, spec.Mean = []float64{255}, []float64{128, 127, 127.5}[:spec.Channels.count()]
	}
	if spec.Fit == Crop {
		spec.CropFraction = pick(random, 0, 0.875)
	}
	return spec
}

// poisonPool leaves a recognisable buffer for the next tensor of this shape, with slack after the tensor's end.
func poisonPool(t *testing.T, device *interop.Device, size int) (whole *compute.Buffer) {
	inner := (*compute.Device)(device)
	whole, err := inner.Alloc(size)
	require.NoError(t, err)
	defer inner.Recycle(whole)
	mirror, err := inner.Mirror(whole, whole.Size)
	require.NoError(t, err)
	defer mirror.Close()
	copy(mirror.Bytes, bytes.Repeat([]byte{0xFF}, whole.Size))
	work := inner.Begin()
	mirror.Store(work)
	require.NoError(t, work.Submit())
	require.NoError(t, work.Wait())
	return whole
}

func requireSlackUntouched(t *testing.T, tensor *interop.Tensor, whole *compute.Buffer) {
	inner := (*compute.Device)(tensor.Device())
	require.Same(t, whole, (*compute.Array)(tensor).Buffer())
	mirror, err := inner.Mirror(whole, whole.Size)
	require.NoError(t, err)
	defer mirror.Close()
	work := inner.Begin()
	mirror.Fetch(work)
	require.NoError(t, work.Submit())
	require.NoError(t, work.Wait())
	slack := mirror.Bytes[tensor.ByteSize():]
	require.Equal(t, whole.Size-tensor.ByteSize(), bytes.Count(slack, []byte{0xFF}), "wrote past the tensor")
}

func TestKernelsAgreeWithTheReference(t *testing.T) {
	reference, answers := devicetest.Open(t, "go"), devicetest.Answers[[]float32]{}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		if device.Kind() == interop.Go {
			return
		}
		converter, err := New(device)
		require.NoError(t, err)
		for seed := range devicetest.Cases(300, 24) {
			random := rand.New(rand.NewPCG(seed, 1))
			spec, frames := randomSpec(random), make([]*interop.Frame, 1+random.IntN(3))
			for i := range frames {
				frames[i] = devicetest.Guard(t, randomFrame(random))
			}
			if seed%4 == 3 {
				spec = withRandomPatches(random, spec, len(frames))
			}
			want := answers.Get(seed, func() []float32 { return values(t, reference, spec, frames...) })

			whole := poisonPool(t, device, len(want)*spec.DType.ByteSize())
			tensor, err := converter.Convert(spec, frames...)
			require.NoError(t, err)
			got, err := tensor.Float32s()
			require.NoError(t, err)
			requireSlackUntouched(t, tensor, whole)
			tensor.Release()
			for i := range want {
				if !(math.Abs(float64(got[i]-want[i])) <= 1) {
					frame := frames[i*len(frames)/len(want)]
					require.Failf(t, "kernel and reference differ", "seed %d, element %d: %g, not %g\n%+v\n%s %dx%d %+v %+v",
						seed, i, got[i], want[i], spec, frame.Format, frame.Width, frame.Height, frame.Color, frame.Orientation)
				}
			}
		}
	})
}

// Integers serve planes of bytes on a CPU. Stripes at the extremes give their sums the most to overflow with.
func TestKernelsKeepFractionsOfALevel(t *testing.T) {
	reference, answers := devicetest.Open(t, "go"), devicetest.Answers[[]float32]{}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		if device.Kind() == interop.Go {
			return
		}
		for seed := range devicetest.Cases(40, 0) {
			random := rand.New(rand.NewPCG(seed, 19))
			period, width := 1+random.IntN(6), pick(random, 64, 200, 2300)
			stripes := func(_, x, y int) int { return (x/period + y/period) % 2 * 255 }
			frame := paint(interop.YUV420P, width+random.IntN(3), 40, 0, stripes)
			spec := Spec{
				Width: pick(random, frame.Width, 700, width/3, width/9), Height: pick(random, 40, 7, 50), Scale: []float64{255},
				Filter: pick(random, Bilinear, Bicubic, Lanczos), NoAntialias: random.IntN(2) == 0,
				Layout: pick(random, NCHW, NHWC),
			}
			want := answers.Get(seed, func() []float32 { return values(t, reference, spec, frame) })
			var largest float64
			for i, got := range values(t, device, spec, devicetest.Guard(t, frame)) {
				largest = max(largest, math.Abs(float64(got-want[i])))
			}
			require.LessOrEqual(t, largest, 0.2, "seed %d: %+v", seed, spec)
		}
	})
}

func TestKernelsRoundToHalvesAsTheReferenceDoes(t *testing.T) {
	frame := paint(interop.Gray8, 256, 1, 0, func(_, x, _ int) int { return x })
	frame.Color.Range = interop.Full
	reference := devicetest.Open(t, "go")
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		// These reach subnormal numbers and infinity.
		for _, scale := range []float64{1e-7, 1e-4, -1, 1000, 1e5} {
			spec := Spec{DType: interop.F16, Scale: []float64{scale}}
			want, got := values(t, reference, spec, frame), values(t, device, spec, frame)
			var different int
			for i := range want {
				if want[i] != got[i] {
					different++
				}
			}
			require.LessOrEqual(t, different, 6, "at a scale of %g, only ties may differ", scale)
		}
	})
}

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, slices.Collect(maps.Values(programs))...)
}
