package track

import (
	"image"
	"math"
	"math/cmplx"

	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// pictureMotion reads a flow in the pixels of the picture, which may be larger than what was searched.
type pictureMotion struct {
	flow *Flow
	// scaleX and scaleY turn the flow's pixels into the picture's.
	scaleX, scaleY float64
}

func newPictureMotion(flow *Flow, size image.Point) pictureMotion {
	if size == (image.Point{}) {
		size = flow.size
	}
	return pictureMotion{flow, float64(size.X) / float64(flow.size.X), float64(size.Y) / float64(flow.size.Y)}
}

func (m pictureMotion) toPicture(z complex128) complex128 {
	return complex(real(z)*m.scaleX, imag(z)*m.scaleY)
}

// camera returns how far the camera's motion takes a point, and the factor by which it turns and scales things.
func (m pictureMotion) camera(at complex128) (shift, zoomAndRoll complex128) {
	shift = m.flow.cameraMotion(complex(real(at)/m.scaleX, imag(at)/m.scaleY))
	return m.toPicture(shift), cmplx.Rect(m.flow.Scene.Zoom, m.flow.Scene.Rotation*math.Pi/180)
}

// steps returns how far the blocks inside a box have come since the previous picture. It samples a fixed grid, which
// keeps away from the box's edges, where most of the background is.
func (m pictureMotion) steps(box infer.Box) []complex128 {
	fractions := [...]float64{0.2, 0.4, 0.6, 0.8}
	steps := make([]complex128, 0, len(fractions)*len(fractions))
	block := func(from, to, fraction, scale float64, length int) int {
		pixel := int((from + fraction*(to-from)) / scale)
		return min(max(pixel, 0), length-1) / m.flow.side
	}
	for _, down := range fractions {
		row := block(box[1], box[3], down, m.scaleY, m.flow.size.Y)
		for _, across := range fractions {
			v := m.flow.vectors[row*m.flow.columns+block(box[0], box[2], across, m.scaleX, m.flow.size.X)]
			steps = append(steps, m.toPicture(stepOf(v)))
		}
	}
	return steps
}

// overruleCut returns the flow as that of a pan, if many of its blocks moved alike. Between frames that are far apart,
// so much changes that the search reports cuts where there are none. overruleCut returns nil if the blocks disagree.
func overruleCut(flow *Flow) *Flow {
	// Vectors are counted in cells of two pixels, and those within two pixels of the fullest cell's centre agree.
	const cell, minAgreeing = 8, 0.3
	counts := map[motion.Vector]int{}
	var mode motion.Vector
	for _, v := range flow.vectors {
		rounded := motion.Vector{X: (v.X + cell/2) &^ (cell - 1), Y: (v.Y + cell/2) &^ (cell - 1)}
		counts[rounded]++
		if counts[rounded] > counts[mode] {
			mode = rounded
		}
	}
	var agreeing []complex128
	for _, v := range flow.vectors {
		if cmplx.Abs(stepOf(v)-stepOf(mode)) <= cell/4 {
			agreeing = append(agreeing, stepOf(v))
		}
	}
	if float64(len(agreeing)) < minAgreeing*float64(len(flow.vectors)) {
		return nil
	}
	pan := *flow
	pan.Scene = motion.Scene{Shift: medianPoint(agreeing), Zoom: 1}
	return &pan
}

// stepOf returns how far a block has come, in pixels.
func stepOf(v motion.Vector) complex128 { return complex(float64(v.X)/-4, float64(v.Y)/-4) }
