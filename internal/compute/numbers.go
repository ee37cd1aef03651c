package compute

import "unsafe"

// Cast reinterprets a slice's memory as another element type, without copying. Neither type may contain pointers.
func Cast[To, From any](from []From) []To {
	var (
		f From
		t To
	)
	length := uintptr(len(from)) * unsafe.Sizeof(f) / unsafe.Sizeof(t)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), length)
}

// RoundUp returns the smallest multiple of unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// CeilDiv returns n / unit, rounded up. n must not be negative.
func CeilDiv(n, unit int) int { return (n + unit - 1) / unit }
