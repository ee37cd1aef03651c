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
	// derivedMatrices holds the matrices that ITU-T H.273 derives from the primaries. A key is the matrix tag and the
	// primaries tag.
	derivedMatrices = map[string]interop.Matrix{
		"chroma-derived-nc bt709": interop.BT709, "chroma-derived-nc bt2020": interop.BT2020,
	}
	transfers = map[string]interop.Transfer{"smpte2084": interop.PQ, "arib-std-b67": interop.HLG}
	primaries = map[string]interop.Primaries{
		"bt709": interop.PrimariesBT709, "bt470bg": interop.PrimariesBT601, "smpte170m": interop.PrimariesBT601,
		"bt2020": interop.PrimariesBT2020, "smpte432": interop.PrimariesP3, "smpte431": interop.PrimariesP3,
	}
	ranges = map[astiav.ColorRange]interop.Range{
		astiav.ColorRangeMpeg: interop.Limited, astiav.ColorRangeJpeg: interop.Full,
	}
	// untagged holds the matrix tags that do not name a YUV matrix.
	untagged = []string{"", "unknown", "reserved", "gbr"}
)

// describe returns a frame with a decoded picture's size, crop, colour and orientation, but without its planes.
func (o *opened) describe(p *decode.Picture) *interop.Frame {
	frame := &interop.Frame{
		Surface: interop.Surface{Format: p.SurfaceFormat(), Width: p.Width, Height: p.Height},
		Crop:    p.Crop, ROI: o.config.ROI, FirstFieldOnly: o.config.Fields == FirstField,
	}
	frame.Color = o.color(p)
	edges := o.stream // the container may crop further than the codec does
	inner := image.Rectangle{
		Min: p.Crop.Min.Add(image.Pt(edges.Left, edges.Top)),
		Max: p.Crop.Max.Sub(image.Pt(edges.Right, edges.Bottom)),
	}
	if !inner.Empty() {
		frame.Crop = inner
	}
	for _, aspect := range []astiav.Rational{p.Aspect, o.stream.Aspect} { // the container overrides the codec
		if aspect.Num() > 0 && aspect.Den() > 0 {
			frame.PixelAspect = aspect.Float64()
		}
	}
	if p.DisplayMatrix != nil {
		var square bool
		frame.Orientation, square = orientation(p.DisplayMatrix)
		if !square {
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
	isWide := color.Primaries == interop.PrimariesBT2020 || color.Primaries == interop.PrimariesP3
	if isWide && p.Transfer == "iec61966-2-1" {
		color.Transfer = interop.SRGB
	}
	if o.config.Matrix == "" && (p.DolbyIPT || o.stream.DolbyIPT) {
		color.Matrix = "Dolby Vision profile 5 (IPT)"
	}
	if p.Siting != "unspecified" {
		color.Siting = interop.Siting(p.Siting)
	}
	format := ffmpeg.DescribeFormat(p.Format)
	switch {
	case format.RGB || strings.HasPrefix(string(p.SurfaceFormat()), "gbrp"):
		color.Range = interop.Full
	case len(format.Components) < 3:
		color.Range = cmp.Or(color.Range, interop.Full)
	case color.Matrix == "" && !slices.Contains(untagged, p.Matrix):
		// An unsupported matrix keeps FFmpeg's name, which conversion puts in its error. It is no error here, because motion
		// needs no matrix.
		color.Matrix = cmp.Or(derivedMatrices[p.Matrix+" "+p.Primaries], interop.Matrix(p.Matrix))
	}
	if strings.HasPrefix(p.Format.Name(), "yuvj") {
		color.Range = cmp.Or(color.Range, interop.Full)
	}
	// Missing tags are guessed from the codec's cropped size, which leaves out the padding.
	coded := interop.Surface{Width: p.Crop.Dx(), Height: p.Crop.Dy(), Color: color}
	return coded.GuessColor()
}

// orientation reads a display matrix, which shows the pixel (x, y) at (m0 x + m3 y, m1 x + m4 y). square is false if
// the rotation is not a multiple of 90°, and had to be rounded.
func orientation(m *[9]int32) (_ interop.Orientation, square bool) {
	straight := math.Abs(float64(m[0])) + math.Abs(float64(m[4]))
	across := math.Abs(float64(m[1])) + math.Abs(float64(m[3]))
	square = min(straight, across) <= 0.02*max(straight, across)
	if across > straight {
		return interop.Orientation{Transpose: true, FlipX: m[3] < 0, FlipY: m[1] < 0}, square
	}
	return interop.Orientation{FlipX: m[0] < 0, FlipY: m[4] < 0}, square
}
