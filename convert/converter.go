package convert

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	// MaxBatch is the largest number of frames that [Converter.Convert] takes in a call.
	MaxBatch = 65535
	// MaxTensorBytes is the size of the largest tensor that [Converter.Convert] makes.
	MaxTensorBytes = 16 << 30
)

// Converter makes tensors on one device. It is safe for concurrent use, and needs no closing.
type Converter struct {
	device *compute.Device
	tables *tableCache
}

// New returns a converter for a device. It compiles the usual kernel, or loads it from the disk cache. The kernels
// for OpenCL images and for bit-packed formats are compiled on their first use.
func New(device *interop.Device) (*Converter, error) {
	c := &Converter{device: (*compute.Device)(device), tables: &tableCache{}}
	if device.Kind() != interop.Go {
		if _, err := c.device.Build(programs[compute.Plain]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Convert returns a tensor with a row for each frame, or for each clip if the spec has a ClipLength. The frames may
// differ in size, format, colour and orientation, and may lie on the host or on the device.
//
// Convert returns once the work is queued, and the tensor's methods wait for that work. The caller still owns the
// frames, and may release them at once. Convert retains them while the device may read them, at most until the tensor
// has been waited for, mapped or released.
func (c *Converter) Convert(spec Spec, frames ...*interop.Frame) (*interop.Tensor, error) {
	clipLength := max(spec.ClipLength, 1)
	if err := checkBatch(frames, clipLength); err != nil {
		return nil, err
	}
	spec = spec.Resolve(frames[0])
	if err := spec.validateResolved(); err != nil {
		return nil, err
	}
	if err := spec.checkPlacements(frames); err != nil {
		return nil, err
	}
	if bytes := len(frames) * spec.pictureBytes(); bytes > MaxTensorBytes {
		return nil, fmt.Errorf("%d frames of %dx%d take %d GiB, and a tensor may have %d: use a smaller batch or size",
			len(frames), spec.Width, spec.Height, bytes>>30, MaxTensorBytes>>30)
	}
	tensor, err := (*interop.Device)(c.device).NewTensor(spec.DType, spec.Shape(len(frames)/clipLength)...)
	if err != nil {
		return nil, err
	}

	array := (*compute.Array)(tensor)
	work := c.device.Begin()
	c.enqueue(work, spec, frames, array.Buffer())
	if err := work.Submit(); err != nil {
		tensor.Release()
		return nil, err
	}
	array.SetReady(work)
	return tensor, nil
}

func checkBatch(frames []*interop.Frame, clipLength int) error {
	if len(frames) == 0 || len(frames) > MaxBatch {
		return fmt.Errorf("a batch of %d frames: want 1 to %d", len(frames), MaxBatch)
	}
	if len(frames)%clipLength != 0 {
		return fmt.Errorf("%d frames are not whole clips of %d", len(frames), clipLength)
	}
	for i, frame := range frames {
		if err := checkFrame(frame); err != nil {
			return fmt.Errorf("frame %d of the batch: %w", i, err)
		}
	}
	return nil
}

func checkFrame(frame *interop.Frame) error {
	if frame == nil {
		return errors.New("the frame is nil")
	}
	return cmp.Or(frame.Validate(), CheckColor(frame.Color))
}

// enqueue adds the commands that convert the frames into out. The spec must be resolved, and the frames checked.
func (c *Converter) enqueue(work *compute.Work, spec Spec, frames []*interop.Frame, out *compute.Buffer) {
	tasks := make([]task, len(frames))
	for row, frame := range frames {
		tasks[row] = c.plan(spec, frame, row)
	}
	for _, frame := range frames {
		planes.Use(work, frame)
	}
	if c.device.Traits().Kind == compute.Go {
		work.Do(func(compute.Queue) error { return convertInGo(tasks, out.Host) })
		return
	}
	c.launch(work, c.prepare(work, tasks), out)
}
