package interop

import "cmp"

// Color says what colours a surface's samples stand for. An empty field is unknown; see [Surface.GuessColor].
type Color struct {
	Matrix    Matrix    `json:"matrix"`
	Range     Range     `json:"range"`
	Transfer  Transfer  `json:"transfer"`
	Primaries Primaries `json:"primaries"`
	Siting    Siting    `json:"siting"`
}

// Matrix relates luma and chroma to RGB.
type Matrix string

// The matrices.
const (
	BT601     Matrix = "bt601"
	BT709     Matrix = "bt709"
	BT2020    Matrix = "bt2020"
	FCC       Matrix = "fcc"
	SMPTE240M Matrix = "smpte240m"
	YCgCo     Matrix = "ycgco"
)

// Range is the span of sample values from black to white.
type Range string

// The ranges.
const (
	Limited Range = "limited"
	Full    Range = "full"
)

// Transfer relates sample values to light.
type Transfer string

// The transfer functions. SDR and sRGB signals are passed through as they are, so the difference between their curves
// matters only when the primaries are converted.
const (
	// SDR is BT.1886, the curve of video. SRGB is the curve of photographs and screens.
	SDR  Transfer = "sdr"
	SRGB Transfer = "srgb"
	PQ   Transfer = "pq"
	HLG  Transfer = "hlg"
)

// Primaries are the colours of pure red, green and blue. BT.2020 and P3 are converted to BT.709.
type Primaries string

// The primaries.
const (
	PrimariesBT601  Primaries = "bt601"
	PrimariesBT709  Primaries = "bt709"
	PrimariesBT2020 Primaries = "bt2020"
	PrimariesP3     Primaries = "p3"
)

// Siting is where a chroma sample lies among the luma samples that it covers.
type Siting string

// The sitings.
const (
	SitedLeft       Siting = "left"
	SitedCenter     Siting = "center"
	SitedTopLeft    Siting = "topleft"
	SitedTop        Siting = "top"
	SitedBottomLeft Siting = "bottomleft"
	SitedBottom     Siting = "bottom"
)

// GuessColor returns the surface's colour, with every unknown field filled in as players do:
//
//   - The matrix is BT.709 if the surface is at least 1280 wide or over 576 high, and otherwise BT.601.
//   - The range is full for RGB and grey, and otherwise limited.
//   - The transfer is SDR, the primaries are BT.709, and chroma is sited left.
//   - With a PQ or HLG transfer, the matrix and the primaries are BT.2020.
func (s *Surface) GuessColor() Color {
	guess := Color{Matrix: BT601, Range: Limited, Transfer: SDR, Primaries: PrimariesBT709, Siting: SitedLeft}
	if s.Width >= 1280 || s.Height > 576 {
		guess.Matrix = BT709
	}
	if layout := s.Format.layout(); layout != nil && (layout.RGB || len(layout.Components) == 1) {
		guess.Range = Full
	}
	if s.Color.Transfer == PQ || s.Color.Transfer == HLG {
		guess.Matrix, guess.Primaries = BT2020, PrimariesBT2020
	}
	return Color{
		Matrix:    cmp.Or(s.Color.Matrix, guess.Matrix),
		Range:     cmp.Or(s.Color.Range, guess.Range),
		Transfer:  cmp.Or(s.Color.Transfer, guess.Transfer),
		Primaries: cmp.Or(s.Color.Primaries, guess.Primaries),
		Siting:    cmp.Or(s.Color.Siting, guess.Siting),
	}
}
