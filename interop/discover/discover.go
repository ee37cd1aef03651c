// Package discover finds the machine's compute devices, and opens one by name.
package discover

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/cl"
	"github.com/vidinfer/vidinfer/internal/cu"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
	"github.com/vidinfer/vidinfer/interop/host"
	"github.com/vidinfer/vidinfer/interop/opencl"
)

// ErrName is returned for a name that is not auto, cuda[:N], opencl[:N] or go.
var ErrName = errors.New("want auto, cuda[:N], opencl[:N] or go")

// Entry is a device, or a back end or GPU that cannot be used.
type Entry struct {
	// Name is what [Open] takes.
	Name   string `json:"name"`
	Model  string `json:"model,omitempty"`
	Driver string `json:"driver,omitempty"`
	GPU    bool   `json:"gpu"`
	Usable bool   `json:"usable"`
	// Reason says why it is not usable, and what to install.
	Reason string `json:"reason,omitempty"`
}

// List returns the devices in the order that "auto" prefers them, among entries for what is unusable.
func List() []Entry {
	var entries []Entry
	gpus, err := cu.Devices()
	if err != nil {
		entries = append(entries, Entry{Name: string(interop.CUDA), GPU: true, Reason: err.Error()})
	}
	entries = append(entries, GPUs(interop.CUDA)...)

	devices, problems := cl.Devices()
	// A GPU that is hidden on purpose does not lack a driver.
	_, hidden := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	served := map[uint32]bool{nvidia: len(gpus) > 0 || hidden}
	for _, d := range devices {
		served[d.Vendor] = served[d.Vendor] || !d.CPU
		entries = append(entries, entryOf(d))
	}
	if problems != nil {
		for reason := range strings.Lines(problems.Error()) {
			entries = append(entries, Entry{Name: string(interop.OpenCL), Reason: strings.TrimSpace(reason)})
		}
	}
	if len(devices) == 0 && !errors.Is(problems, cl.ErrPoCL) {
		entries = append(entries, Entry{Name: string(interop.OpenCL), Reason: "for fast kernels on the CPU, install PoCL (pocl-opencl-icd), as `make setup` does"})
	}
	entries = append(entries, driverless(pciDevices, served)...)
	return append(entries, Entry{Name: string(interop.Go), Model: "plain Go", Usable: true})
}

func entryOf(d cl.Device) Entry {
	return Entry{Name: d.Name, Model: d.Model, Driver: d.Platform + " " + d.Version, GPU: !d.CPU, Usable: true}
}

// GPUs lists one back end's usable ones, and starts no other back end.
func GPUs(kind interop.Kind) (entries []Entry) {
	if kind == interop.CUDA {
		gpus, _ := cu.Devices()
		for _, gpu := range gpus {
			entries = append(entries, Entry{Name: gpu.Name, Model: gpu.Model, Driver: "CUDA", GPU: true, Usable: true})
		}
	}
	if kind == interop.OpenCL {
		devices, _ := cl.Devices()
		for _, d := range devices {
			if !d.CPU {
				entries = append(entries, entryOf(d))
			}
		}
	}
	return entries
}

// Open opens cuda[:N], opencl[:N] or go, and fails if that cannot be used. For "auto" or "" it opens the first of
// those that works, and skipped says why each earlier one did not.
func Open(name string) (device *interop.Device, skipped []string, err error) {
	if name != "" && name != "auto" {
		if device, err = openNamed(name); err != nil {
			return nil, nil, fmt.Errorf("device %s: %w", name, err)
		}
		return device, nil, nil
	}
	for _, kind := range []interop.Kind{interop.CUDA, interop.OpenCL, interop.Go} {
		if device, err = openNamed(string(kind)); err == nil {
			break
		}
		skipped = append(skipped, fmt.Sprintf("%s: %v", kind, strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return device, skipped, err
}

func openNamed(name string) (*interop.Device, error) {
	kind, number, numbered := strings.Cut(name, ":")
	index, err := strconv.ParseUint(number, 10, 16)
	if numbered && err != nil {
		return nil, ErrName
	}
	switch {
	case kind == string(interop.CUDA):
		return cuda.Open(int(index))
	case kind == string(interop.OpenCL):
		return opencl.Open(int(index), opencl.Config{})
	case name == string(interop.Go):
		return host.Open()
	}
	return nil, ErrName
}
