// Package dynlib opens vendors' libraries at run time.
package dynlib

import (
	"fmt"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Open loads a library for the life of the process: drivers do not survive being unloaded.
func Open(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

// Folder is where an open library lies, or "" if that cannot be told.
func Folder(library uintptr) string {
	const origin = 6
	var dl struct {
		Info func(library uintptr, request int32, path *byte) int32 `c:"dlinfo"`
	}
	path := make([]byte, unix.PathMax)
	if Bind(purego.RTLD_DEFAULT, &dl) == nil {
		dl.Info(library, origin, &path[0])
	}
	return unix.ByteSliceToString(path)
}

// Bind sets each function field of the struct at table to the library's symbol named by its `c` tag.
func Bind(library uintptr, table any) error {
	if err := BindNamed(table, func(name string) (uintptr, error) { return purego.Dlsym(library, name) }); err != nil {
		return fmt.Errorf("the library is too old: %w", err)
	}
	return nil
}

// BindNamed is Bind for functions that find gives.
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

// BindSlots sets each function field of the struct at table to an entry of a C array of functions, by its `slot` tag.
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
