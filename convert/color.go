package convert

import (
	"cmp"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// affine is a 3×3 matrix with an offset: each row holds three factors, and then the offset.
type affine [3][4]float32

func (m *affine) apply(v [3]float32) (out [3]float32) {
	for i := range m {
		out[i] = m[i][0]*v[0] + m[i][1]*v[1] + m[i][2]*v[2] + m[i][3]
	}
	return out
}

// lumaWeights holds Kr and Kb, from ITU-T H.273.
var lumaWeights = map[interop.Matrix][2]float64{
	interop.BT601: {0.299, 0.114}, interop.BT709: {0.2126, 0.0722}, interop.BT2020: {0.2627, 0.0593},
	interop.FCC: {0.30, 0.11}, interop.SMPTE240M: {0.212, 0.087},
}

// toBT709 holds the matrices that take linear light in other primaries to BT.709's. All have a D65 white point.
var toBT709 = map[interop.Primaries]affine{
	interop.PrimariesBT709: {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
	interop.PrimariesBT601: {
		{0.939542, 0.050181, 0.010277},
		{0.017772, 0.965793, 0.016435},
		{-0.001622, -0.004370, 1.005992},
	},
	interop.PrimariesBT2020: {
		{1.660491, -0.587641, -0.072850},
		{-0.124550, 1.132900, -0.008350},
		{-0.018151, -0.100579, 1.118730},
	},
	interop.PrimariesP3: {
		{1.224940, -0.224940, 0},
		{-0.042057, 1.042057, 0},
		{-0.019638, -0.078636, 1.098274},
	},
}

// sitings holds a chroma sample's x and y. Each runs from 0, at the first luma sample that the chroma sample covers,
// to 1 at the last.
var sitings = map[interop.Siting][2]float64{
	interop.SitedLeft: {0, 0.5}, interop.SitedCenter: {0.5, 0.5}, interop.SitedTopLeft: {0, 0},
	interop.SitedTop: {0.5, 0}, interop.SitedBottomLeft: {0, 1}, interop.SitedBottom: {0.5, 1},
}

// CheckColor returns an error if frames of the given colour cannot be converted.
func CheckColor(c interop.Color) error {
	_, hasWeights := lumaWeights[c.Matrix]
	if !hasWeights && c.Matrix != interop.YCgCo && c.Matrix != "" {
		return option.Errorf(option.Matrix,
			"its colour matrix, %s, is not supported: convert the video, or give %s to take wrong colours",
			c.Matrix, option.Matrix)
	}
	return cmp.Or(
		choice.Check("range", c.Range, interop.Limited, interop.Full),
		choice.Check("transfer", c.Transfer, interop.SDR, interop.SRGB, interop.PQ, interop.HLG),
		choice.Check("primaries", c.Primaries,
			interop.PrimariesBT601, interop.PrimariesBT709, interop.PrimariesBT2020, interop.PrimariesP3),
		choice.Check("chroma siting", c.Siting, interop.SitedLeft, interop.SitedCenter, interop.SitedTopLeft,
			interop.SitedTop, interop.SitedBottomLeft, interop.SitedBottom),
	)
}

// transferOf returns the code that tells kernels how to take a signal of the given colour to SDR BT.709.
func transferOf(c interop.Color) int32 {
	isWide := c.Primaries == interop.PrimariesBT2020 || c.Primaries == interop.PrimariesP3
	switch {
	case c.Transfer == interop.PQ:
		return transferPQ
	case c.Transfer == interop.HLG:
		return transferHLG
	case isWide && c.Transfer == interop.SRGB:
		return transferSRGB
	case isWide:
		return transferBT1886
	}
	return transferNone
}

// decodeMatrix returns the transform from stored samples to R'G'B' that runs from 0 to 1.
func decodeMatrix(layout *pixel.Layout, c interop.Color) (m affine) {
	// unit is one 8-bit level at the format's depth. stored is the factor by which a sample is shifted up in its word.
	unit := float64(int(1) << (layout.Depth - 8))
	stored := float64(int(1) << layout.Shift)
	black, lumaSpan, chromaSpan := 16*unit, 219*unit, 224*unit
	if c.Range == interop.Full {
		black, lumaSpan, chromaSpan = 0, 256*unit-1, 256*unit-1
	}
	// Each component is normalised as (sample − zero) / span, and mix then takes the three components to R'G'B'.
	zero := [3]float64{black, 128 * unit, 128 * unit}
	span := [3]float64{lumaSpan, chromaSpan, chromaSpan}

	var mix [3][3]float64
	switch {
	case layout.RGB:
		mix = [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}
		zero = [3]float64{black, black, black}
		span = [3]float64{lumaSpan, lumaSpan, lumaSpan}
	case len(layout.Components) == 1:
		mix = [3][3]float64{{1}, {1}, {1}}
	case c.Matrix == interop.YCgCo:
		mix = [3][3]float64{{1, -1, 1}, {1, 1, 0}, {1, -1, -1}}
		span = [3]float64{lumaSpan, lumaSpan, lumaSpan}
	default:
		kr, kb := lumaWeights[c.Matrix][0], lumaWeights[c.Matrix][1]
		kg := 1 - kr - kb
		mix = [3][3]float64{
			{1, 0, 2 * (1 - kr)},
			{1, -2 * kb * (1 - kb) / kg, -2 * kr * (1 - kr) / kg},
			{1, 2 * (1 - kb), 0},
		}
	}
	for i, row := range mix {
		var offset float64
		for j, factor := range row {
			m[i][j] = float32(factor / span[j] / stored)
			offset -= factor * zero[j] / span[j]
		}
		m[i][3] = float32(offset)
	}
	return m
}

// mosaicMatrix is decodeMatrix for a Bayer mosaic. It subtracts the black level, and applies the white balance.
func mosaicMatrix(layout *pixel.Layout, mosaic interop.Mosaic) (m affine) {
	span := float64(cmp.Or(mosaic.White, 1<<layout.Depth-1) - mosaic.Black)
	for i, gain := range mosaic.Gains {
		factor := cmp.Or(gain, 1) / span
		m[i][i] = float32(factor)
		m[i][3] = float32(-factor * float64(mosaic.Black))
	}
	return m
}
