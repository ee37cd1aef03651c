package cl

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// infoFunc is a clGet…Info function, which reads a property of an object.
type infoFunc = func(object uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status

// pairInfoFunc is a clGet…Info function that takes a second subject, such as a device or an argument's index.
type pairInfoFunc[T any] = func(object uintptr, second T, name uint32, size int, value unsafe.Pointer,
	needed *int) status

// about fixes the second subject of a pairInfoFunc, so that list, value and text can call it.
func about[T any](get pairInfoFunc[T], second T) infoFunc {
	return func(object uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status {
		return get(object, second, name, size, value, needed)
	}
}

// list returns a property that is an array, or nil if the driver lacks the property.
func list[T any](get infoFunc, object uintptr, name uint32) []T {
	var (
		size    int
		element T
	)
	elementSize := int(unsafe.Sizeof(element))
	if get(object, name, 0, nil, &size) != 0 || size < elementSize {
		return nil
	}
	values := make([]T, size/elementSize)
	if get(object, name, len(values)*elementSize, unsafe.Pointer(&values[0]), nil) != 0 {
		return nil
	}
	return values
}

// value returns a property of a fixed size, or zero if the driver lacks the property.
func value[T any](get infoFunc, object uintptr, name uint32) T {
	v := new(T)
	get(object, name, int(unsafe.Sizeof(*v)), unsafe.Pointer(v), nil)
	return *v
}

// text returns a property that is a string, or "" if the driver lacks the property.
func text(get infoFunc, object uintptr, name uint32) string {
	return unix.ByteSliceToString(list[byte](get, object, name))
}

// enumerate calls a function in the style of clGetDeviceIDs twice: for the count, and then for the items. It returns
// nil on failure.
func enumerate[T any](get func(capacity uint32, items *T, count *uint32) status) []T {
	var count uint32
	if get(0, nil, &count) != 0 || count == 0 {
		return nil
	}
	all := make([]T, count)
	if get(count, &all[0], nil) != 0 {
		return nil
	}
	return all
}
