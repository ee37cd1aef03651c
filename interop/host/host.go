// Package host opens the devices whose memory is the host's. They need no driver.
package host

import (
	"github.com/vidinfer/vidinfer/internal/cpu"
	"github.com/vidinfer/vidinfer/interop"
)

// OpenCPU returns the device "cpu", whose kernels were compiled ahead of time. It fails in a build without cgo.
func OpenCPU() (*interop.Device, error) {
	device, err := cpu.Open(cpu.Options{})
	return (*interop.Device)(device), err
}

// Open returns the device "go", whose kernels are plain Go.
func Open() (*interop.Device, error) {
	device, err := cpu.OpenGo()
	return (*interop.Device)(device), err
}
