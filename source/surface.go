package source

import (
	"fmt"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/pixel"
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
	case facts.OnDevice && r.route.Transfer != compute.Download:
		err = r.attachDevicePlanes(frame, decoded)
	case facts.OnDevice:
		err = r.download(frame, decoded)
	case readable(decoded, frame.Format):
		attachHostPlanes(frame, decoded)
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

// attachDevicePlanes orders readers after FFmpeg's copy out of the decoder, which may still be running.
func (r *Reader) attachDevicePlanes(frame *interop.Frame, decoded *astiav.Frame) error {
	layout, device := pixel.Layouts[string(frame.Format)], r.nvdec.device
	if layout == nil {
		return fmt.Errorf("NVDEC gave the unknown format %s", frame.Format)
	}
	if err := device.Hold(); err != nil {
		return err
	}
	ready, err := r.nvdec.stream.Mark()
	if err != nil {
		device.Drop()
		return err
	}
	frame.OnRelease = func() {
		ready.Free()
		decoded.Free()
		device.Drop()
	}
	for i := range layout.Planes() {
		address, pitch := ffmpeg.DevicePlane(decoded, i)
		_, rows := layout.PlaneSize(i, frame.Width, frame.Height)
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(compute.DeviceMemory(device, address, pitch*rows, ready)), Pitch: pitch}
	}
	return nil
}

func (r *Reader) download(frame *interop.Frame, decoded *astiav.Frame) error {
	host := astiav.AllocFrame()
	defer decoded.Free()
	frame.OnRelease = host.Free
	if err := decoded.TransferHardwareData(host); err != nil {
		return fmt.Errorf("copying it from the GPU: %w", err)
	}
	attachHostPlanes(frame, host)
	if size, err := host.ImageBufferSize(1); err == nil {
		r.target.CountDownload(size)
	}
	return nil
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
