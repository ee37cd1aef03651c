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

// Repacker converts frames whose format the kernels cannot read, such as a palette, losslessly to a format that they
// can.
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
		flags := astiav.NewSoftwareScaleContextFlags(
			astiav.SoftwareScaleContextFlagPoint, astiav.SoftwareScaleContextFlagAccurateRnd,
			astiav.SoftwareScaleContextFlagFullChrHInt, astiav.SoftwareScaleContextFlagFullChrHInp)
		to := astiav.FindPixelFormatByName(string(frame.Format))
		p.scaler, err = astiav.CreateSoftwareScaleContext(
			frame.Width, frame.Height, from, frame.Width, frame.Height, to, flags)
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

// plainFormat returns a format that kernels read, and that holds every sample of the given format.
func plainFormat(from astiav.PixelFormat) interop.Format {
	facts := ffmpeg.DescribeFormat(from)
	isDeepBayer := strings.HasPrefix(from.Name(), "bayer") && strings.Contains(from.Name(), "16")
	deep := isDeepBayer || len(facts.Components) > 0 && facts.Components[0][4] > 8
	switch {
	case facts.RGB && deep:
		return "rgb48le"
	case facts.RGB:
		return interop.RGB24
	}
	var family string
	switch {
	case len(facts.Components) < 3:
		family = "gray"
	case facts.ShiftX == 1 && facts.ShiftY == 1:
		family = "yuv420p"
	case facts.ShiftX == 1 && facts.ShiftY == 0:
		family = "yuv422p"
	case facts.ShiftX == 2 && facts.ShiftY == 0:
		family = "yuv411p"
	default:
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
