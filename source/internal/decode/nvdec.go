package decode

import (
	"fmt"
	"image"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// nvdec is the [Backend] for an NVIDIA GPU. The kernels run on target, which may be another device.
type nvdec struct {
	device, target *compute.Device
	stream         *cu.Stream
}

// NewNVDEC returns a backend that decodes on device, for kernels that run on target.
func NewNVDEC(device, target *compute.Device) (Backend, error) {
	if err := device.Hold(); err != nil {
		return nil, err
	}
	stream, err := device.Driver().(*cu.Context).NewStream()
	if err != nil {
		device.Drop()
		return nil, err
	}
	return &nvdec{device, target, stream}, nil
}

func (n *nvdec) Attach(codec *astiav.CodecContext) error {
	return ffmpeg.UseCUDA(codec, n.device.Traits().Context, n.stream.Handle())
}

func (n *nvdec) Check(frame *astiav.Frame, codec *astiav.CodecContext) string {
	restoreOddSize(frame, codec)
	if frame.Height()%2 != 0 { // with an odd height, FFmpeg looks for the chroma plane one row too early
		return fmt.Sprintf("the height, %d, is odd", frame.Height())
	}
	return ""
}

// restoreOddSize restores an odd width or height, which FFmpeg rounds up to even when it copies a frame out of NVDEC.
func restoreOddSize(frame *astiav.Frame, codec *astiav.CodecContext) {
	if ffmpeg.Facts(frame).Crop != image.Rect(0, 0, frame.Width(), frame.Height()) {
		return
	}
	if frame.Width() == codec.Width()+1 {
		frame.SetWidth(codec.Width())
	}
	if frame.Height() == codec.Height()+1 {
		frame.SetHeight(codec.Height())
	}
}

func (n *nvdec) AttachPlanes(frame *interop.Frame, decoded *astiav.Frame) (Import, error) {
	if n.target.Reach(n.device) == compute.Download {
		return Import{}, n.download(frame, decoded)
	}
	return Import{}, n.share(frame, decoded)
}

// share gives a frame the decoded planes without a copy. Their readers wait for an event, because FFmpeg's copy out of
// the decoder may still be running.
func (n *nvdec) share(frame *interop.Frame, decoded *astiav.Frame) error {
	layout, device := pixel.Layouts[string(frame.Format)], n.device
	if layout == nil {
		return fmt.Errorf("NVDEC gave the unknown format %s", frame.Format)
	}
	if err := device.Hold(); err != nil {
		return err
	}
	ready, err := n.stream.Mark()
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
		memory := compute.DeviceMemory(device, address, pitch*rows, ready)
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Pitch: pitch}
	}
	return nil
}

func (n *nvdec) download(frame *interop.Frame, decoded *astiav.Frame) error {
	host := astiav.AllocFrame()
	defer decoded.Free()
	frame.OnRelease = host.Free
	if err := decoded.TransferHardwareData(host); err != nil {
		return fmt.Errorf("copying it from the GPU: %w", err)
	}
	attachHostPlanes(frame, host)
	if size, err := host.ImageBufferSize(1); err == nil {
		n.target.CountDownload(size)
	}
	return nil
}

func (n *nvdec) Close() {
	n.stream.Close()
	n.device.Drop()
}
