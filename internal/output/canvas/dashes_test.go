package canvas

import (
	"image"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer/stages/infer"
)

func TestCarriedBoxesAreDashed(t *testing.T) {
	upright, rotated := person(infer.Box{40, 60, 280, 200}), person(infer.Box{40, 60, 280, 200})
	rotated.Corners = [][2]float64{{160, 60}, {280, 130}, {160, 200}, {40, 130}}
	for _, d := range []infer.Detection{upright, rotated} {
		inked := func(isCarried bool) float64 {
			c, result := blank(320, 240, 1, white), detected(d)
			result.Carried = isCarried
			c.Result(result)
			return float64(c.changed(image.Rect(0, 130, 320, 240), white))
		}
		assert.InDelta(t, 0.65, inked(true)/inked(false), 0.2)
	}
}
