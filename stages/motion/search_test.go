package motion

import (
	"image"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

// middle is the centre macroblock of a 48×48 picture.
const middle = 4

func TestSearchesFindKnownMotion(t *testing.T) {
	scene := texture(1)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for search, v := range map[Search]Vector{
			Window2x2: {-7, 2}, Window4x4: {11, -14}, Window16x12: {-61, 42}, Diamond: {9, 6}, Pyramid: {-270, 258},
		} {
			request := after(grey(256, 256, scene), grey(256, 256, shifted(scene, -float64(v.X)/4, -float64(v.Y)/4)))
			request.Current.Frame.ROI = image.Rect(128, 128, 129, 129)
			f := estimate(t, device, Config{Search: search, Penalty: NoPenalty}, request)
			assert.Equal(t, v, f.forward[8*16+8], search)
			assert.Equal(t, [4]uint8{0, NoReference, NoReference, 0}, f.modes[0], "outside the region of interest")
		}
	})
}

func TestPredictorsMoveTheWindowAndBordersAreFlagged(t *testing.T) {
	scene := texture(2)
	request := after(grey(48, 48, scene), grey(48, 48, shifted(scene, -9, 0)))
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, c := range []struct {
			predictors []Vector
			border     uint8
		}{{[]Vector{{39, 0}}, 0}, {[]Vector{{-80, 0}, {32, 8}}, BorderRight | BorderTop}} {
			request.Predictors = slices.Repeat(c.predictors, 9)
			f := estimate(t, device, Config{Search: Window2x2, Subpel: Integer}, request)
			assert.Equal(t, Vector{36, 0}, f.forward[middle])
			assert.Equal(t, c.border, f.modes[middle][3])
		}
	})
}

func TestPartitionsFollowTheMotion(t *testing.T) {
	scene := texture(3)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for shape, size := range shapeSizes {
			// Neighbouring blocks of this shape move differently.
			current := grey(48, 48, func(x, y float64) float64 {
				return scene(x+float64(1+int(x)/int(size[0])%2), y+float64(1+int(y)/int(size[1])%2))
			})
			config := Config{Block: BlockAuto, Search: Window4x4, Subpel: Integer, Penalty: NoPenalty}
			request := after(grey(48, 48, scene), current)
			const cell = 4*12 + 4
			f := estimate(t, device, config, request)
			assert.Equal(t, [2]int{shape, 0}, [2]int{int(f.modes[cell][0]), int(f.costs[cell])})

			config.Shapes = []Shape{Shape4x4}
			assert.EqualValues(t, Shape4x4, estimate(t, device, config, request).modes[cell][0])
			config.Shapes, config.ShapePenalty = []Shape{Shape(shape), Shape4x4}, map[Shape]int{Shape(shape): 1}
			assert.EqualValues(t, Shape4x4, estimate(t, device, config, request).modes[cell][0])
		}
	})
}

func TestReferencesAndDirections(t *testing.T) {
	scene := texture(4)
	current, other := grey(48, 48, scene), grey(48, 48, texture(5))
	lit := func(by float64) Picture { return grey(48, 48, func(x, y float64) float64 { return scene(x, y) + by }) }
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, c := range []struct {
			config            Config
			forward, backward []Picture
			references        [2]uint8
			cost              uint16
		}{
			{Config{ReferencePenalty: 7}, []Picture{other, other, other, current}, nil, [2]uint8{3, NoReference}, 14},
			{Config{BackwardPenalty: 9}, []Picture{other}, []Picture{current}, [2]uint8{NoReference, 0}, 9},
			{Config{}, nil, []Picture{current}, [2]uint8{NoReference, 0}, 0},
			{Config{Weight: 16}, []Picture{lit(-1)}, []Picture{lit(3)}, [2]uint8{0, 0}, 0},
			{Config{}, []Picture{lit(-1)}, []Picture{lit(3)}, [2]uint8{0, NoReference}, 256},
		} {
			c.config.Subpel = Integer
			f := estimate(t, device, c.config, Request{Current: current, Forward: c.forward, Backward: c.backward})
			assert.Equal(t, c.references, [2]uint8(f.modes[middle][1:3]))
			assert.Equal(t, c.cost, f.costs[middle])
		}
	})
}

func TestFieldsAndOrientation(t *testing.T) {
	scene := texture(6)
	// The bottom field is the top one, 3 pixels right and 2 field lines down.
	woven := grey(48, 96, func(x, y float64) float64 {
		fieldLine, parity := int(y)/2, int(y)%2
		return scene(x-float64(3*parity), float64(fieldLine-2*parity))
	}).Frame
	turned := after(grey(48, 48, scene), grey(48, 48, shifted(scene, 3, 0)))
	turned.Current.Frame.Orientation = interop.Orientation{Transpose: true, FlipX: true}
	turned.Forward[0].Frame.Orientation = turned.Current.Frame.Orientation
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		f := estimate(t, device, Config{}, after(Picture{woven, interop.TopField}, Picture{woven, interop.BottomField}))
		require.Len(t, f.forward, 9)
		assert.Equal(t, Vector{-12, -8}, f.forward[middle])
		f = estimate(t, device, Config{}, turned)
		assert.Equal(t, Vector{0, -12}, f.forward[middle], "rightward, turned clockwise, is downward")
	})
}

func TestBadCallsAreErrors(t *testing.T) {
	e, p := estimator(t, devicetest.Open(t, "go")), grey(16, 16, texture(1))
	for want, request := range map[string]Request{
		"needs a reference": {Current: p}, "nil": after(Picture{}, p), "32x16": after(grey(32, 16, texture(1)), p),
		"predictors": {Current: p, Forward: []Picture{p}, Predictors: make([]Vector, 9)},
	} {
		_, err := e.Estimate(Config{}, request)
		require.ErrorContains(t, err, want)
	}
	for want, config := range map[string]Config{
		"weight": {Weight: 30},
		"auto":   {Shapes: []Shape{Shape8x8}},
		"4095":   {BackwardPenalty: -1},
		"block":  {Block: "2"},
	} {
		require.ErrorContains(t, config.Validate(), want)
	}
	_, err := e.Check(Config{}, after(p, p), []Skip{{ForwardReference: 1, BackwardReference: NoReference}})
	require.ErrorContains(t, err, "lacks")
}
