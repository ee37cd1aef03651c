package ov

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// Core is the loaded runtime.
type Core struct {
	Version string
	handle  uintptr
}

// Load opens the library for the life of the process.
var Load = dynlib.OnceOpen(openLibrary, start)

func start(library uintptr) (*Core, error) {
	if err := dynlib.Bind(library, &api); err != nil {
		return nil, err
	}
	var v version
	if err := api.GetVersion(&v).err(); err != nil {
		return nil, err
	}
	defer api.FreeVersion(&v)
	c := new(Core)
	c.Version, _, _ = strings.Cut(unix.BytePtrToString(v.build), "-")
	if c.Version < minVersion {
		return nil, fmt.Errorf("version %s is too old: want %s or later", c.Version, minVersion)
	}
	return c, api.CreateCore(&c.handle).err()
}

func openLibrary() (uintptr, error) {
	library, err := findLibrary()
	if err != nil {
		const advice = "install OpenVINO, with `pip install openvino` for the Python package or else `make setup`, " +
			"or set VIDINFER_OPENVINO to the path of libopenvino_c"
		return 0, &dynlib.MissingError{Advice: advice, Pip: "`pip install openvino`", Err: err}
	}
	return library, nil
}

// findLibrary tries the file name of each release, the newest first, since packages of the runtime alone have no
// library without a version in its name. Release 2025.1.0 has the suffix 2510.
func findLibrary() (uintptr, error) {
	if path := dynlib.Location("VIDINFER_OPENVINO"); path != "" {
		return dynlib.Open(path)
	}
	for suffix := 2999; suffix >= 2510; suffix-- {
		minor, patch := suffix/10%10, suffix%10
		if minor > 6 || patch > 4 {
			continue
		}
		if library, err := dynlib.Open(fmt.Sprint("libopenvino_c.so.", suffix)); err == nil {
			return library, nil
		}
	}
	return dynlib.Open("libopenvino_c.so")
}

// Devices returns the names of a plugin's devices, such as GPU.0. Only that plugin is loaded.
func (c *Core) Devices(plugin string) (names []string, err error) {
	defer dynlib.KeepSignalHandlers()() // the GPU plugin loads every OpenCL driver
	numbers, err := c.Property(plugin, "AVAILABLE_DEVICES")
	for _, number := range strings.Fields(numbers) {
		names = append(names, plugin+"."+number)
	}
	return names, err
}

// Property reads a property of a device.
func (c *Core) Property(device, key string) (string, error) {
	var value *byte
	err := api.GetProperty(c.handle, device, key, &value).err()
	return takeString(value), err
}
