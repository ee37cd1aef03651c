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

// guarded returns memory between two unreadable pages. The memory ends as close to the second page as its alignment
// allows. The gaps on both sides are filled with guardByte, and free checks that they are intact. The memory itself
// starts out filled in the same way, so that no kernel can rely on zeros.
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
		before, after := readable[:start], readable[start+size:]
		intact := bytes.Count(before, []byte{guardByte}) + bytes.Count(after, []byte{guardByte})
		assert.Equal(tb, inner-size, intact, "a kernel wrote outside a buffer of %d bytes", size)
		assert.NoError(tb, unix.Munmap(mapped))
	}
}

// openGuarded opens the device cpu with one instruction set. Each buffer has exactly the requested size, and lies
// between guard pages.
func openGuarded(tb testing.TB, instructionSet string) *interop.Device {
	const structAlignment = 16
	alloc := func(size int) (*compute.Buffer, error) {
		memory, free := guarded(tb, size, structAlignment)
		return &compute.Buffer{Handle: uintptr(unsafe.Pointer(&memory[0])), Host: memory, Size: size, Free: free}, nil
	}
	device, err := cpu.Open(cpu.Options{InstructionSet: instructionSet, Alloc: alloc})
	require.NoError(tb, err)
	device.AllocateExactly()
	return closeAfter(tb, (*interop.Device)(device))
}

// Guard moves each host plane of a frame into memory between guard pages, which lasts until the test ends.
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
