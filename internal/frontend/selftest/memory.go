package selftest

import (
	"cmp"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
)

var asItIs = each(func(_ *trial, frame *interop.Frame) (*interop.Frame, error) { return frame.Retain(), nil })

func hostRoutes() (routes []route) {
	for _, format := range []interop.Format{interop.NV12, interop.NV21, interop.P010, interop.TP10, interop.UYVY, interop.MIPI10} {
		routes = append(routes, route{"host memory " + string(format), format, asItIs})
	}
	return routes
}

// pack lays a frame's planes one after another, from an offset on. Rows have a pitch, and planes so many rows.
func pack(frame *interop.Frame, offset, pitch, rows int) (bytes []byte, laid [4]interop.Plane) {
	bytes = make([]byte, offset)
	for i := range planes.Layout(frame.Format).Planes() {
		region := planes.Region(&frame.Surface, i)
		laid[i] = interop.Plane{Offset: len(bytes), Pitch: pitch}
		bytes = append(bytes, make([]byte, pitch*(rows*region.Rows/height))...)
		for y := range region.Rows {
			copy(bytes[laid[i].Offset+y*pitch:], region.Row(y))
		}
	}
	return bytes, laid
}

func rowBytes(frame *interop.Frame) int { return planes.Region(&frame.Surface, 0).RowBytes }

// wrapper is a public function that takes a handle of the caller's.
type wrapper func(device *interop.Device, handle uintptr, size int) (interop.Memory, error)

func inMemory(like *interop.Frame, memory interop.Memory, laid [4]interop.Plane) *interop.Frame {
	frame := &interop.Frame{Surface: like.Surface}
	for i := range frame.Planes {
		frame.Planes[i] = interop.Plane{Memory: memory, Offset: laid[i].Offset, Pitch: laid[i].Pitch}
	}
	return frame
}

// inTensor copies a frame into a tensor of the device's, and makes a frame of what wrap makes of the tensor's handle.
// skew is added to the offset and the pitch.
func inTensor(skew int, wrap wrapper) func(*trial, *interop.Frame) (*interop.Frame, error) {
	return func(t *trial, frame *interop.Frame) (*interop.Frame, error) {
		bytes, laid := pack(frame, 64+skew, compute.RoundUp(rowBytes(frame), 64)+skew, height+8)
		tensor, err := t.device.NewTensor(interop.U8, len(bytes))
		if err != nil {
			return nil, err
		}
		t.later(tensor.Release)
		mapped, err := tensor.Map(interop.Write)
		if err != nil {
			return nil, err
		}
		copy(mapped, bytes)
		err = tensor.Unmap()
		handle, handleErr := tensor.Handle()
		if err := cmp.Or(err, handleErr); err != nil {
			return nil, err
		}
		memory, err := wrap(t.device, handle, len(bytes))
		return inMemory(frame, memory, laid), err
	}
}

// stillUploading copies a frame on a queue of its own, as a producer would, and leaves the waiting to the frame's fence.
func stillUploading(wrap wrapper, fence func(*interop.Device, uintptr) (interop.Fence, error)) func(*trial, *interop.Frame) (*interop.Frame, error) {
	return func(t *trial, frame *interop.Frame) (*interop.Frame, error) {
		bytes, laid := pack(frame, 0, compute.RoundUp(rowBytes(frame), 64), height)
		driver := (*compute.Device)(t.device).Driver()
		queue, err := driver.NewQueue()
		if err != nil {
			return nil, err
		}
		t.later(queue.Close)
		var buffers [2]*compute.Buffer
		for i, allocate := range []func(int) (*compute.Buffer, error){driver.Alloc, driver.AllocPinned} {
			if buffers[i], err = allocate(len(bytes)); err != nil {
				return nil, err
			}
			t.later(buffers[i].Free)
		}
		copy(buffers[1].Host, bytes)
		err = queue.Upload(buffers[0], buffers[1], len(bytes))
		event, markErr := queue.Mark()
		if err := cmp.Or(err, markErr); err != nil {
			return nil, err
		}
		t.later(event.Free)
		memory, wrapErr := wrap(t.device, buffers[0].Handle, len(bytes))
		brought := inMemory(frame, memory, laid)
		brought.Fence, err = fence(t.device, event.Handle())
		return brought, cmp.Or(wrapErr, err)
	}
}

// handleRoutes try a kind of handle with aligned rows and with odd ones.
func handleRoutes(name string, wrap wrapper, fence func(*interop.Device, uintptr) (interop.Fence, error)) []route {
	return []route{
		{name + " nv12", interop.NV12, each(inTensor(0, wrap))},
		{name + " tp10", interop.TP10, each(inTensor(0, wrap))},
		{name + " p010le, odd pitch", interop.P010, each(inTensor(3, wrap))},
		{name + " tp10, odd pitch", interop.TP10, each(inTensor(1, wrap))},
		{name + " nv12, fenced", interop.NV12, each(stillUploading(wrap, fence))},
	}
}

func cudaRoutes() []route { return handleRoutes("CUDA pointer", cuda.Pointer, cuda.Fence) }
