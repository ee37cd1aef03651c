// Package dynlib opens vendors' libraries at run time.
package dynlib

import (
	"fmt"
	"reflect"
	"runtime"
	"strconv"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Open loads a library for the life of the process, because drivers do not survive being unloaded.
func Open(name string) (uintptr, error) {
	runtime.LockOSThread() // dlerror has the reason only on the thread that failed
	defer runtime.UnlockOSThread()
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// Folder returns the folder that an open library was loaded from, or "" if the C library cannot tell.
func Folder(library uintptr) string {
	const origin = 6 // RTLD_DI_ORIGIN
	var dl struct {
		Info func(library uintptr, request int32, path *byte) int32 `c:"dlinfo"`
	}
	path := make([]byte, unix.PathMax)
	if err := Bind(purego.RTLD_DEFAULT, &dl); err == nil {
		dl.Info(library, origin, &path[0])
	}
	return unix.ByteSliceToString(path)
}

// Bind fills a table, which is a pointer to a struct of functions. Each field is set to the library's symbol that its
// `c` tag names.
func Bind(library uintptr, table any) error {
	if err := BindNamed(table, func(name string) (uintptr, error) { return purego.Dlsym(library, name) }); err != nil {
		return fmt.Errorf("the library is too old: %w", err)
	}
	return nil
}

// BindNamed is like [Bind], but calls find for the address of each name.
func BindNamed(table any, find func(name string) (uintptr, error)) error {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		address, err := find(field.Tag.Get("c"))
		if err != nil {
			return err
		}
		purego.RegisterFunc(value.Addr().Interface(), address)
	}
	return nil
}

// BindSlots is like [Bind], but takes the addresses from a C array of functions. Each field's `slot` tag is its index
// in the array.
func BindSlots(functions unsafe.Pointer, table any) error {
	for field, value := range reflect.ValueOf(table).Elem().Fields() {
		slot, err := strconv.Atoi(field.Tag.Get("slot"))
		if err != nil {
			return err
		}
		address := *(*uintptr)(unsafe.Add(functions, slot*int(unsafe.Sizeof(functions))))
		if address == 0 {
			return fmt.Errorf("the library lacks %s", field.Name)
		}
		purego.RegisterFunc(value.Addr().Interface(), address)
	}
	return nil
}
