package selftest

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// dmaBuf is a real dma-buf, or plain shared memory if the machine has no dma-buf heap.
type dmaBuf struct {
	cl.DMABuf
	// noHeap says why the buffer is not a real dma-buf.
	noHeap error
}

// importError makes a driver's refusal of plain shared memory an unavailable route, and not a failure.
func (b dmaBuf) importError(err error) error {
	if err != nil && b.noHeap != nil {
		return unavailable{fmt.Errorf("no dma-buf can be made: %w", b.noHeap)}
	}
	return err
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return errno
	}
	return nil
}

func fromHeap(size int) (int, error) {
	const allocate = 0xC0184800 // DMA_HEAP_IOCTL_ALLOC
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

// newDMABuf returns a buffer that holds the bytes, followed by the padding that some drivers require.
func (t *routeTest) newDMABuf(bytes []byte) (b dmaBuf, err error) {
	const (
		padding            = 64 << 10
		sync               = 0x40086200 // DMA_BUF_IOCTL_SYNC
		syncWrite, syncEnd = 2, 4
	)
	b.Size = compute.RoundUp(len(bytes), padding) + padding
	b.Cached = true
	b.FD, b.noHeap = fromHeap(b.Size)
	if b.noHeap != nil {
		if b.FD, err = sharedMemory(b.Size); err != nil {
			return b, err
		}
	}
	t.onCleanup(func() { _ = unix.Close(b.FD) })
	mapping, err := unix.Mmap(b.FD, 0, b.Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return b, err
	}
	t.onCleanup(func() { _ = unix.Munmap(mapping) })
	_ = ioctl(b.FD, sync, new(uint64(syncWrite))) // plain shared memory refuses this call, and does not need it
	copy(mapping, bytes)
	_ = ioctl(b.FD, sync, new(uint64(syncWrite|syncEnd)))
	b.Mapping = mapping
	return b, nil
}

func sharedMemory(size int) (int, error) {
	fd, err := unix.MemfdCreate("selftest", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return fd, nil
}
