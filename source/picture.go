package source

import (
	"cmp"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/pixel"
	"github.com/vidinfer/vidinfer/interop"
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

// describe says how a decoded frame is shown. Its planes are left to fill in.
func (r *Reader) describe(decoded *astiav.Frame, facts ffmpeg.FrameFacts) *interop.Frame {
	frame := &interop.Frame{
		Surface: interop.Surface{Format: formatOf(facts), Width: decoded.Width(), Height: decoded.Height()},
		Crop:    facts.Crop, ROI: r.config.ROI, FirstFieldOnly: r.config.Fields == FirstField,
	}
	frame.Color = r.color(decoded, facts)
	edges := r.demuxer.facts
	inner := image.Rectangle{Min: facts.Crop.Min.Add(image.Pt(edges.Left, edges.Top)), Max: facts.Crop.Max.Sub(image.Pt(edges.Right, edges.Bottom))}
	if !inner.Empty() {
		frame.Crop = inner
	}
	for _, aspect := range []astiav.Rational{decoded.SampleAspectRatio(), r.demuxer.aspect} { // the container's wins
		if aspect.Num() > 0 && aspect.Den() > 0 {
			frame.PixelAspect = aspect.Float64()
		}
	}
	if facts.DisplayMatrix != nil {
		var square bool
		if frame.Orientation, square = orientation(facts.DisplayMatrix); !square {
			r.warn("its rotation is not a quarter turn, and is rounded to one")
		}
	}
	if facts.Interlaced {
		frame.FirstField = map[bool]interop.Field{true: interop.TopField, false: interop.BottomField}[facts.TopFieldFirst]
	}
	return frame
}

// formatOf drops FFmpeg's way of putting the range into a format's name.
func formatOf(facts ffmpeg.FrameFacts) interop.Format {
	name := strings.Replace(facts.Format.Name(), "yuvj", "yuv", 1)
	if facts.OnDevice && facts.Matrix == "gbr" { // NVDEC knows nothing of RGB
		name = strings.Replace(name, "yuv444p", "gbrp", 1)
	}
	return interop.Format(name)
}

func (r *Reader) color(decoded *astiav.Frame, facts ffmpeg.FrameFacts) interop.Color {
	color := interop.Color{
		Matrix: cmp.Or(r.config.Matrix, matrices[facts.Matrix]), Range: cmp.Or(r.config.Range, ranges[decoded.ColorRange()]),
		Transfer: transfers[facts.Transfer], Primaries: primaries[facts.Primaries],
	}
	if color.Primaries == "" && facts.Matrix == "bt2020nc" { // as players do
		color.Primaries = interop.PrimariesBT2020
	}
	if isWide := color.Primaries == interop.PrimariesBT2020 || color.Primaries == interop.PrimariesP3; isWide && facts.Transfer == "iec61966-2-1" {
		color.Transfer = interop.SRGB
	}
	if r.config.Matrix == "" && (facts.DolbyIPT || r.demuxer.facts.DolbyIPT) {
		color.Matrix = "Dolby Vision profile 5 (IPT)"
	}
	if facts.Siting != "unspecified" {
		color.Siting = interop.Siting(facts.Siting)
	}
	switch format := ffmpeg.DescribeFormat(facts.Format); {
	case format.RGB || strings.HasPrefix(string(formatOf(facts)), "gbrp"):
		color.Range = interop.Full
	case len(format.Components) < 3:
		color.Range = cmp.Or(color.Range, interop.Full)
	case color.Matrix == "" && !slices.Contains(untagged, facts.Matrix):
		// Conversion refuses a matrix that it lacks by this name. Motion needs none.
		color.Matrix = cmp.Or(derivedMatrices[facts.Matrix+" "+facts.Primaries], interop.Matrix(facts.Matrix))
	}
	if strings.HasPrefix(facts.Format.Name(), "yuvj") {
		color.Range = cmp.Or(color.Range, interop.Full)
	}
	// The guess goes by the size that the codec states, without the padding that it decodes.
	coded := interop.Surface{Width: facts.Crop.Dx(), Height: facts.Crop.Dy(), Color: color}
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

// readable reports whether kernels can read a host frame as it is.
func readable(decoded *astiav.Frame, format interop.Format) bool {
	layout := pixel.Layouts[string(format)]
	if layout == nil {
		return false
	}
	for plane := range layout.Planes() {
		if buffer, _, pitch := ffmpeg.HostPlane(decoded, plane); buffer == nil || pitch <= 0 {
			return false
		}
	}
	return true
}
