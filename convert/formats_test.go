package convert

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

var asLevels = Spec{Scale: []float64{255}, Layout: NHWC}

// Chroma changes only across, so that 4:2:0 and 4:2:2 hold the very same picture.
func TestOnePictureInEveryYUVFormatGivesOneTensor(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 5))
			width, height, spec := 1+random.IntN(200), 1+random.IntN(12), asLevels
			if seed%2 == 1 {
				spec.Width, spec.Height = 1+random.IntN(60), 1+random.IntN(20)
			}
			pack := func(format interop.Format) []float32 {
				return values(t, device, spec, paint(format, width, height, pick(random, 0, 1, 8), func(c, x, y int) int {
					if c > 0 {
						y = 0
					}
					return (16 + (x*x*31+y*57+c*91)%220) << (pixel.Layouts[string(format)].Depth - 8)
				}))
			}
			want := pack(interop.YUV420P)
			for _, format := range []interop.Format{
				interop.NV12, interop.NV21, interop.P010, interop.TP10, interop.YUYV, interop.UYVY, interop.YVYU, interop.VYUY,
			} {
				require.InDeltaSlice(t, want, pack(format), 0.05, "%s, seed %d", format, seed)
			}
		}
	})
}

// The bytes are written out, so that this does not rest on the packing that the other tests paint with.
func TestPackingsAreThePublishedOnes(t *testing.T) {
	for packing, c := range map[pixel.Packing]struct {
		bytes   []byte
		samples []int
	}{
		pixel.TP10:   {[]byte{0x01, 0x54, 0xF5, 0x3F}, []int{0x001, 0x155, 0x3FF}},
		pixel.MIPI10: {[]byte{0x00, 0x55, 0xAA, 0xFF, 0xE5}, []int{0x001, 0x155, 0x2AA, 0x3FF}},
		pixel.MIPI12: {[]byte{0xAB, 0x12, 0x3C}, []int{0xABC, 0x123}},
	} {
		written := make([]byte, packing.RowBytes(len(c.samples)))
		for i, sample := range c.samples {
			assert.Equal(t, sample, packing.Sample(c.bytes, i))
			packing.Set(written, i, sample)
		}
		assert.Equal(t, c.bytes, written)
	}
}

// Away from the edges, each missing colour is the mean of its nearest samples.
func TestDemosaicingIsBilinear(t *testing.T) {
	const width, height, black = 13, 9, 64
	gains := [3]float64{1.9, 1, 1.5}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, format := range []interop.Format{interop.MIPI10, interop.MIPI12, interop.Bayer16} {
			for _, pattern := range []interop.Pattern{interop.RGGB, interop.BGGR, interop.GRBG, interop.GBRG} {
				white := 1<<pixel.Layouts[string(format)].Depth - 1
				sample := func(_, x, y int) int { return (x*x*x*7919 + y*y*104729 + x*y) % (white * 2 / 3) }
				frame := paint(format, width, height, 3, sample)
				frame.Mosaic = interop.Mosaic{Pattern: pattern, Black: black, Gains: gains}
				for i, got := range values(t, device, asLevels, frame) {
					x, y, c := i/3%width, i/3/width, i%3
					if x == 0 || y == 0 || x == width-1 || y == height-1 {
						continue
					}
					sum, count, nearest := 0.0, 0.0, 9
					for near := range 9 {
						dx, dy := near%3-1, near/3-1
						if distance := dx*dx + dy*dy; pattern[(y+dy)%2*2+(x+dx)%2] == "rgb"[c] && distance <= nearest {
							if distance < nearest {
								sum, count, nearest = 0, 0, distance
							}
							sum, count = sum+float64(sample(0, x+dx, y+dy)), count+1
						}
					}
					want := 255 * math.Min(math.Max((sum/count-black)/float64(white-black)*gains[c], 0), 1)
					require.InDelta(t, want, got, 0.15, "%s %s at %d,%d", format, pattern, x, y)
				}
			}
		}
	})
}
