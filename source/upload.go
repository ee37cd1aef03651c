package source

import (
	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

// uploaded is a helper's picture, on the GPU. Left to any later goroutine, the copy would hold up NVDEC's pictures too.
type uploaded struct {
	device *compute.Device
	buffer *compute.Buffer
	planes []interop.Plane
}

// upload gives nil for a picture that has to take the ordinary way.
func upload(decoded *astiav.Frame, device *compute.Device) (*uploaded, error) {
	format := formatOf(ffmpeg.FrameFacts{Format: decoded.PixelFormat()})
	if device.Traits().Kind != compute.CUDA || !readable(decoded, format) {
		return nil, nil
	}
	layout := pixel.Layouts[string(format)]
	regions := make([]compute.Region, layout.Planes())
	for i := range regions {
		bytes, offset, pitch := ffmpeg.HostPlane(decoded, i)
		regions[i] = compute.Region{Memory: compute.HostMemory(bytes), Offset: offset, Pitch: pitch}
		regions[i].RowBytes, regions[i].Rows = layout.PlaneSize(i, decoded.Width(), decoded.Height())
	}
	buffer, places, err := device.Upload(regions)
	if err != nil {
		return nil, err
	}
	u := &uploaded{device: device, buffer: buffer}
	for i, place := range places {
		memory := compute.DeviceMemory(device, buffer.Handle+uintptr(place.Offset), place.Pitch*regions[i].Rows, nil)
		u.planes = append(u.planes, interop.Plane{Memory: interop.Memory(memory), Pitch: place.Pitch})
	}
	return u, nil
}

func (u *uploaded) free() {
	if u != nil {
		u.device.Recycle(u.buffer)
	}
}
