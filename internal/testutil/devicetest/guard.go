package devicetest

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/cpu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

const guardByte = 0xA5

// guarded returns memory that ends as near to an unreadable page as its alignment lets it, and has another such page before it.
// The bytes between are guard bytes, which free checks. The memory starts full of them too, so nothing can count on zeros.
func guarded(tb testing.TB, size, alignment int) (memory []byte, free func()) {
	page := os.Getpagesize()
	inner := compute.RoundUp(size+alignment, page)
	mapped, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(tb, err)
	readable := mapped[page : page+inner]
	require.NoError(tb, unix.Mprotect(readable, unix.PROT_READ|unix.PROT_WRITE))
	copy(readable, bytes.Repeat([]byte{guardByte}, inner))
	start := inner - compute.RoundUp(size, alignment)
	return readable[start : start+size : start+size], func() {
		intact := bytes.Count(readable[:start], []byte{guardByte}) + bytes.Count(readable[start+size:], []byte{guardByte})
		assert.Equal(tb, inner-size, intact, "a kernel wrote outside a buffer of %d bytes", size)
		assert.NoError(tb, unix.Munmap(mapped))
	}
}

// openGuarded opens the cpu device with one instruction set. Each of its buffers has just the size asked for, between guards.
func openGuarded(tb testing.TB, instructionSet string) *interop.Device {
	const structAlignment = 16
	device, err := cpu.Open(cpu.Options{InstructionSet: instructionSet, Alloc: func(size int) (*compute.Buffer, error) {
		memory, free := guarded(tb, size, structAlignment)
		return &compute.Buffer{Handle: uintptr(unsafe.Pointer(&memory[0])), Host: memory, Size: size, Free: free}, nil
	}})
	require.NoError(tb, err)
	device.AllocateExactly()
	return closeAfter(tb, (*interop.Device)(device))
}

// Guard moves each plane of a frame in host memory between guards, until the test ends.
func Guard(tb testing.TB, frame *interop.Frame) *interop.Frame {
	for i, plane := range frame.Planes {
		if old := plane.Memory.Bytes(); len(old) > 0 {
			memory, free := guarded(tb, len(old), compute.Alignment)
			copy(memory, old)
			tb.Cleanup(free)
			frame.Planes[i].Memory = interop.HostMemory(memory)
		}
	}
	return frame
}
