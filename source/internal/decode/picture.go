package decode

import (
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// Picture is a decoded picture, whose planes are not yet a frame's.
type Picture struct {
	ffmpeg.FrameFacts
	// Width and Height are the surface's, before cropping.
	Width, Height int
	Aspect        astiav.Rational
	Range         astiav.ColorRange
	// Fallback says why the picture was decoded in software, if it was meant for a GPU. ByHardware is set if a GPU did it.
	Fallback   string
	ByHardware bool

	surface surface
	arrival time.Time
	// flaw says why the hardware's picture would be wrong, if it would.
	flaw string
	// needsNewDecoder is set if the picture may show something of the stream that its decoder had before.
	needsNewDecoder bool
}

func newPicture(frame *astiav.Frame, backend Backend) *Picture {
	p := &Picture{
		FrameFacts: ffmpeg.Facts(frame), Width: frame.Width(), Height: frame.Height(), Aspect: frame.SampleAspectRatio(),
		Range: frame.ColorRange(), arrival: ffmpeg.Arrival(frame),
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

// Arrival is when the picture's packet came, by the wall clock as it is set now. It is the present unless
// [ffmpeg.SetArrival] was told.
func (p *Picture) Arrival() time.Time {
	now := time.Now()
	if p.arrival.IsZero() {
		return now
	}
	return now.Add(p.arrival.Sub(now))
}

// FormatOf drops FFmpeg's way of putting the range into a format's name.
func FormatOf(format astiav.PixelFormat) interop.Format {
	return interop.Format(strings.Replace(format.Name(), "yuvj", "yuv", 1))
}

// SurfaceFormat is that of the picture's planes.
func (p *Picture) SurfaceFormat() interop.Format {
	name := string(FormatOf(p.Format))
	if p.OnDevice && p.Matrix == "gbr" { // NVDEC knows nothing of RGB
		name = strings.Replace(name, "yuv444p", "gbrp", 1)
	}
	return interop.Format(name)
}

// Import is how a surface reaches the kernels, where that is settled only by the first surfaces.
type Import struct {
	// Transfer is empty where there is nothing to tell.
	Transfer, Way string
	Reasons       []string
}

// Attach gives a frame the picture's planes. The frame then owns the picture, also after a failure.
func (p *Picture) Attach(frame *interop.Frame, repacker *Repacker) (Import, error) {
	return p.surface.attach(frame, repacker)
}

// Reserve grows a GPU decoder's pool of surfaces by so many, before the next decoder opens. While that does, each
// allocation would wait for the driver's lock, and all the other decoders behind it.
func (p *Picture) Reserve(surfaces int) { p.surface.reserve(surfaces) }
