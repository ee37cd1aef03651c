package decode

import (
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

// Upload moves a frame from spare cores to a CUDA device now. Left to the stage that reads it, the copy would hold up every
// other file's frames.
func Upload(frame *interop.Frame, device *compute.Device) error {
	layout := pixel.Layouts[string(frame.Format)]
	regions := make([]compute.Region, layout.Planes())
	for i := range regions {
		plane := frame.Planes[i]
		regions[i] = compute.Region{Memory: compute.Memory(plane.Memory), Offset: plane.Offset, Pitch: plane.Pitch}
		regions[i].RowBytes, regions[i].Rows = layout.PlaneSize(i, frame.Width, frame.Height)
	}
	buffer, places, err := device.Upload(regions)
	if err != nil {
		return err
	}
	frame.OnRelease()
	frame.OnRelease = func() { device.Recycle(buffer) }
	for i, place := range places {
		memory := compute.DeviceMemory(device, buffer.Handle+uintptr(place.Offset), place.Pitch*regions[i].Rows, nil)
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Pitch: place.Pitch}
	}
	return nil
}
