// Package opencl opens OpenCL 1.2 devices, whose drivers are loaded on first use.
//
// Drivers are found through /etc/OpenCL/vendors (or OCL_ICD_VENDORS) and OCL_ICD_FILENAMES. If no driver offers a CPU
// device, PoCL is loaded from the library search path.
package opencl

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// Config says how a device is opened. The zero value suits most uses.
type Config struct {
	// Tensors, if set, puts tensors in that kind of Intel's unified shared memory instead of in buffers.
	Tensors USM
	// Performance asks for a clock speed, and Priority for precedence over other programs. Only Qualcomm's GPUs take
	// these hints, and other devices ignore them. The defaults are the driver's.
	Performance, Priority Hint
}

// USM is a kind of unified shared memory.
type USM string

// The kinds.
const (
	USMHost   USM = cl.USMHost
	USMDevice USM = cl.USMDevice
	USMShared USM = cl.USMShared
)

// Hint is a level of performance or priority.
type Hint string

// The levels.
const (
	High   Hint = "high"
	Normal Hint = "normal"
	Low    Hint = "low"
)

// Open returns the device with the given index. GPUs are numbered before CPUs.
func Open(index int, config Config) (*interop.Device, error) {
	if err := cmp.Or(
		choice.Check("kind of memory", config.Tensors, USMHost, USMDevice, USMShared),
		choice.Check("performance", config.Performance, High, Normal, Low),
		choice.Check("priority", config.Priority, High, Normal, Low),
	); err != nil {
		return nil, err
	}
	// The CPU runtimes are loaded only if the index is past the GPUs.
	devices, problems := cl.GPUs()
	if index >= len(devices) {
		devices, problems = cl.Devices()
	}
	if index < 0 || index >= len(devices) {
		return nil, errors.Join(fmt.Errorf("no opencl:%d among %d OpenCL devices", index, len(devices)), problems)
	}
	device, err := cl.Open(devices[index], cl.Options{
		Tensors: string(config.Tensors), Performance: string(config.Performance), Priority: string(config.Priority),
	})
	return (*interop.Device)(device), err
}

// Adopt returns a device that works in the caller's cl_context, on the context's first device. The device retains the
// context until its own resources are freed.
func Adopt(context uintptr) (*interop.Device, error) {
	device, err := cl.Adopt(context)
	return (*interop.Device)(device), err
}
