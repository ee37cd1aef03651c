package share

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Plane is where one lies in a dma-buf.
type Plane struct{ FD, Offset, Pitch int }

// DMAPicture is a surface whose planes are still in dma-bufs.
type DMAPicture struct {
	interop.Surface
	In       []Plane
	Modifier uint64
	Cached   bool
	Fence    interop.Fence
}

// DMABufs makes frames of them, and keeps each one's mapping and import.
type DMABufs struct {
	Cache[identity, *dmaBuf]
	unnamed atomic.Uint64
}

type identity struct{ device, inode, serial uint64 }

type dmaBuf struct {
	cl.DMABuf
	mapErr error

	mu       sync.Mutex
	buffer   *compute.Object
	pictures map[string]*cl.Picture
}

// OpenCL returns a device's context, or nil if it has none.
func OpenCL(device *interop.Device) *cl.Context {
	context, _ := (*compute.Device)(device).Driver().(*cl.Context)
	return context
}

func openDMABuf(fd int, cached bool) (*dmaBuf, error) {
	size, err := unix.Seek(fd, 0, io.SeekEnd)
	if err != nil || size == 0 {
		return nil, fmt.Errorf("descriptor %d is not a dma-buf", fd)
	}
	b := &dmaBuf{DMABuf: cl.DMABuf{Size: int(size), Cached: cached}, pictures: map[string]*cl.Picture{}}
	// Some imports do not own their descriptor, and the caller may close its own.
	if b.FD, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	b.Mapping, b.mapErr = unix.Mmap(b.FD, 0, b.Size, unix.PROT_READ, unix.MAP_SHARED)
	return b, nil
}

func (b *dmaBuf) Free() {
	if b.buffer != nil {
		b.buffer.Free()
	}
	for _, picture := range b.pictures {
		picture.Free()
	}
	if b.Mapping != nil {
		_ = unix.Munmap(b.Mapping) // it was only read
	}
	_ = unix.Close(b.FD)
}

// frame gives each of the picture's planes the memory that memoryOf finds in its dma-buf.
func (d *DMABufs) frame(p DMAPicture, memoryOf func(b *dmaBuf, plane int) (compute.Memory, error)) (*interop.Frame, error) {
	var held []func()
	frame := &interop.Frame{Surface: p.Surface, Fence: p.Fence, OnRelease: func() {
		for _, done := range held {
			done()
		}
	}}
	serial := d.unnamed.Add(1)
	hold := func(fd int) (*dmaBuf, error) {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return nil, fmt.Errorf("descriptor %d: %w", fd, err)
		}
		key := identity{device: stat.Dev, inode: stat.Ino}
		if stat.Size == 0 { // before Linux 5.3 they all shared one empty inode
			key.inode, key.serial = uint64(fd), serial
		}
		b, done, err := d.Get(key, func() (*dmaBuf, error) { return openDMABuf(fd, p.Cached) })
		if err == nil {
			held = append(held, done)
		}
		return b, err
	}
	for i := range planes.Layout(p.Format).Planes() {
		in := p.In[min(i, len(p.In)-1)]
		b, err := hold(in.FD)
		var memory compute.Memory
		if err == nil {
			memory, err = memoryOf(b, i)
		}
		if err != nil {
			frame.Release()
			return nil, err
		}
		if frame.Fence == nil { // an import is not ordered after the buffer's own fences
			frame.Fence = Readable(b.FD)
		}
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Offset: in.Offset, Pitch: in.Pitch}
	}
	if err := frame.Validate(); err != nil {
		frame.Release()
		return nil, err
	}
	return frame, nil
}

// Imported makes a frame of linear buffers that the device reads where they lie.
func (d *DMABufs) Imported(p DMAPicture) (*interop.Frame, error) {
	context := OpenCL(d.Device)
	switch want := planes.Layout(p.Format).Planes(); {
	case p.Modifier != Linear:
		return nil, Unreadable(p.Modifier, d.Device.Name())
	case context == nil:
		return nil, errors.New("only OpenCL imports a dma-buf")
	case len(p.In) != want:
		return nil, fmt.Errorf("%s has %d planes, not %d", p.Format, want, len(p.In))
	}
	return d.frame(p, func(b *dmaBuf, _ int) (_ compute.Memory, err error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.buffer == nil {
			if b.buffer, err = context.ImportDMABuf(b.DMABuf); err != nil {
				return compute.Memory{}, err
			}
		}
		return compute.ObjectMemory((*compute.Device)(d.Device), b.buffer), nil
	})
}

// Opaque makes a frame of a tiled or compressed buffer, on a device that reads it through images.
func (d *DMABufs) Opaque(p DMAPicture) (*interop.Frame, error) {
	context, layout := OpenCL(d.Device), map[uint64]string{QualcommTiled: cl.Tiled, QualcommCompressed: cl.Compressed}[p.Modifier]
	if context == nil || layout == "" {
		return nil, Unreadable(p.Modifier, d.Device.Name())
	}
	if _, err := context.QualcommFormat(string(p.Format), layout); err != nil {
		return nil, fmt.Errorf("%w (%w)", Unreadable(p.Modifier, d.Device.Name()), err)
	}
	if len(p.In) == 0 || p.In[0].Offset != 0 || slices.ContainsFunc(p.In, func(in Plane) bool { return in.FD != p.In[0].FD }) {
		return nil, fmt.Errorf("a %s picture must be the start of one dma-buf", layout)
	}
	var least int
	for plane := range planes.Layout(p.Format).Planes() {
		rowBytes, rows := planes.Layout(p.Format).PlaneSize(plane, p.Width, p.Height)
		least += rowBytes * rows
	}
	return d.frame(p, func(b *dmaBuf, plane int) (_ compute.Memory, err error) {
		if b.Size < least { // the import tells the driver no size
			return compute.Memory{}, fmt.Errorf("a %s picture of %dx%d does not fit in %d bytes", layout, p.Width, p.Height, b.Size)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		key := fmt.Sprint(p.Format, layout, p.Width, p.Height)
		if b.pictures[key] == nil {
			if b.pictures[key], err = context.ImportQualcommPicture(b.DMABuf, string(p.Format), layout, p.Width, p.Height); err != nil {
				return compute.Memory{}, err
			}
		}
		return compute.ObjectMemory((*compute.Device)(d.Device), b.pictures[key].Planes[plane]), nil
	})
}

// Mapped makes a frame of the host's view of linear buffers.
func (d *DMABufs) Mapped(p DMAPicture) (*interop.Frame, error) {
	access := &hostAccess{after: p.Fence}
	frame, err := d.frame(p, func(b *dmaBuf, _ int) (compute.Memory, error) {
		if b.mapErr != nil {
			return compute.Memory{}, fmt.Errorf("mapping the dma-buf: %w", b.mapErr)
		}
		if !slices.Contains(access.fds, b.FD) {
			access.fds = append(access.fds, b.FD)
		}
		return compute.HostMemory(b.Mapping), nil
	})
	if err != nil {
		return nil, err
	}
	release := frame.OnRelease
	frame.Fence, frame.OnRelease = access, func() {
		access.end()
		release()
	}
	return frame, nil
}

// ImportName names the way of Imported.
func (d *DMABufs) ImportName() (name string) {
	if context := OpenCL(d.Device); context != nil {
		name, _ = context.DMABufImport()
	}
	return cmp.Or(name, "dma-buf import")
}
