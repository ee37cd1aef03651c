package kernel_test

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

// picture is a random frame, and the reference for what a kernel sees of it.
type picture struct {
	*interop.Frame
	layout *pixel.Layout
	coded  func(component, x, y int) int
}

func within(random *rand.Rand, size image.Point) image.Rectangle {
	x, y := random.IntN(size.X), random.IntN(size.Y)
	return image.Rect(x, y, x+1+random.IntN(size.X-x), y+1+random.IntN(size.Y-y))
}

func randomPicture(random *rand.Rand) picture {
	formats := []interop.Format{
		interop.NV12, interop.P010, interop.P016, interop.YUV420P, interop.YUV422P, interop.Gray8, interop.RGB24,
		"yuv410p", "yuv444p12le", "gbrp10le", "bgra", "rgb48le", "nv24",
	}
	format, seed, coin := formats[random.IntN(len(formats))], random.Uint64(), func() bool { return random.IntN(2) == 0 }
	p := picture{layout: pixel.Layouts[string(format)]}
	p.coded = func(component, x, y int) int {
		return int(rand.NewPCG(seed, uint64(component<<40|x<<20|y)).Uint64() >> (64 - p.layout.Depth))
	}
	p.Frame = planes.Paint(format, 1+random.IntN(48), 1+random.IntN(40), []int{0, 3, 8}[random.IntN(3)], p.coded)
	p.Orientation = interop.Orientation{Transpose: coin(), FlipX: coin(), FlipY: coin()}
	if coin() {
		p.Crop = within(random, image.Pt(p.Width, p.Height))
	}
	if coin() {
		p.ROI = within(random, p.Size())
	}
	p.FirstField = []interop.Field{interop.Progressive, interop.TopField, interop.BottomField}[random.IntN(3)]
	p.FirstFieldOnly = coin()
	return p
}

func (p picture) sample(component, x, y int) int {
	if component >= len(p.layout.Components) {
		return 0
	}
	region, c := p.Region(), p.layout.Components[component]
	x, y = region.Min.X+min(max(x, 0), region.Dx()-1), region.Min.Y+min(max(y, 0), region.Dy()-1)
	if p.Orientation.FlipX {
		x = p.Size().X - 1 - x
	}
	if p.Orientation.FlipY {
		y = p.Size().Y - 1 - y
	}
	if p.Orientation.Transpose {
		x, y = y, x
	}
	x, y = (p.Shown().Min.X+x)>>c.ShiftX, (p.Shown().Min.Y+y)>>c.ShiftY
	if rows := pixel.Subsampled(p.Height, c.ShiftY); p.FirstFieldOnly && rows > 1 {
		switch {
		case p.FirstField == interop.TopField:
			y -= y % 2
		case p.FirstField == interop.BottomField && y%2 == 0 && y+1 < rows:
			y++
		case p.FirstField == interop.BottomField && y%2 == 0:
			y--
		}
	}
	return p.coded(component, x, y)
}

func (p picture) luma(x, y int) int {
	if !p.layout.RGB {
		return p.sample(0, x, y)
	}
	return (299*p.sample(0, x, y) + 587*p.sample(1, x, y) + 114*p.sample(2, x, y) + 500) / 1000
}

func (p picture) each(margin int, do func(x, y int)) {
	for y := range p.Region().Dy() + 2*margin {
		for x := range p.Region().Dx() + 2*margin {
			do(x-margin, y-margin)
		}
	}
}

func TestAKernelSeesAnyFrameAsItsUprightRegion(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{
			Source: text(`kernel void dump(const VI_IMAGE(in), VI_TENSOR(int, out)) {
				int x = get_global_id(0), y = get_global_id(1), c = get_global_id(2);
				vi_set_item(out, vi_index(out, 0, c, y, x), vi_sample(in, c, x - 2, y - 2));
			}`),
			Params: []kernel.Param{
				{Name: "in", Kind: kernel.Image},
				{Name: "out", Kind: kernel.Tensor, Direction: kernel.Out, Output: func(f kernel.Formats) (kernel.Format, error) {
					return kernel.Format{Shape: []int{4, f["in"].Height + 4, f["in"].Width + 4}}, nil
				}},
			},
			// One too many each way, which the helpers must drop.
			Work: func(f kernel.Formats) []int { return []int{f["in"].Width + 5, f["in"].Height + 5, 5} },
		})
		random := rand.New(rand.NewPCG(1, 2))
		for range 300 {
			p := randomPicture(random)
			var want []int32
			for c := range 4 {
				p.each(2, func(x, y int) { want = append(want, int32(p.sample(c, x, y))) })
			}
			out := run(t, k, kernel.Args{"in": p.Frame}).Tensors["out"]
			require.Equal(t, want, read[int32](t, out), "%s %v", p.Format, p.Orientation)
		}
	})
}

