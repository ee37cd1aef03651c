// Package opencl opens OpenCL 1.2 devices, whose drivers are loaded on first use.
//
// The drivers are those in /etc/OpenCL/vendors (or OCL_ICD_VENDORS) and OCL_ICD_FILENAMES. If none offers a CPU
// device, PoCL is added from the library search path.
package opencl

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// Open returns the device of that number. GPUs come before CPUs.
func Open(index int) (*interop.Device, error) {
	devices, problems := cl.Devices()
	if index < 0 || index >= len(devices) {
		return nil, errors.Join(fmt.Errorf("no opencl:%d among %d OpenCL devices", index, len(devices)), problems)
	}
	device, err := cl.Open(devices[index])
	return (*interop.Device)(device), err
}

// Adopt returns a device that works in the caller's cl_context, on the context's first device. It retains the
// context for as long as it needs it.
func Adopt(context uintptr) (*interop.Device, error) {
	device, err := cl.Adopt(context)
	return (*interop.Device)(device), err
}
