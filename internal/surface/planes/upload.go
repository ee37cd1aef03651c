package planes

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Upload moves host frames to a CUDA device in one transfer, and releases their host memory. It changes the frames in
// place, so they must not have been shared yet. It skips frames that lie on a device or have a fence. A frame may be
// given more than once.
func Upload(device *compute.Device, frames ...*interop.Frame) error {
	var (
		onHost  []*interop.Frame
		regions []compute.Region
	)
	for _, frame := range frames {
		if frame.Planes[0].Memory.Device() != nil || frame.Fence != nil || slices.Contains(onHost, frame) {
			continue
		}
		onHost = append(onHost, frame)
		for i := range Layout(frame.Format).Planes() {
			regions = append(regions, Region(&frame.Surface, i))
		}
	}
	if onHost == nil {
		return nil
	}
	buffer, places, err := device.Upload(regions)
	if err != nil {
		return err
	}
	// The frames share the buffer, and the last of them to be released recycles it.
	var users refcount.Count
	release := func() {
		if users.Release() {
			device.Recycle(buffer)
		}
	}
	defer release()
	for _, frame := range onHost {
		for i := range Layout(frame.Format).Planes() {
			memory := compute.DeviceMemory(device, uintptr(places[0].Offset), places[0].Pitch*regions[0].Rows, nil)
			frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Pitch: places[0].Pitch}
			places, regions = places[1:], regions[1:]
		}
		users.Retain()
		if frame.OnRelease != nil {
			frame.OnRelease()
		}
		frame.OnRelease = release
	}
	return nil
}
