package selftest

import (
	"cmp"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// dmaBuf is a real one, or plain shared memory where the machine has no heap to take one from.
type dmaBuf struct {
	cl.DMABuf
	noHeap error
}

// blame excuses a driver's refusal of what is not a real dma-buf.
func (b dmaBuf) blame(err error) error {
	if err != nil && b.noHeap != nil {
		return unavailable{fmt.Errorf("no dma-buf can be made: %w", b.noHeap)}
	}
	return err
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

func fromHeap(size int) (int, error) {
	const allocate = 0xC0184800
	heap, err := os.Open("/dev/dma_heap/system")
	if err != nil {
		return 0, err
	}
	defer func() { _ = heap.Close() }()
	request := struct {
		size      uint64
		fd, flags uint32
		_         uint64
	}{size: uint64(size), flags: unix.O_RDWR | unix.O_CLOEXEC}
	err = ioctl(int(heap.Fd()), allocate, &request)
	return int(request.fd), err
}

// newDMABuf holds some bytes, and after them the room that some drivers want.
func (t *trial) newDMABuf(bytes []byte) (b dmaBuf, err error) {
	const room, sync, syncWrite, syncEnd = 64 << 10, 0x40086200, 2, 4
	b.Size, b.Cached = compute.RoundUp(len(bytes), room)+room, true
	if b.FD, b.noHeap = fromHeap(b.Size); b.noHeap != nil {
		if b.FD, err = unix.MemfdCreate("selftest", unix.MFD_CLOEXEC); err != nil {
			return b, err
		}
		err = unix.Ftruncate(b.FD, int64(b.Size))
	}
	t.later(func() { _ = unix.Close(b.FD) })
	mapping, mapErr := unix.Mmap(b.FD, 0, b.Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err := cmp.Or(err, mapErr); err != nil {
		return b, err
	}
	t.later(func() { _ = unix.Munmap(mapping) })
	_ = ioctl(b.FD, sync, new(uint64(syncWrite))) // shared memory has no such call
	copy(mapping, bytes)
	_ = ioctl(b.FD, sync, new(uint64(syncWrite|syncEnd)))
	b.Mapping = mapping
	return b, nil
}
