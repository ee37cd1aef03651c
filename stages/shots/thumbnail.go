package shots

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	width, height = 48, 32
	// ThumbnailBytes is the length of a thumbnail.
	ThumbnailBytes = 3 * width * height
	// barLevel is the highest level in a black bar.
	barLevel = 8
)

// ThumbnailSpec returns the spec whose rows are the thumbnails of a [Sample]. It leaves HDR signals as they are,
// because a dissolve mixes the coded values.
func ThumbnailSpec() convert.Spec {
	return convert.Spec{
		Width: width, Height: height, Filter: convert.Area, DType: interop.U8, Layout: convert.NHWC, NoToneMap: true,
	}
}

// plane is a thumbnail's luma, from 0 to 255. In a warped plane, a pixel that has no source is [outside].
type plane [height][width]float32

const outside = -1

// thumbnail is what the detector keeps of a picture.
type thumbnail struct {
	luma plane
	// area is the picture without its black bars.
	area image.Rectangle
	// mean and contrast are the mean and the standard deviation of the luma in the area.
	mean, contrast float64
	// detail is the root mean square of the luma's gradient in the area.
	detail float64
	// colour is the mean of red, green and blue over the whole picture.
	colour [3]float64
}

func (t *thumbnail) read(rgb []byte) {
	var red, green, blue int
	var litRows [height]bool
	var litColumns [width]bool
	for y := range height {
		row := (*[3 * width]byte)(rgb[3*width*y:])
		for x := range width {
			r, g, b := int(row[3*x]), int(row[3*x+1]), int(row[3*x+2])
			red, green, blue = red+r, green+g, blue+b
			luma := 77*r + 150*g + 29*b
			t.luma[y][x] = float32(luma) / 256
			if luma > barLevel*256 {
				litRows[y], litColumns[x] = true, true
			}
		}
	}
	const pixels = width * height
	t.colour = [3]float64{float64(red) / pixels, float64(green) / pixels, float64(blue) / pixels}
	side, top := barSize(litColumns[:]), barSize(litRows[:])
	t.area = image.Rect(side, top, width-side, height-top)

	t.measure()
}

func (t *thumbnail) measure() {
	var sum, squares, gradients float64
	for y := t.area.Min.Y; y < t.area.Max.Y; y++ {
		row := t.luma[y][t.area.Min.X:t.area.Max.X]
		above := t.luma[max(y-1, t.area.Min.Y)][t.area.Min.X:t.area.Max.X]
		left := row[0]
		for x, level := range row {
			across, down := level-left, level-above[x]
			sum += float64(level)
			squares += float64(level * level)
			gradients += float64(across*across + down*down)
			left = level
		}
	}
	count := float64(t.area.Dx() * t.area.Dy())
	t.mean = sum / count
	t.contrast = math.Sqrt(max(squares/count-t.mean*t.mean, 0))
	t.detail = math.Sqrt(gradients / count)
}

// barSize returns the thickness of the black bars at both ends of an axis, with the line that straddles a bar's edge.
// The bars around an upright video in a wide frame are the thickest. More black than that is part of the picture.
func barSize(isLit []bool) int {
	size, maxSize := 0, len(isLit)*3/8
	for size < maxSize && !isLit[size] && !isLit[len(isLit)-1-size] {
		size++
	}
	if size == 0 {
		return 0
	}
	return size + 1
}

// colourDistance is the largest difference between two pictures' mean colours, in any channel.
func colourDistance(a, b *thumbnail) (distance float64) {
	for c := range a.colour {
		distance = max(distance, math.Abs(a.colour[c]-b.colour[c]))
	}
	return distance
}
