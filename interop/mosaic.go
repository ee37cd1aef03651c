package interop

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
)

// Mosaic says how a Bayer surface becomes RGB. Each missing colour is interpolated from its neighbours, and the result
// stays linear. The zero value is RGGB, with every level used and no gain.
type Mosaic struct {
	// Pattern defaults to RGGB.
	Pattern Pattern
	// Black and White are the samples that become 0 and 1. White defaults to the format's largest.
	Black, White int
	// Gains balance red, green and blue. The zero value is 1 for each.
	Gains [3]float64
}

// Pattern is the colours of a mosaic's first two samples, and then of those below them.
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
	const mostGain = 1000
	if format.layout() == nil {
		return fmt.Errorf("unknown pixel format %q", format)
	}
	switch largest := 1<<format.layout().Depth - 1; {
	case m.Black < 0 || m.Black >= cmp.Or(m.White, largest) || m.White > largest:
		return fmt.Errorf("black level %d and white level %d: want black below white, from 0 to %d", m.Black, cmp.Or(m.White, largest), largest)
	case m.Gains != [3]float64{} && !(slices.Min(m.Gains[:]) > 0 && slices.Max(m.Gains[:]) <= mostGain):
		return fmt.Errorf("white balance %v: want gains above 0, up to %d", m.Gains, mostGain)
	}
	return choice.Check("Bayer pattern", m.Pattern, RGGB, BGGR, GRBG, GBRG)
}
