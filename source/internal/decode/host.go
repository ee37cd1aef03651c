package decode

import (
	"fmt"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

func attachHostPlanes(frame *interop.Frame, decoded *astiav.Frame) {
	for i := range frame.Planes {
		buffer, offset, pitch := ffmpeg.HostPlane(decoded, i)
		frame.Planes[i] = interop.Plane{Memory: interop.HostMemory(buffer), Offset: offset, Pitch: pitch}
	}
}

// Repacker rewrites the formats that kernels do not read, such as palettes, as one that they do and that loses nothing.
type Repacker struct {
	scaler *astiav.SoftwareScaleContext
	key    [3]int
}

func (p *Repacker) repack(frame *interop.Frame, decoded *astiav.Frame) (err error) {
	from := decoded.PixelFormat()
	frame.Format = plainFormat(from)
	if key := [3]int{frame.Width, frame.Height, int(from)}; p.scaler == nil || key != p.key {
		p.Close()
		p.key = key
		p.scaler, err = astiav.CreateSoftwareScaleContext(frame.Width, frame.Height, from,
			frame.Width, frame.Height, astiav.FindPixelFormatByName(string(frame.Format)),
			astiav.NewSoftwareScaleContextFlags(astiav.SoftwareScaleContextFlagPoint, astiav.SoftwareScaleContextFlagAccurateRnd,
				astiav.SoftwareScaleContextFlagFullChrHInt, astiav.SoftwareScaleContextFlagFullChrHInp))
		if err != nil {
			return fmt.Errorf("FFmpeg cannot convert its format, %s: %w", from, err)
		}
	}
	plain := astiav.AllocFrame()
	defer decoded.Free()
	frame.OnRelease = plain.Free
	if err := p.scaler.ScaleFrame(decoded, plain); err != nil {
		return fmt.Errorf("converting from %s: %w", from, err)
	}
	attachHostPlanes(frame, plain)
	return nil
}

func plainFormat(from astiav.PixelFormat) interop.Format {
	facts := ffmpeg.DescribeFormat(from)
	deep := len(facts.Components) > 0 && facts.Components[0][4] > 8 || strings.HasPrefix(from.Name(), "bayer") && strings.Contains(from.Name(), "16")
	switch {
	case facts.RGB && deep:
		return "rgb48le"
	case facts.RGB:
		return interop.RGB24
	}
	family := "gray"
	if len(facts.Components) >= 3 {
		family = map[[2]int]string{{1, 1}: "yuv420p", {1, 0}: "yuv422p", {2, 0}: "yuv411p"}[[2]int{facts.ShiftX, facts.ShiftY}]
	}
	if family == "" {
		family = "yuv444p"
	}
	if deep {
		family += "16le"
	}
	return interop.Format(family)
}

// Close frees the scaler, and may be repeated.
func (p *Repacker) Close() {
	if p.scaler != nil {
		p.scaler.Free()
		p.scaler = nil
	}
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
