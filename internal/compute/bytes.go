package compute

import "unsafe"

// Cast views a slice of plain numbers, or of structs of them, as another such type.
func Cast[To, From any](from []From) []To {
	var (
		f From
		t To
	)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), uintptr(len(from))*unsafe.Sizeof(f)/unsafe.Sizeof(t))
}
