package interop

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
)

// Mosaic says how a Bayer surface becomes RGB. Each missing colour is interpolated from its neighbours, and the
// result stays linear. The zero value is RGGB, with every level used and no gain.
type Mosaic struct {
	// Pattern defaults to RGGB.
	Pattern Pattern
	// Black and White are the sample values that become 0 and 1. White defaults to the format's largest value.
	Black, White int
	// Gains are the white balance: the factors for red, green and blue. The zero value is 1 for each.
	Gains [3]float64
}

// Pattern is the colour filter array: the colours of the top left 2×2 samples, row by row.
type Pattern string

// The patterns.
const (
	RGGB Pattern = "rggb"
	BGGR Pattern = "bggr"
	GRBG Pattern = "grbg"
	GBRG Pattern = "gbrg"
)

// Validate checks the mosaic against the format that it describes.
func (m Mosaic) Validate(format Format) error {
	const maxGain = 1000
	layout := format.layout()
	if layout == nil {
		return fmt.Errorf("unknown pixel format %q", format)
	}
	maxLevel := 1<<layout.Depth - 1
	white := cmp.Or(m.White, maxLevel)
	if m.Black < 0 || m.Black >= white || white > maxLevel {
		return fmt.Errorf("black level %d and white level %d: want black below white, from 0 to %d", m.Black, white, maxLevel)
	}
	areGainsInRange := slices.Min(m.Gains[:]) > 0 && slices.Max(m.Gains[:]) <= maxGain
	if m.Gains != [3]float64{} && !areGainsInRange {
		return fmt.Errorf("white balance %v: want gains above 0, up to %d", m.Gains, maxGain)
	}
	return choice.Check("Bayer pattern", m.Pattern, RGGB, BGGR, GRBG, GBRG)
}
