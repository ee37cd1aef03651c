package interop

import "github.com/vidinfer/vidinfer/internal/compute"

// Clone returns a copy of the frame in host memory, which the caller alone owns and may write to. Use it to draw on a
// frame, or to read the samples of a frame that lies on a GPU. The copy has the same format, size, stamp, crop,
// orientation, colour and region of interest. Finish writing to the copy before passing it on.
//
// Each plane of the copy has memory of its own, with an Offset of 0. Its Pitch may be longer than a row. An alpha plane
// is not copied, because no stage reads one.
//
// Clone waits for the frame's Fence and for the decoder. It reads host memory, CUDA memory, and OpenCL buffers and
// images. A decoded frame can still be cloned after its device is closed. The caller must still release the original.
func (f *Frame) Clone() (*Frame, error) {
	const rowAlignment = 64
	if err := f.Validate(); err != nil {
		return nil, err
	}
	clone := f.samePicture()
	clone.Planes = [4]Plane{}
	layout := f.Format.layout()
	for i, plane := range f.Planes[:layout.Planes()] {
		region := compute.PlaneRegion(layout, i, f.Width, f.Height)
		region.Memory, region.Offset, region.Pitch = compute.Memory(plane.Memory), plane.Offset, plane.Pitch

		pitch := compute.RoundUp(region.RowBytes, rowAlignment)
		bytes := make([]byte, pitch*region.Rows)
		if err := region.CopyToHost(bytes, pitch, f.Fence); err != nil {
			return nil, err
		}
		clone.Planes[i] = Plane{Memory: HostMemory(bytes), Pitch: pitch}
	}
	return clone, nil
}
