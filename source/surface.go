package source

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// wrap makes a frame that owns the decoded one, also when it fails.
func (r *Reader) wrap(decoded *astiav.Frame, stamp interop.Stamp) (*interop.Frame, error) {
	facts := ffmpeg.Facts(decoded)
	frame := r.describe(decoded, facts)
	frame.Stamp, frame.OnRelease = stamp, decoded.Free

	err := checkSize(frame.Width, frame.Height)
	switch {
	case err != nil:
	case facts.OnDevice:
		err = cmp.Or(r.producer, r.hardware).attachPlanes(frame, decoded, &r.route)
	case readable(decoded, frame.Format):
		if attachHostPlanes(frame, decoded); r.route.SpareCores && r.target.Traits().Kind == compute.CUDA {
			err = upload(frame, r.target)
		}
	default:
		err = r.repacker.repack(frame, decoded)
	}
	if err == nil {
		err = frame.Validate()
	}
	if err != nil {
		frame.Release()
		return nil, fmt.Errorf("frame %d: %w", stamp.Number, err)
	}
	return frame, nil
}

func attachHostPlanes(frame *interop.Frame, decoded *astiav.Frame) {
	for i := range frame.Planes {
		buffer, offset, pitch := ffmpeg.HostPlane(decoded, i)
		frame.Planes[i] = interop.Plane{Memory: interop.HostMemory(buffer), Offset: offset, Pitch: pitch}
	}
}

// repacker rewrites the formats that kernels do not read, such as palettes, as one that they do and that loses nothing.
type repacker struct {
	scaler *astiav.SoftwareScaleContext
	key    [3]int
}

func (p *repacker) repack(frame *interop.Frame, decoded *astiav.Frame) (err error) {
	from := decoded.PixelFormat()
	frame.Format = plainFormat(from)
	if key := [3]int{frame.Width, frame.Height, int(from)}; p.scaler == nil || key != p.key {
		p.close()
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

func (p *repacker) close() {
	if p.scaler != nil {
		p.scaler.Free()
		p.scaler = nil
	}
}
