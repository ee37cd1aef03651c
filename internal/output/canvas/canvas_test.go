package canvas

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

var grey = color.RGBA{128, 128, 128, 255}

// blank returns a canvas of one colour, for a frame that is scale times as large.
func blank(width, height, scale int, background color.RGBA) *Canvas {
	r := image.Rect(0, 0, width, height)
	geometry := convert.Geometry{Tensor: r, Picture: image.Rectangle{Max: r.Max.Mul(scale)}}
	c := &Canvas{RGBA: image.NewRGBA(r), geometry: geometry}
	c.fill(r, background)
	return c
}

func detected(detections ...infer.Detection) infer.Result {
	return infer.Result{Detections: detections}
}

func person(box infer.Box) infer.Detection {
	return infer.Detection{Class: infer.Class{Label: "person", Score: 0.9}, Box: box}
}

func crowd(seed uint64, count int, within image.Point, height float64) (people []infer.Detection) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range count {
		tall := height * (0.5 + random.Float64())
		x, y := random.Float64()*(float64(within.X)-tall/3), random.Float64()*(float64(within.Y)-tall)
		people = append(people, person(infer.Box{x, y, x + tall/3, y + tall}))
		people[i].Track = i + 1
	}
	return people
}

func solidMask(size image.Point, r image.Rectangle) *infer.Mask {
	alpha := image.NewAlpha(r)
	draw.Draw(alpha, r, image.Opaque, image.Point{}, draw.Src)
	return infer.NewMask(size, alpha)
}

// contrast is the contrast ratio of WCAG 2.
func contrast(a, b color.RGBA) float64 {
	linear := func(level uint8) float64 {
		v := float64(level) / 255
		if v <= 0.04045 {
			return v / 12.92
		}
		return math.Pow((v+0.055)/1.055, 2.4)
	}
	light := func(c color.RGBA) float64 { return 0.2126*linear(c.R) + 0.7152*linear(c.G) + 0.0722*linear(c.B) + 0.05 }
	return max(light(a), light(b)) / min(light(a), light(b))
}

// changed counts an area's pixels that differ from the background.
func (c *Canvas) changed(area image.Rectangle, background color.RGBA) (count int) {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if c.RGBAAt(x, y) != background {
				count++
			}
		}
	}
	return count
}

func TestEveryColourShowsOnEveryFloor(t *testing.T) {
	for index, ink := range palette {
		assert.GreaterOrEqual(t, contrast(ink, white), 3.0, ink)
		assert.GreaterOrEqual(t, contrast(ink, black), 5.0, ink)
		floors := []color.RGBA{ink}
		for level := 0; level <= 255; level += 17 {
			floors = append(floors, color.RGBA{uint8(level), uint8(level), uint8(level), 255})
		}
		for _, floor := range floors {
			c := blank(100, 60, 1, floor)
			d := person(infer.Box{40, 20, 48, 40})
			d.Index = index
			c.Result(detected(d))
			assert.Equal(t, ink, c.RGBAAt(39, 38))
			best := max(contrast(c.RGBAAt(39, 38), floor), contrast(c.RGBAAt(38, 38), floor))
			assert.GreaterOrEqual(t, best, 2.3, "%v on %v", ink, floor)
		}
	}
}

func TestLabelsDoNotHideACrowd(t *testing.T) {
	for seed, test := range []struct {
		size   image.Point
		count  int
		height float64
	}{
		{image.Pt(640, 360), 8, 150}, {image.Pt(640, 360), 150, 40}, {image.Pt(1920, 1080), 400, 90},
	} {
		c := blank(test.size.X, test.size.Y, 1, white)
		objects := c.objectsOf(crowd(uint64(seed), test.count, test.size, test.height))
		c.name(objects)
		for _, o := range objects {
			assert.LessOrEqual(t, float64(c.changed(o.area, white)), 0.05*float64(pixelsIn(o.area)))
		}
		assert.Less(t, float64(c.changed(c.Rect, white)), 0.06*float64(pixelsIn(c.Rect)))
		assert.Greater(t, c.layout.labels.Len(), test.count/5, "many still have a label")
	}
}

func TestALoneObjectHasItsFullLabelWhereverItIs(t *testing.T) {
	for _, box := range []infer.Box{
		{300, 100, 304, 108}, {0, 0, 6, 12}, {634, 0, 640, 12}, {634, 348, 640, 360}, {0, 0, 640, 360}, {300, 0, 400, 360},
	} {
		c := blank(640, 360, 1, white)
		o := c.objectsOf([]infer.Detection{person(box)})[0]
		written := c.labels([]label{{subject: o.area, color: o.color, captions: captionsOf(o, false)}})
		assert.Equal(t, []string{"person 0.90"}, written, box)
	}
}

