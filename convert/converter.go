package convert

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	// MaxBatch is the most frames that one call converts.
	MaxBatch = 65535
	// maxTables bounds the cache against a stream of ever different crops.
	maxTables = 512
)

// MaxTensorBytes bounds one tensor.
const MaxTensorBytes = 16 << 30

// Converter makes tensors on one device. It is safe for concurrent use, and needs no closing.
type Converter struct {
	device *compute.Device

	mu     sync.Mutex
	tables map[axis]*table
}

// New compiles the kernels for a device, or loads them from the disk cache. Those for images and for packed formats
// wait for their first use.
func New(device *interop.Device) (*Converter, error) {
	c := &Converter{device: (*compute.Device)(device), tables: map[axis]*table{}}
	if device.Kind() != interop.Go {
		if _, err := c.device.Build(programs[compute.Plain]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Convert returns a tensor with a row for each frame, or clip. The frames may differ in size, format, colour and
// orientation, and may lie on the host or on the device.
//
// It returns once the work is queued, and the tensor's methods wait for it. The frames stay the caller's; they are
// also retained while the device may read them, at most until the tensor has been waited for, mapped or released.
func (c *Converter) Convert(spec Spec, frames ...*interop.Frame) (*interop.Tensor, error) {
	if len(frames) == 0 || len(frames) > MaxBatch {
		return nil, fmt.Errorf("a batch of %d frames: want 1 to %d", len(frames), MaxBatch)
	}
	if len(frames)%max(spec.ClipLength, 1) != 0 {
		return nil, fmt.Errorf("%d frames are not whole clips of %d", len(frames), spec.ClipLength)
	}
	for i, frame := range frames {
		if frame == nil {
			return nil, errors.New("a frame is nil")
		}
		if err := cmp.Or(frame.Validate(), CheckColor(frame.Color)); err != nil {
			return nil, fmt.Errorf("frame %d of the batch: %w", i, err)
		}
	}
	spec = spec.Resolve(frames[0])
	if err := spec.validateResolved(); err != nil {
		return nil, err
	}
	if bytes := len(frames) * spec.Channels.count() * spec.Width * spec.Height * spec.DType.ByteSize(); bytes > MaxTensorBytes {
		return nil, fmt.Errorf("%d frames of %dx%d take %d GiB, and a tensor may have %d: use a smaller batch or size",
			len(frames), spec.Width, spec.Height, bytes>>30, MaxTensorBytes>>30)
	}
	tasks := make([]task, len(frames))
	for row, frame := range frames {
		tasks[row] = c.plan(spec, frame, row)
	}
	tensor, err := (*interop.Device)(c.device).NewTensor(spec.DType, spec.Shape(len(frames)/max(spec.ClipLength, 1))...)
	if err != nil {
		return nil, err
	}

	array, work := (*compute.Array)(tensor), c.device.Begin()
	for _, frame := range frames {
		planes.Use(work, frame)
	}
	if c.device.Traits().Kind == compute.Go {
		work.Do(func(compute.Queue) error { return convertInGo(tasks, array.Buffer().Host) })
	} else {
		c.launch(work, c.prepare(work, tasks), array.Buffer())
	}
	if err := work.Submit(); err != nil {
		tensor.Release()
		return nil, err
	}
	array.SetReady(work)
	return tensor, nil
}

func (c *Converter) table(a axis) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables[a] == nil {
		if len(c.tables) >= maxTables {
			clear(c.tables)
		}
		c.tables[a] = a.table()
	}
	return c.tables[a]
}
