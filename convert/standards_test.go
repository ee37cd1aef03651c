package convert

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

var onePixel = Spec{Width: 1, Height: 1, Scale: []float64{255}}

func grey(width int, levels ...int) *interop.Frame {
	frame := paint(interop.Gray8, width, len(levels)/width, 0, func(_, x, y int) int { return levels[y*width+x] })
	frame.Color.Range = interop.Full
	return frame
}

func levels(t *testing.T, spec Spec, frame *interop.Frame) []float32 {
	spec.Channels, spec.Scale = Gray, []float64{255}
	return values(t, devicetest.Open(t, "go"), spec, frame)
}

// Colours are encoded here by the standards' forward formulae, which the product does not contain.
func TestMatricesInvertTheStandards(t *testing.T) {
	device, random := devicetest.Open(t, "go"), rand.New(rand.NewPCG(1, 2))
	weights := map[interop.Matrix][3]float64{
		interop.BT601:  {0.299, 0.587, 0.114},
		interop.BT709:  {0.2126, 0.7152, 0.0722},
		interop.BT2020: {0.2627, 0.6780, 0.0593},
	}
	depths := map[interop.Format]int{interop.NV12: 8, interop.P010: 10, "yuv422p12le": 12, interop.P016: 16}
	for matrix, k := range weights {
		for format, bits := range depths {
			for _, levels := range []interop.Range{interop.Limited, interop.Full} {
				r, g, b := random.Float64(), random.Float64(), random.Float64()
				y := k[0]*r + k[1]*g + k[2]*b
				cb, cr := (b-y)/(2*(1-k[2])), (r-y)/(2*(1-k[0]))
				unit, top := math.Exp2(float64(bits-8)), math.Exp2(float64(bits))-1
				codes := []float64{(219*y + 16) * unit, (224*cb + 128) * unit, (224*cr + 128) * unit}
				if levels == interop.Full {
					codes = []float64{top * y, top*cb + 128*unit, top*cr + 128*unit}
				}
				color := interop.Color{Matrix: matrix, Range: levels}
				frame := flat(format, color, int(codes[0]+0.5), int(codes[1]+0.5), int(codes[2]+0.5))
				want := []float64{255 * r, 255 * g, 255 * b}
				assert.InDeltaSlice(t, want, values(t, device, onePixel, frame), 1.7/unit+0.001, "%s %s %s", matrix, format, levels)
			}
		}
	}
}

func TestToneMappingFollowsBT2446(t *testing.T) {
	// Signals from BT.2408's table of levels, and Method A's result for them worked by hand.
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for _, c := range []struct {
			transfer     interop.Transfer
			signal, want float64
		}{
			{interop.PQ, 0, 0},
			{interop.PQ, 0.2997, 60.2},
			{interop.PQ, 0.5807, 175.0},
			{interop.PQ, 0.7518, 255},
			{interop.PQ, 1, 255},
			{interop.HLG, 0.75, 175.0},
			{interop.HLG, 1, 255},
		} {
			color := interop.Color{Matrix: interop.BT2020, Transfer: c.transfer}
			frame := flat(interop.P016, color, int((16+219*c.signal)*256), 32768, 32768)
			assert.InDeltaSlice(t, []float64{c.want, c.want, c.want}, values(t, device, onePixel, frame), 0.5, "%+v", c)
			untouched := onePixel
			untouched.NoToneMap = true
			assert.InDelta(t, 255*c.signal, values(t, device, untouched, frame)[0], 0.01)
		}
	})
}

func TestFiltersHaveTheirWeights(t *testing.T) {
	ramp := grey(6, 0, 30, 60, 120, 180, 240)
	impulse := grey(8, 100, 100, 100, 200, 100, 100, 100, 100)
	for name, c := range map[string]struct {
		spec  Spec
		frame *interop.Frame
		want  []float32
	}{
		"bilinear widens, and drops what is past an edge": {
			Spec{Width: 2}, ramp, []float32{41.25, 165},
		},
		"bilinear without antialiasing": {
			Spec{Width: 3, NoAntialias: true}, ramp, []float32{15, 90, 210},
		},
		"area covers parts of pixels": {
			Spec{Width: 4, Filter: Area}, ramp, []float32{10, 50, 140, 220},
		},
		"nearest": {
			Spec{Width: 3, Filter: Nearest}, ramp, []float32{30, 120, 240},
		},
		"OpenCV's bicubic": {
			Spec{Width: 4, Filter: Bicubic, NoAntialias: true}, impulse, []float32{100, 159.375, 90.625, 100},
		},
		"a filter at full size changes nothing": {
			Spec{Width: 6, Filter: Lanczos}, ramp, []float32{0, 30, 60, 120, 180, 240},
		},
	} {
		c.spec.Height = 1
		assert.InDeltaSlice(t, c.want, levels(t, c.spec, c.frame), 0.01, name)
	}
}

func TestOrientationsCropsAndFields(t *testing.T) {
	clockwise := interop.Orientation{Transpose: true, FlipX: true}
	anticlockwise := interop.Orientation{Transpose: true, FlipY: true}
	for _, c := range []struct {
		set  func(*interop.Frame)
		want []float32
	}{
		{func(f *interop.Frame) { f.Orientation = clockwise }, []float32{4, 1, 5, 2, 6, 3}},
		{func(f *interop.Frame) { f.Orientation = anticlockwise }, []float32{3, 6, 2, 5, 1, 4}},
		{func(f *interop.Frame) { f.Orientation = interop.Orientation{FlipX: true} }, []float32{3, 2, 1, 6, 5, 4}},
		{func(f *interop.Frame) { f.Crop = image.Rect(1, 1, 3, 2) }, []float32{5, 6}},
		{func(f *interop.Frame) { f.Orientation.FlipX, f.ROI = true, image.Rect(0, 0, 1, 9) }, []float32{3, 6}},
		{func(f *interop.Frame) { f.FirstField, f.FirstFieldOnly = interop.BottomField, true }, []float32{4, 5, 6, 4, 5, 6}},
		{func(f *interop.Frame) { f.FirstFieldOnly = true }, []float32{1, 2, 3, 4, 5, 6}},
	} {
		frame := grey(3, 1, 2, 3, 4, 5, 6)
		c.set(frame)
		assert.InDeltaSlice(t, c.want, levels(t, Spec{}, frame), 0.001)
	}
}

