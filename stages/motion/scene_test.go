package motion

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

type level = func(x, y float64) float64

const sceneWidth, sceneHeight = 408, 300

func sceneOf(t *testing.T, device *interop.Device, previous, current level) Scene {
	request := after(grey(sceneWidth, sceneHeight, previous), grey(sceneWidth, sceneHeight, current))
	return estimate(t, device, Config{}, request).scenes[0]
}

func over(background, object level, box image.Rectangle) level {
	return func(x, y float64) float64 {
		if image.Pt(int(x), int(y)).In(box) {
			return object(x-float64(box.Min.X), y-float64(box.Min.Y))
		}
		return background(x, y)
	}
}

func lit(scene level, gain, offset float64) level {
	return func(x, y float64) float64 { return gain*scene(x, y) + offset }
}

func TestTheCameraIsFoundPastAnObjectAndALogo(t *testing.T) {
	scene, object, logo := texture(1), texture(2), texture(3)
	const degrees, zoom = 1.5, 1.02
	moved := func(x, y float64) float64 {
		x, y = (x-sceneWidth/2-5.25)/zoom, (y-sceneHeight/2+3)/zoom
		sin, cos := math.Sincos(degrees * math.Pi / 180)
		return scene(sceneWidth/2+cos*x+sin*y, sceneHeight/2-sin*x+cos*y)
	}
	box, corner := image.Rect(150, 100, 260, 210), image.Rect(0, 0, 110, 60)
	previous := over(over(scene, object, box), logo, corner)
	current := over(over(moved, object, box.Add(image.Pt(-7, 4))), logo, corner)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		s := sceneOf(t, device, previous, current)
		assert.False(t, s.Cut)
		assert.InDeltaSlice(t, []float64{5.25, -3}, s.Shift[:], 0.15)
		assert.InDelta(t, degrees, s.Rotation, 0.05)
		assert.InDelta(t, zoom, s.Zoom, 0.001)
		require.NotEmpty(t, s.Regions)
		assert.InDeltaSlice(t, []float64{-12.25, 7}, s.Regions[0].Velocity[:], 1)
	})
}

func TestAnObjectOnABareWallIsNotAPan(t *testing.T) {
	wall, box := lit(texture(1), 0, 90), image.Rect(96, 96, 176, 176)
	moved := box.Add(image.Pt(16, 0))
	s := sceneOf(t, devicetest.Open(t, "auto"), over(wall, texture(2), box), over(wall, texture(2), moved))
	assert.Equal(t, [2]float64{}, s.Shift)
	require.Len(t, s.Regions, 1)
	assert.True(t, moved.In(s.Regions[0].Box) && s.Regions[0].Box.In(box.Inset(-32)), "%v", s.Regions[0].Box)
	assert.InDeltaSlice(t, []float64{16, 0}, s.Regions[0].Velocity[:], 1)
}

func TestWhatIsNeitherMotionNorACut(t *testing.T) {
	device, scene, random := devicetest.Open(t, "auto"), texture(4), rand.New(rand.NewPCG(7, 7))
	noisy := func(l level) level { return func(x, y float64) float64 { return l(x, y) + 8*random.NormFloat64() } }
	wall := func(x, _ float64) float64 { return 80 + x/20 }
	for name, pair := range map[string][2]level{
		"noise":            {noisy(scene), noisy(scene)},
		"a noisy wall":     {noisy(wall), noisy(wall)},
		"a wall, brighter": {wall, lit(wall, 1, 6)},
		"exposure":         {scene, lit(scene, 1.25, 0)},
		"a flash":          {scene, lit(scene, 1, 100)},
		"after a flash":    {lit(scene, 1, 100), scene},
		"a white flash":    {scene, lit(scene, 0, 255)},
		"a fade":           {scene, lit(scene, 0.5, 0)},
		"out of black":     {lit(scene, 0, 0), lit(scene, 0.3, 0)},
	} {
		s := sceneOf(t, device, pair[0], pair[1])
		assert.False(t, s.Cut, "%s: %g", name, s.CutScore)
		assert.Empty(t, s.Regions, name)
		assert.InDeltaSlice(t, []float64{0, 0}, s.Shift[:], 0.25, name)
	}
	assert.True(t, sceneOf(t, device, scene, texture(5)).Cut)
	pan := sceneOf(t, device, scene, shifted(scene, 50, -30))
	assert.False(t, pan.Cut, pan.CutScore)
	assert.InDeltaSlice(t, []float64{50, -30}, pan.Shift[:], 0.1)
}

func TestAPanSurvivesAChangeOfLight(t *testing.T) {
	scene := texture(6)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, light := range [][2]float64{{1, 50}, {0.8, 0}} {
			s := sceneOf(t, device, scene, lit(shifted(scene, 21, -6), light[0], light[1]))
			assert.False(t, s.Cut)
			assert.InDeltaSlice(t, []float64{21, -6}, s.Shift[:], 0.25)
			assert.Less(t, s.Activity, 0.02)
		}
	})
}

func TestBarsDoNotHideACut(t *testing.T) {
	black, window := lit(texture(1), 0, 16), image.Rect(0, 60, sceneWidth, 240)
	s := sceneOf(t, devicetest.Open(t, "auto"), over(black, texture(7), window), over(black, texture(8), window))
	assert.True(t, s.Cut)
}

func TestAFastObjectKeepsItsVelocity(t *testing.T) {
	scene, box := texture(9), image.Rect(96, 96, 160, 160)
	moved := box.Add(image.Pt(45, 0))
	s := sceneOf(t, devicetest.Open(t, "auto"), over(scene, texture(2), box), over(scene, texture(2), moved))
	require.NotEmpty(t, s.Regions)
	assert.InDeltaSlice(t, []float64{45, 0}, s.Regions[0].Velocity[:], 1)
}