func TestTheHistogramSampleAgreesWithGo(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{Source: sample(t, "histogram/luma.cl"), Params: []kernel.Param{
			{Name: "frame", Kind: kernel.Image}, {Name: "levels", Kind: kernel.Histogram, Direction: kernel.Out},
		}})
		random := rand.New(rand.NewPCG(3, 4))
		for range 100 {
			p, want := randomPicture(random), make([]int32, 1+random.IntN(64))
			stale := make([]int32, len(want))
			stale[0] = 99
			bins := kernel.Bins{
				Counts: tensorOf(t, device, interop.I32, stale),
				Offset: random.IntN(100) - 20,
				Range:  len(want) + random.IntN(200),
			}
			p.each(0, func(x, y int) {
				if v := p.luma(x, y)>>(p.layout.Depth-8) - bins.Offset; v >= 0 && v < bins.Range {
					want[v*len(want)/bins.Range]++
				}
			})
			run(t, k, kernel.Args{"frame": p.Frame, "levels": bins})
			require.Equal(t, want, read[int32](t, bins.Counts))
		}

		counts := tensorOf(t, device, interop.I32, make([]int32, 8))
		run(t, k, kernel.Args{"frame": gray(1280, 720, 7), "levels": counts})
		assert.EqualValues(t, 1280*720, read[int32](t, counts)[7], "counts were lost")
	})
}

func TestTheConvolutionSampleAgreesWithGo(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{Source: sample(t, "convolve/convolve.cl"), Params: []kernel.Param{
			{Name: "frame", Kind: kernel.Image},
			{Name: "weights", Kind: kernel.Convolution},
			{Name: "out", Kind: kernel.Image, Direction: kernel.Out, Output: func(f kernel.Formats) (kernel.Format, error) {
				return kernel.Format{Pixels: interop.Gray8, Width: f["frame"].Width, Height: f["frame"].Height}, nil
			}},
		}})
		random := rand.New(rand.NewPCG(5, 6))
		for number := range 60 {
			p, columns := randomPicture(random), 1+2*random.IntN(3)
			weights := kernel.Weights{Rows: make([][]int16, 1+2*random.IntN(3)), Scale: random.IntN(40)}
			for i := range columns * len(weights.Rows) {
				weights.Rows[i/columns] = append(weights.Rows[i/columns], int16(random.IntN(12)-4))
			}
			p.Number = number
			out := run(t, k, kernel.Args{"frame": p.Frame, "weights": weights}).Frames["out"]
			require.NoError(t, out.Validate())
			require.Equal(t, number, out.Number)
			var want, got []byte
			p.each(0, func(x, y int) {
				sum, divisor := 0, max(weights.Scale, 1)<<(p.layout.Depth-8)
				for row, numbers := range weights.Rows {
					for column, weight := range numbers {
						sum += int(weight) * p.luma(x+columns/2-column, y+len(weights.Rows)/2-row)
					}
				}
				want = append(want, byte(min(max((sum+divisor/2)/divisor, 0), 255)))
				got = append(got, out.Planes[0].Memory.Bytes()[y*out.Planes[0].Pitch+x])
			})
			require.Equal(t, want, got)
		}
	})
}

func TestAnImageIsChangedOnlyInsideItsRegion(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{
			Source: text(`kernel void brighten(VI_IMAGE(frame), int by) {
				int x = (int)get_global_id(0) - 1, y = (int)get_global_id(1) - 1;
				vi_set_sample(frame, 0, x, y, vi_sample(frame, 0, x, y) + by);
			}`),
			Params: []kernel.Param{
				{Name: "frame", Kind: kernel.Image, Direction: kernel.InOut},
				{Name: "by", Kind: kernel.Scalar},
			},
			Work: func(f kernel.Formats) []int { return []int{f["frame"].Width + 2, f["frame"].Height + 2} },
		})
		for format, white := range map[interop.Format]int{interop.NV12: 255, interop.P010: 1023, "bgr24": 255} {
			roi := image.Rect(2, 1, 7, 4)
			paint := func(by int) *interop.Frame {
				return planes.Paint(format, 9, 6, 3, func(c, x, y int) int {
					if c == 0 && image.Pt(x, y).In(roi) {
						return min(white-10*x-y+by, white)
					}
					return white - 10*x - y
				})
			}
			frame, want := paint(0), paint(40)
			run(t, k, kernel.Args{"frame": frame.View(roi), "by": 40})
			for p := range frame.Planes {
				assert.Equal(t, want.Planes[p].Memory.Bytes(), frame.Planes[p].Memory.Bytes(), "%s plane %d", format, p)
			}
		}
	})
}
