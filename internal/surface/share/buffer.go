package share

import (
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// dmaBuf is one dma-buf, with the host's mapping of it and the OpenCL objects that were imported from it.
type dmaBuf struct {
	cl.DMABuf
	// mapErr says why the host has no mapping. A device may still be able to import the buffer.
	mapErr error

	mu       sync.Mutex
	buffer   *compute.Object
	pictures map[pictureKey]*cl.Picture
}

// pictureKey describes a tiled or compressed picture in a dma-buf.
type pictureKey struct {
	format        interop.Format
	tiling        string
	width, height int
}

func openDMABuf(fd int, cached bool) (*dmaBuf, error) {
	size, err := unix.Seek(fd, 0, io.SeekEnd)
	if err != nil || size == 0 {
		return nil, fmt.Errorf("descriptor %d is not a dma-buf", fd)
	}
	b := &dmaBuf{DMABuf: cl.DMABuf{Size: int(size), Cached: cached}, pictures: map[pictureKey]*cl.Picture{}}
	// The descriptor is duplicated because the caller may close its own, and some imports do not keep one open.
	if b.FD, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, err
	}
	b.Mapping, b.mapErr = unix.Mmap(b.FD, 0, b.Size, unix.PROT_READ, unix.MAP_SHARED)
	return b, nil
}

// asBuffer returns the dma-buf as an OpenCL buffer, and imports it on the first call.
func (b *dmaBuf) asBuffer(context *cl.Context) (*compute.Object, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.buffer == nil {
		buffer, err := context.ImportDMABuf(b.DMABuf)
		if err != nil {
			return nil, err
		}
		b.buffer = buffer
	}
	return b.buffer, nil
}

// asPicture returns the dma-buf as Qualcomm's images, and imports it on the first call with each key.
func (b *dmaBuf) asPicture(context *cl.Context, key pictureKey) (*cl.Picture, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pictures[key] == nil {
		picture, err := context.ImportQualcommPicture(b.DMABuf, string(key.format), key.tiling, key.width, key.height)
		if err != nil {
			return nil, err
		}
		b.pictures[key] = picture
	}
	return b.pictures[key], nil
}

func (b *dmaBuf) Free() {
	if b.buffer != nil {
		b.buffer.Free()
	}
	for _, picture := range b.pictures {
		picture.Free()
	}
	// The buffer was only read, so a failure here loses nothing.
	if b.Mapping != nil {
		_ = unix.Munmap(b.Mapping)
	}
	_ = unix.Close(b.FD)
}
