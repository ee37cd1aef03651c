package share

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Plane says where a plane lies in a dma-buf.
type Plane struct{ FD, Offset, Pitch int }

// DMAPicture is a surface whose planes lie in dma-bufs, and have not been imported yet.
type DMAPicture struct {
	// Surface has no Planes. In takes their place.
	interop.Surface
	In []Plane
	// Modifier is the DRM format modifier. Cached is set if the host caches the memory.
	Modifier uint64
	Cached   bool
	// Fence may be nil.
	Fence interop.Fence
}

// DMABufs makes frames of pictures in dma-bufs. It keeps each dma-buf's mapping and imports for later frames.
type DMABufs struct {
	Cache[identity, *dmaBuf]
	// frameCount gives each frame a serial number.
	frameCount atomic.Uint64
}

// identity tells dma-bufs apart, whichever descriptors name them.
type identity struct{ device, inode, serial uint64 }

// hold returns a descriptor's dma-buf, which stays valid until done is called. serial is the frame's number.
func (d *DMABufs) hold(fd int, cached bool, serial uint64) (b *dmaBuf, done func(), err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, nil, fmt.Errorf("descriptor %d: %w", fd, err)
	}
	key := identity{device: stat.Dev, inode: stat.Ino}
	// Before Linux 5.3 all dma-bufs shared one empty inode. Only the planes of one frame can then share an entry.
	if stat.Size == 0 {
		key.inode = uint64(fd)
		key.serial = serial
	}
	return d.Get(key, func() (*dmaBuf, error) { return openDMABuf(fd, cached) })
}

// memoryFunc returns the memory in which a frame finds one of its planes, given the plane's dma-buf.
type memoryFunc func(b *dmaBuf, plane int) (compute.Memory, error)

// frame makes a frame that holds the picture's dma-bufs until its last release.
func (d *DMABufs) frame(p DMAPicture, memoryOf memoryFunc) (_ *interop.Frame, err error) {
	frame := &interop.Frame{Surface: p.Surface, Fence: p.Fence}
	defer func() {
		if err != nil {
			frame.Release()
		}
	}()
	serial := d.frameCount.Add(1)
	for i := range planes.Layout(p.Format).Planes() {
		// A tiled or compressed picture may list its first plane alone.
		in := p.In[min(i, len(p.In)-1)]
		b, done, err := d.hold(in.FD, p.Cached, serial)
		if err != nil {
			return nil, err
		}
		AddOnRelease(frame, done)
		memory, err := memoryOf(b, i)
		if err != nil {
			return nil, err
		}
		// A device does not wait for a dma-buf's implicit fences by itself.
		if frame.Fence == nil {
			frame.Fence = Readable(b.FD)
		}
		frame.Planes[i] = interop.Plane{Memory: interop.Memory(memory), Offset: in.Offset, Pitch: in.Pitch}
	}
	if err := frame.Validate(); err != nil {
		return nil, err
	}
	return frame, nil
}

// Imported makes a frame of linear dma-bufs, which an OpenCL device reads without a copy.
func (d *DMABufs) Imported(p DMAPicture) (*interop.Frame, error) {
	context := OpenCL(d.Device)
	wantPlanes := planes.Layout(p.Format).Planes()
	switch {
	case p.Modifier != Linear:
		return nil, unreadableError(p.Modifier, d.Device.Name())
	case context == nil:
		return nil, errors.New("only OpenCL imports a dma-buf")
	case len(p.In) != wantPlanes:
		return nil, fmt.Errorf("%s has %d planes, not %d", p.Format, wantPlanes, len(p.In))
	}
	return d.frame(p, func(b *dmaBuf, _ int) (compute.Memory, error) {
		buffer, err := b.asBuffer(context)
		if err != nil {
			return compute.Memory{}, err
		}
		return compute.ObjectMemory((*compute.Device)(d.Device), buffer), nil
	})
}

// ImportName returns the name of the extension that [DMABufs.Imported] uses.
func (d *DMABufs) ImportName() string {
	var name string
	if context := OpenCL(d.Device); context != nil {
		name, _ = context.DMABufImport()
	}
	return cmp.Or(name, "dma-buf import")
}

var qualcommTilings = map[uint64]string{QualcommTiled: cl.Tiled, QualcommCompressed: cl.Compressed}

// Opaque makes a frame of a tiled or compressed dma-buf, which a Qualcomm GPU reads through images.
func (d *DMABufs) Opaque(p DMAPicture) (*interop.Frame, error) {
	context := OpenCL(d.Device)
	tiling, isQualcomm := qualcommTilings[p.Modifier]
	if context == nil || !isQualcomm {
		return nil, unreadableError(p.Modifier, d.Device.Name())
	}
	if _, err := context.QualcommFormat(string(p.Format), tiling); err != nil {
		return nil, fmt.Errorf("%w (%w)", unreadableError(p.Modifier, d.Device.Name()), err)
	}
	isElsewhere := func(in Plane) bool { return in.FD != p.In[0].FD }
	if len(p.In) == 0 || p.In[0].Offset != 0 || slices.ContainsFunc(p.In, isElsewhere) {
		return nil, fmt.Errorf("a %s picture must be the start of one dma-buf", tiling)
	}
	minBytes := packedBytes(&p.Surface)
	return d.frame(p, func(b *dmaBuf, plane int) (compute.Memory, error) {
		// The import does not tell the driver the buffer's size, so the driver cannot check it.
		if b.Size < minBytes {
			err := fmt.Errorf("a %s picture of %dx%d does not fit in %d bytes", tiling, p.Width, p.Height, b.Size)
			return compute.Memory{}, err
		}
		picture, err := b.asPicture(context, pictureKey{p.Format, tiling, p.Width, p.Height})
		if err != nil {
			return compute.Memory{}, err
		}
		return compute.ObjectMemory((*compute.Device)(d.Device), picture.Planes[plane]), nil
	})
}

// packedBytes is the size of a surface's planes without any padding.
func packedBytes(s *interop.Surface) int {
	layout := planes.Layout(s.Format)
	total := 0
	for plane := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(plane, s.Width, s.Height)
		total += rowBytes * rows
	}
	return total
}

// Mapped makes a frame in host memory of the host's mappings of linear dma-bufs.
func (d *DMABufs) Mapped(p DMAPicture) (*interop.Frame, error) {
	access := &hostAccess{producer: p.Fence}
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
	releaseBuffers := frame.OnRelease
	frame.Fence = access
	frame.OnRelease = func() {
		access.end()
		releaseBuffers()
	}
	return frame, nil
}
