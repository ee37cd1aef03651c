package source

import (
	"cmp"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/decode"
)

// FFmpeg's names for the colour tags that we act on.
var (
	matrices = map[string]interop.Matrix{
		"bt709": interop.BT709, "bt470bg": interop.BT601, "smpte170m": interop.BT601, "bt2020nc": interop.BT2020,
		"fcc": interop.FCC, "smpte240m": interop.SMPTE240M, "ycgco": interop.YCgCo,
	}
	// derivedMatrices are those that follow from the primaries, as ITU-T H.273 defines.
	derivedMatrices = map[string]interop.Matrix{"chroma-derived-nc bt709": interop.BT709, "chroma-derived-nc bt2020": interop.BT2020}
	transfers       = map[string]interop.Transfer{"smpte2084": interop.PQ, "arib-std-b67": interop.HLG}
	primaries       = map[string]interop.Primaries{
		"bt709": interop.PrimariesBT709, "bt470bg": interop.PrimariesBT601, "smpte170m": interop.PrimariesBT601,
		"bt2020": interop.PrimariesBT2020, "smpte432": interop.PrimariesP3, "smpte431": interop.PrimariesP3,
	}
	ranges = map[astiav.ColorRange]interop.Range{astiav.ColorRangeMpeg: interop.Limited, astiav.ColorRangeJpeg: interop.Full}
	// untagged holds the matrix tags that say nothing of YUV video.
	untagged = []string{"", "unknown", "reserved", "gbr"}
)

// describe says how a decoded picture is shown. Its planes are left to fill in.
func (o *opened) describe(p *decode.Picture) *interop.Frame {
	frame := &interop.Frame{
		Surface: interop.Surface{Format: p.SurfaceFormat(), Width: p.Width, Height: p.Height},
		Crop:    p.Crop, ROI: o.config.ROI, FirstFieldOnly: o.config.Fields == FirstField,
	}
	frame.Color = o.color(p)
	edges := o.stream
	inner := image.Rectangle{Min: p.Crop.Min.Add(image.Pt(edges.Left, edges.Top)), Max: p.Crop.Max.Sub(image.Pt(edges.Right, edges.Bottom))}
	if !inner.Empty() {
		frame.Crop = inner
	}
	for _, aspect := range []astiav.Rational{p.Aspect, o.stream.Aspect} { // the container's wins
		if aspect.Num() > 0 && aspect.Den() > 0 {
			frame.PixelAspect = aspect.Float64()
		}
	}
	if p.DisplayMatrix != nil {
		var square bool
		if frame.Orientation, square = orientation(p.DisplayMatrix); !square {
			o.warn("its rotation is not a quarter turn, and is rounded to one")
		}
	}
	if p.Interlaced && p.TopFieldFirst {
		frame.FirstField = interop.TopField
	} else if p.Interlaced {
		frame.FirstField = interop.BottomField
	}
	return frame
}

func (o *opened) color(p *decode.Picture) interop.Color {
	color := interop.Color{
		Matrix: cmp.Or(o.config.Matrix, matrices[p.Matrix]), Range: cmp.Or(o.config.Range, ranges[p.Range]),
		Transfer: transfers[p.Transfer], Primaries: primaries[p.Primaries],
	}
	if color.Primaries == "" && p.Matrix == "bt2020nc" { // as players do
		color.Primaries = interop.PrimariesBT2020
	}
	if isWide := color.Primaries == interop.PrimariesBT2020 || color.Primaries == interop.PrimariesP3; isWide && p.Transfer == "iec61966-2-1" {
		color.Transfer = interop.SRGB
	}
	if o.config.Matrix == "" && (p.DolbyIPT || o.stream.DolbyIPT) {
		color.Matrix = "Dolby Vision profile 5 (IPT)"
	}
	if p.Siting != "unspecified" {
		color.Siting = interop.Siting(p.Siting)
	}
	switch format := ffmpeg.DescribeFormat(p.Format); {
	case format.RGB || strings.HasPrefix(string(p.SurfaceFormat()), "gbrp"):
		color.Range = interop.Full
	case len(format.Components) < 3:
		color.Range = cmp.Or(color.Range, interop.Full)
	case color.Matrix == "" && !slices.Contains(untagged, p.Matrix):
		// Conversion refuses a matrix that it lacks by this name. Motion needs none.
		color.Matrix = cmp.Or(derivedMatrices[p.Matrix+" "+p.Primaries], interop.Matrix(p.Matrix))
	}
	if strings.HasPrefix(p.Format.Name(), "yuvj") {
		color.Range = cmp.Or(color.Range, interop.Full)
	}
	// The guess goes by the size that the codec states, without the padding that it decodes.
	coded := interop.Surface{Width: p.Crop.Dx(), Height: p.Crop.Dy(), Color: color}
	return coded.GuessColor()
}

// orientation reads a display matrix, by which (x, y) is shown at (m0 x + m3 y, m1 x + m4 y).
func orientation(m *[9]int32) (_ interop.Orientation, square bool) {
	straight := math.Abs(float64(m[0])) + math.Abs(float64(m[4]))
	across := math.Abs(float64(m[1])) + math.Abs(float64(m[3]))
	square = min(straight, across) <= 0.02*max(straight, across)
	if across > straight {
		return interop.Orientation{Transpose: true, FlipX: m[3] < 0, FlipY: m[1] < 0}, square
	}
	return interop.Orientation{FlipX: m[0] < 0, FlipY: m[4] < 0}, square
}