func TestChromaComesFromWhereItIsSited(t *testing.T) {
	for siting, want := range map[interop.Siting][]float32{
		interop.SitedLeft:   {0, 20, 40, 40},
		interop.SitedCenter: {0, 10, 30, 40},
	} {
		frame := paint(interop.YUV420P, 4, 2, 0, func(c, x, _ int) int { return []int{0, 128, 128 + 40*x}[c] })
		frame.Color = interop.Color{Range: interop.Full, Matrix: interop.BT601, Siting: siting}
		red := values(t, devicetest.Open(t, "go"), Spec{Scale: []float64{255 / 1.402}}, frame)[:4]
		assert.InDeltaSlice(t, want, red, 0.01, siting)
	}
}

func TestGeometry(t *testing.T) {
	for _, c := range []struct {
		spec          Spec
		width, height int
		aspect        float64
		want          image.Rectangle
	}{
		{Spec{Width: 640, Height: 640, Fit: Letterbox}, 1920, 1080, 1, image.Rect(0, 140, 640, 500)},
		{Spec{Width: 96, Height: 64, Fit: Letterbox}, 320, 240, 1, image.Rect(5, 0, 90, 64)},
		{Spec{Width: 96, Height: 64, Fit: Letterbox}, 320, 240, 1.5, image.Rect(0, 8, 96, 56)},
		{Spec{Width: 64, Height: 64, Fit: Pad}, 4000, 2, 1, image.Rect(0, 0, 64, 1)},
		// torchvision: Resize(256) gives 455x256, and CenterCrop(224) starts at round(115.5), round(16).
		{Spec{Width: 224, Height: 224, Fit: Crop, CropFraction: 0.875}, 1920, 1080, 1, image.Rect(-116, -16, 339, 240)},
		{Spec{Width: 224, Height: 224, Fit: Crop, CropFraction: 0.875}, 640, 480, 1, image.Rect(-58, -16, 283, 240)},
	} {
		frame := &interop.Frame{Surface: interop.Surface{Width: c.width, Height: c.height}, PixelAspect: c.aspect}
		g := c.spec.Geometry(frame)
		require.Equal(t, c.want, g.Tensor)
		x, y := g.ToPicture(float64(c.want.Max.X), float64(c.want.Min.Y))
		assert.InDeltaSlice(t, []int{c.width, 0}, []float64{x, y}, 1e-9)
		x, y = g.ToTensor(g.ToPicture(7.5, 3))
		assert.InDeltaSlice(t, []float64{7.5, 3}, []float64{x, y}, 1e-9)
	}
}

func TestBadCallsAreErrors(t *testing.T) {
	converter, err := New(devicetest.Open(t, "go"))
	require.NoError(t, err)
	for want, spec := range map[string]Spec{
		"sides must be":   {Width: 5},
		"unknown fit":     {Fit: "zoom"},
		"std cannot be 0": {Std: []float64{0}},
		"mean has 2":      {Mean: []float64{1, 2}},
		"float dtype":     {DType: interop.U8, Mean: []float64{1}},
		"needs the fit":   {CropFraction: 0.5},
	} {
		_, err := converter.Convert(spec, grey(1, 0))
		require.ErrorContains(t, err, want)
	}
	for want, spoil := range map[string]func(*interop.Frame){
		"does not fit":       func(f *interop.Frame) { f.Height++ },
		"pitch":              func(f *interop.Frame) { f.Planes[0].Pitch = -2 },
		"pixel format":       func(f *interop.Frame) { f.Format = "pal8" },
		"crop":               func(f *interop.Frame) { f.Crop = image.Rect(0, 0, 3, 1) },
		"region of interest": func(f *interop.Frame) { f.ROI = image.Rect(5, 5, 6, 6) },
		"matrix":             func(f *interop.Frame) { f.Color.Matrix = "ictcp" },
		"released":           (*interop.Frame).Release,
	} {
		frame := grey(2, 0, 0)
		spoil(frame)
		_, err := converter.Convert(Spec{}, frame)
		require.ErrorContains(t, err, want)
	}
}

func TestAnUnsupportedMatrixNamesItsOption(t *testing.T) {
	err := CheckColor(interop.Color{Matrix: "ictcp"})
	var advice *option.Error
	require.ErrorAs(t, err, &advice)
	assert.Equal(t, option.Matrix, advice.Option)
	assert.ErrorContains(t, err, "give source.Config.Matrix")
}

func TestFramesAreHeldUntilTheKernelHasReadThem(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		converter, err := New(device)
		require.NoError(t, err)
		frame, releases := grey(2, 0, 0), 0
		frame.OnRelease = func() { releases++ }
		tensor, err := converter.Convert(Spec{}, frame, frame)
		require.NoError(t, err)
		defer tensor.Release()
		frame.Release()
		if device.Kind() != interop.CPU { // which has read them by now
			assert.Zero(t, releases)
		}
		require.NoError(t, tensor.Wait())
		assert.Equal(t, 1, releases)
	})
}
