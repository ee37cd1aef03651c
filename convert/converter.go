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
	if err := spec.checkTensor(len(frames)); err != nil {
		return nil, err
	}
	if err := spec.checkPlacements(frames); err != nil {
		return nil, err
	}
	tensor, err := (*interop.Device)(c.device).NewTensor(spec.DType, spec.Shape(len(frames)/clipLength)...)
	if err != nil {
		return nil, err
	}

	array := (*compute.Array)(tensor)
	work := c.device.Begin()
	c.enqueue(work, spec, frames, 0, array.Buffer())
	if err := work.Submit(); err != nil {
		tensor.Release()
		return nil, err
	}
	array.SetReady(work)
	return tensor, nil
}

// checkTensor returns an error unless the resolved spec can make a tensor of that many frames.
func (s Spec) checkTensor(frames int) error {
	if err := s.validateResolved(); err != nil {
		return err
	}
	if s.NeedsClips() && s.ClipLength == 0 {
		return errors.New("patches and the layout ncthw are for clips, and the spec has no clip length")
	}
	if bytes := frames * s.pictureBytes(); bytes > MaxTensorBytes {
		return fmt.Errorf("%d frames of %dx%d take %d GiB, and a tensor may have %d: use fewer frames or a smaller size",
			frames, s.Width, s.Height, bytes>>30, MaxTensorBytes>>30)
	}
	return nil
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

// enqueue adds the commands that convert the frames into out. first is the first frame's place among all the frames of
// the tensor. The spec must be resolved, and the frames checked.
func (c *Converter) enqueue(work *compute.Work, spec Spec, frames []*interop.Frame, first int, out *compute.Buffer) {
	length, padded := max(spec.ClipLength, 1), spec.paddedClipLength()
	tasks := make([]task, 0, len(frames))
	for i, frame := range frames {
		clip, inClip := (first+i)/length, (first+i)%length
		tasks = append(tasks, c.plan(spec, frame, clip*padded+inClip))
		for repeat := length; inClip == length-1 && repeat < padded; repeat++ {
			tasks = append(tasks, c.plan(spec, frame, clip*padded+repeat))
		}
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