func TestMasksAreTranslucentAndInPlace(t *testing.T) {
	for _, scale := range []int{1, 3} {
		c := blank(200, 100, scale, grey)
		whole := image.Pt(200, 100).Mul(scale)
		d := person(infer.BoxOf(image.Rectangle{Max: whole}))
		d.Mask = solidMask(whole, image.Rect(50*scale, 40*scale, 90*scale, 80*scale))
		c.Result(detected(d, d, d, d))
		assert.Equal(t, 40*40, c.changed(image.Rect(30, 35, 110, 82), grey))
		assert.Equal(t, palette[0], c.RGBAAt(50, 60), "the outline")
		assert.InDelta(t, 128*2/3, c.RGBAAt(70, 60).R, 2, "four masks tint no more than one")
	}
}

func TestUnsurePointsAndTheirLimbsAreLeftOut(t *testing.T) {
	const leftShoulder, leftElbow, leftWrist = 5, 7, 9
	d := person(infer.Box{20, 20, 380, 380})
	d.Keypoints = make([][3]float64, cocoPoints)
	d.Keypoints[leftShoulder] = [3]float64{100, 100, 0.9}
	d.Keypoints[leftElbow] = [3]float64{200, 100, 0.9}
	d.Keypoints[leftWrist] = [3]float64{200, 300, 0.2}
	outer := person(infer.Box{10, 10, 390, 390})
	outer.Then = &infer.Result{Detections: []infer.Detection{d}}
	for _, result := range []infer.Result{detected(d), detected(outer)} {
		c := blank(200, 200, 2, grey)
		c.Result(result)
		assert.NotEqual(t, grey, c.RGBAAt(75, 50), "the upper arm")
		assert.Equal(t, white, c.RGBAAt(100, 50), "the elbow")
		assert.Zero(t, c.changed(image.Rect(20, 60, 180, 170), grey))
	}

	d.Keypoints = d.Keypoints[:12]
	c := blank(200, 200, 2, grey)
	c.Result(detected(d))
	assert.Equal(t, grey, c.RGBAAt(75, 50), "only COCO's points have a skeleton")
	assert.Equal(t, white, c.RGBAAt(100, 50))
}

func TestARotatedBoxReplacesItsBounds(t *testing.T) {
	c := blank(200, 200, 1, grey)
	d := person(infer.Box{40, 40, 160, 160})
	d.Corners = [][2]float64{{100, 40}, {160, 100}, {100, 160}, {40, 100}}
	c.Result(detected(d))
	assert.Equal(t, palette[0], c.RGBAAt(70, 130))
	assert.Zero(t, c.changed(image.Rect(30, 140, 60, 170), grey))
}

func TestAnyNumbersCanBeDrawn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e300, -1e9, 0}
	number := func() float64 {
		if random.IntN(5) == 0 {
			return odd[random.IntN(len(odd))]
		}
		return random.Float64()*100 - 20
	}
	for range 300 {
		d := person(infer.Box{number(), number(), number(), number()})
		d.Index, d.Label = random.IntN(9)-4, []string{"", "人", "é\n", "a"}[random.IntN(4)]
		d.Mask = solidMask(image.Pt(90, 90), image.Rect(0, 0, random.IntN(90), random.IntN(90)))
		for range random.IntN(2) * 4 {
			d.Corners = append(d.Corners, [2]float64{number(), number()})
		}
		for range cocoPoints {
			d.Keypoints = append(d.Keypoints, [3]float64{number(), number(), number()})
		}
		c := blank(2+random.IntN(60), 2+random.IntN(60), 1, grey)
		require.NotPanics(t, func() { c.Result(detected(d, d)) })
	}
}

func BenchmarkResult(b *testing.B) {
	for _, count := range []int{10, 1000, 4000, 16000} {
		result := detected(crowd(1, count, image.Pt(3840, 2160), 60)...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			c := blank(3840, 2160, 1, white)
			for b.Loop() {
				c.layout = layout{}
				c.Result(result)
			}
		})
	}
}

func TestPixelsAreMadeSquareWithoutShrinkingAnAxis(t *testing.T) {
	wide := &interop.Frame{Surface: interop.Surface{Width: 384, Height: 432}}
	wide.PixelAspect = 2
	assert.Equal(t, image.Pt(768, 432), SizeFor(wide, 3840))

	turned := &interop.Frame{Surface: interop.Surface{Width: 432, Height: 384}}
	turned.PixelAspect, turned.Orientation.Transpose = 0.5, true
	assert.Equal(t, image.Pt(768, 432), SizeFor(turned, 3840))
	assert.Equal(t, image.Pt(384, 216), SizeFor(turned, 384))
}
