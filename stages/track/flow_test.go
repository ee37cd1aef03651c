package track

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

var uhd = image.Rect(0, 0, 3840, 2160)

// uniformFlow moves every block of a 4K picture by some quarter pixels.
func uniformFlow(x, y int16) *Flow {
	vectors := slices.Repeat([]motion.Vector{{X: -x, Y: -y}}, 240*135)
	return newFlow(motion.Scene{Zoom: 1}, vectors, 16, uhd.Size())
}

// shaped returns a detection with every kind of shape, at a place.
func shaped(x, y int) infer.Detection {
	r := image.Rect(x, y, x+40, y+80)
	d := at(float64(x), float64(y), 0.9)
	b := d.Box
	d.Corners = [][2]float64{{b[0], b[1]}, {b[2], b[1]}, {b[2], b[3]}, {b[0], b[3]}}
	d.Landmarks = [][2]float64{{b[0] + 1, b[1] + 2}}
	d.Keypoints = [][3]float64{{b[0] + 3, b[1] + 4, 0.5}}
	d.Mask = infer.NewMask(uhd.Size(), &image.Alpha{Pix: slices.Repeat([]byte{255}, 40*80), Stride: 40, Rect: r})
	return d
}

func TestEveryShapeIsCarriedAndTracked(t *testing.T) {
	var tracker Tracker
	first, flow := []infer.Detection{shaped(100, 100)}, uniformFlow(1, 6)
	carried := first
	for frame := range 20 {
		carried = flow.Carry(carried, uhd)
		tracker.Update(time.Duration(frame)*time.Second/25, carried, 0.5)
	}
	assert.Equal(t, shaped(100, 100), first[0], "earlier results stay as they were")

	got, want := carried[0], shaped(105, 130)
	assert.Equal(t, want.Mask.RLE(), got.Mask.RLE(), "quarter pixels add up")
	want.Mask, want.Track = got.Mask, 1
	assert.Equal(t, want, got)

	leaving := uniformFlow(40, 0).Carry(first, image.Rect(0, 0, 140, 500))[0]
	assert.Equal(t, infer.Box{110, 100, 140, 180}, leaving.Box)
	assert.Equal(t, 30*80, leaving.Mask.Area())
}

func TestLookingNoFurtherThanTheLongestVectorChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 30 {
		vectors, longest := make([]motion.Vector, 20*20), 1+random.IntN(300)
		for i := range vectors {
			vectors[i] = motion.Vector{X: int16(random.IntN(2*longest) - longest), Y: int16(random.IntN(2*longest) - longest)}
		}
		flow := newFlow(motion.Scene{Zoom: 1}, vectors, 16, image.Pt(320, 320))
		people := crowd(random, 36, 100, 9)
		got := flow.Carry(people, uhd)
		flow.reach = 128
		require.Equal(t, flow.Carry(people, uhd), got)
	}
}

func BenchmarkCarry4000Shapes(b *testing.B) {
	var people []infer.Detection
	for i := range 4000 {
		people = append(people, shaped(i%100*37, i/100*50))
	}
	flow := uniformFlow(20, 8)
	for b.Loop() {
		flow.Carry(people, uhd)
	}
}
