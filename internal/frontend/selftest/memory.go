package selftest

import (
	"cmp"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
)

func inHostMemory(_ *routeTest, frame *interop.Frame) (*interop.Frame, error) {
	return frame.Retain(), nil
}

func hostRoutes() (routes []route) {
	formats := []interop.Format{interop.NV12, interop.NV21, interop.P010, interop.TP10, interop.UYVY, interop.MIPI10}
	for _, format := range formats {
		routes = append(routes, route{"host memory " + string(format), format, each(inHostMemory)})
	}
	return routes
}

// pack copies a frame's planes into one buffer, one after another, starting at the offset. Every row has the given
// pitch. A full-height plane is padded to the given rows, and a subsampled plane in proportion.
func pack(frame *interop.Frame, offset, pitch, rows int) (bytes []byte, layout [4]interop.Plane) {
	bytes = make([]byte, offset)
	for i := range planes.Layout(frame.Format).Planes() {
		region := planes.Region(&frame.Surface, i)
		layout[i] = interop.Plane{Offset: len(bytes), Pitch: pitch}
		bytes = append(bytes, make([]byte, pitch*(rows*region.Rows/height))...)
		for y := range region.Rows {
			copy(bytes[layout[i].Offset+y*pitch:], region.Row(y))
		}
	}
	return bytes, layout
}

func rowBytes(frame *interop.Frame) int { return planes.Region(&frame.Surface, 0).RowBytes }

type (
	// memoryWrapper is a public function that imports the caller's memory by its handle, such as [cuda.Pointer].
	memoryWrapper func(device *interop.Device, handle uintptr, size int) (interop.Memory, error)
	// fenceWrapper is a public function that imports the caller's event by its handle, such as [cuda.Fence].
	fenceWrapper func(device *interop.Device, handle uintptr) (interop.Fence, error)
)

// inMemory returns a frame like the given frame, whose planes all lie in one piece of memory.
func inMemory(like *interop.Frame, memory interop.Memory, layout [4]interop.Plane) *interop.Frame {
	frame := &interop.Frame{Surface: like.Surface}
	for i := range frame.Planes {
		frame.Planes[i] = interop.Plane{Memory: memory, Offset: layout[i].Offset, Pitch: layout[i].Pitch}
	}
	return frame
}

// inTensor copies a frame into a tensor on the device, and imports the tensor's handle with wrap. skew is added to the
// offset and the pitch, to make them unaligned.
func inTensor(skew int, wrap memoryWrapper) frameImporter {
	return func(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
		bytes, layout := pack(frame, 64+skew, compute.RoundUp(rowBytes(frame), 64)+skew, height+8)
		tensor, err := t.device.NewTensor(interop.U8, len(bytes))
		if err != nil {
			return nil, err
		}
		t.onCleanup(tensor.Release)
		mapped, err := tensor.Map(interop.Write)
		if err != nil {
			return nil, err
		}
		copy(mapped, bytes)
		if err := tensor.Unmap(); err != nil {
			return nil, err
		}
		handle, err := tensor.Handle()
		if err != nil {
			return nil, err
		}
		memory, err := wrap(t.device, handle, len(bytes))
		return inMemory(frame, memory, layout), err
	}
}

// stillUploading starts to upload a frame on a separate queue, as a producer would, and does not wait for the upload.
// Only the frame's fence keeps the kernels from reading too early.
func stillUploading(wrap memoryWrapper, fence fenceWrapper) frameImporter {
	return func(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
		bytes, layout := pack(frame, 0, compute.RoundUp(rowBytes(frame), 64), height)
		driver := (*compute.Device)(t.device).Driver()
		queue, err := driver.NewQueue()
		if err != nil {
			return nil, err
		}
		t.onCleanup(queue.Close)
		onDevice, err := driver.Alloc(len(bytes))
		if err != nil {
			return nil, err
		}
		t.onCleanup(onDevice.Free)
		pinned, err := driver.AllocPinned(len(bytes))
		if err != nil {
			return nil, err
		}
		t.onCleanup(pinned.Free)
		copy(pinned.Host, bytes)
		err = queue.Upload(onDevice, pinned, len(bytes))
		event, markErr := queue.Mark()
		if err := cmp.Or(err, markErr); err != nil {
			return nil, err
		}
		t.onCleanup(event.Free)
		memory, wrapErr := wrap(t.device, onDevice.Handle, len(bytes))
		imported := inMemory(frame, memory, layout)
		imported.Fence, err = fence(t.device, event.Handle())
		return imported, cmp.Or(wrapErr, err)
	}
}

// handleRoutes returns the routes for one kind of handle: with aligned rows, with unaligned rows, and with a fence.
func handleRoutes(name string, wrap memoryWrapper, fence fenceWrapper) []route {
	return []route{
		{name + " nv12", interop.NV12, each(inTensor(0, wrap))},
		{name + " tp10", interop.TP10, each(inTensor(0, wrap))},
		{name + " p010le, odd pitch", interop.P010, each(inTensor(3, wrap))},
		{name + " tp10, odd pitch", interop.TP10, each(inTensor(1, wrap))},
		{name + " nv12, fenced", interop.NV12, each(stillUploading(wrap, fence))},
	}
}

func cudaRoutes() []route { return handleRoutes("CUDA pointer", cuda.Pointer, cuda.Fence) }
