package decode

import (
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// Picture is a decoded picture, whose planes have not been attached to a frame yet.
type Picture struct {
	ffmpeg.FrameFacts
	// Width and Height are the size of the surface, before cropping.
	Width, Height int
	Aspect        astiav.Rational
	Range         astiav.ColorRange
	// Fallback says why the picture was decoded in software, if it was meant for a GPU. ByHardware is set if a GPU decoded
	// it.
	Fallback   string
	ByHardware bool

	surface surface
	arrival time.Time
	// defect, if not empty, says why the hardware decoder's picture is wrong.
	defect string
	// needsNewDecoder is set if the picture may contain pixels from the stream that used its decoder before.
	needsNewDecoder bool
}

func newPicture(frame *astiav.Frame, backend Backend) *Picture {
	p := &Picture{
		FrameFacts: ffmpeg.Facts(frame), Width: frame.Width(), Height: frame.Height(),
		Aspect: frame.SampleAspectRatio(), Range: frame.ColorRange(), arrival: ffmpeg.Arrival(frame),
	}
	if !p.OnDevice {
		backend = nil
	}
	p.surface = codecSurface{frame, backend}
	return p
}

// Release frees a picture that will not be attached. It does nothing for nil.
func (p *Picture) Release() {
	if p != nil && p.surface != nil {
		p.surface.release()
	}
}

// Arrival returns when the picture's packet arrived, adjusted to the wall clock's current setting. It returns the
// current time unless [ffmpeg.SetArrival] was called on the packet.
func (p *Picture) Arrival() time.Time {
	now := time.Now()
	if p.arrival.IsZero() {
		return now
	}
	return now.Add(p.arrival.Sub(now))
}

// FormatOf converts an FFmpeg pixel format. The yuvj formats, whose names imply full range, become their yuv
// equivalents.
func FormatOf(format astiav.PixelFormat) interop.Format {
	return interop.Format(strings.Replace(format.Name(), "yuvj", "yuv", 1))
}

// SurfaceFormat returns the format of the picture's planes.
func (p *Picture) SurfaceFormat() interop.Format {
	name := string(FormatOf(p.Format))
	if p.OnDevice && p.Matrix == "gbr" { // NVDEC knows nothing of RGB
		name = strings.Replace(name, "yuv444p", "gbrp", 1)
	}
	return interop.Format(name)
}

// Import says how a surface reached the kernels, for decoders whose route is known only from their first surfaces.
type Import struct {
	// Transfer is empty if the route was known in advance.
	Transfer, Way string
	Reasons       []string
}

// Attach gives a frame the picture's planes. The frame then owns the picture, also after a failure.
func (p *Picture) Attach(frame *interop.Frame, repacker *Repacker) (Import, error) {
	return p.surface.attach(frame, repacker)
}

// Reserve grows the surface pool of the picture's hardware decoder by the given number. Call it before the next decoder
// opens. During an opening, each allocation would wait for the driver's lock, and all the other decoders would wait
// behind it.
func (p *Picture) Reserve(surfaces int) { p.surface.reserve(surfaces) }
