package decode

import (
	"fmt"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// surfaceFormats has FFmpeg's names for NVDEC's output, by chroma format and depth.
var surfaceFormats = map[cu.Chroma]map[int]string{
	cu.Chroma420: {8: "nv12", 10: "p010le", 12: "p012le"},
	cu.Chroma422: {8: "nv16", 10: "p210le", 12: "p212le"},
	cu.Chroma444: {8: "yuv444p", 10: "yuv444p10msble", 12: "yuv444p12msble"},
}

// halfPlanes is the size of a picture in halves of its luma plane, by chroma format.
var halfPlanes = [...]int{cu.Chroma420: 3, cu.Chroma422: 4, cu.Chroma444: 6}

func surfaceFormatOf(kind cu.VideoKind) string { return surfaceFormats[kind.Chroma][kind.Depth] }

// cuvidSurface is a picture that has been copied out of NVDEC. Its planes follow each other, with one pitch.
type cuvidSurface struct {
	gpu    *CUVID
	buffer *compute.Buffer
	// planeRows is the number of rows from the start of one plane to the next. rows counts the rows of all the planes.
	pitch, planeRows, rows int
}

// copyOut copies the picture in one of an instance's surfaces into a new buffer, and gives it the tags.
func (c *CUVID) copyOut(i *instance, slot int, tags *Picture) (*Picture, error) {
	const rowAlignment = 64
	rowBytes := compute.RoundUp(i.size.Width, 2) * compute.CeilDiv(i.kind.Depth, 8)
	s := &cuvidSurface{
		gpu: c, pitch: compute.RoundUp(rowBytes, rowAlignment), planeRows: compute.RoundUp(i.size.Height, 2),
	}
	s.rows = s.planeRows * halfPlanes[i.kind.Chroma] / 2
	picture := *tags
	if picture.Crop.Max.X > i.size.Width || picture.Crop.Max.Y > i.size.Height {
		defect := fmt.Sprintf("it makes %dx%d of pictures of %v", i.size.Width, i.size.Height, picture.Crop.Max)
		return &Picture{defect: defect}, nil
	}
	picture.Width, picture.Height = min(picture.Width, i.size.Width), min(picture.Height, i.size.Height)
	picture.Format = astiav.FindPixelFormatByName(surfaceFormatOf(i.kind))
	picture.OnDevice = true

	var err error
	if s.buffer, err = c.device.Alloc(s.pitch * s.rows); err != nil {
		return nil, err
	}
	if picture.Damaged, err = i.CopyOut(slot, s.buffer.Handle, s.pitch, rowBytes, s.rows); err != nil {
		s.release()
		return nil, err
	}
	picture.surface = s
	return &picture, nil
}

func (s *cuvidSurface) attach(frame *interop.Frame, _ *Repacker) (Import, error) {
	frame.OnRelease = s.release
	layout := pixel.Layouts[string(frame.Format)]
	if layout == nil {
		return Import{}, fmt.Errorf("NVDEC gave the unknown format %s", frame.Format)
	}
	memory := compute.DeviceMemory(s.gpu.device, s.buffer.Handle, s.pitch*s.rows, nil)
	if s.gpu.target.Reach(s.gpu.device) == compute.Download {
		host := make([]byte, s.pitch*s.rows)
		if err := s.gpu.driver.Read(host, s.buffer.Handle); err != nil {
			return Import{}, fmt.Errorf("copying it from the GPU: %w", err)
		}
		s.release()
		s.gpu.target.CountDownload(len(host))
		memory = compute.HostMemory(host)
		frame.OnRelease = func() {}
	}
	for i := range layout.Planes() {
		offset := i * s.planeRows * s.pitch
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Offset: offset, Pitch: s.pitch}
	}
	return Import{}, nil
}

// reserve does nothing, because the device's pool would not keep many idle buffers.
func (s *cuvidSurface) reserve(int) {}

func (s *cuvidSurface) release() { s.gpu.device.Recycle(s.buffer) }
