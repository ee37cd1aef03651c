// Package discover finds the machine's compute devices, and opens one by name.
package discover

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/binding/cpu"
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
	"github.com/vidinfer/vidinfer/interop/opencl"
)

// ErrName is returned for a name that is not auto, cuda[:N], opencl[:N], cpu or go.
var ErrName = errors.New("want auto, cuda[:N], opencl[:N], cpu or go")

// Entry describes a usable device, or else a back end or a GPU that cannot be used.
type Entry struct {
	// Name is what [Open] takes.
	Name   string `json:"name"`
	Model  string `json:"model,omitempty"`
	Driver string `json:"driver,omitempty"`
	GPU    bool   `json:"gpu"`
	Usable bool   `json:"usable"`
	// Reason says why the entry is not usable, and what to install.
	Reason string `json:"reason,omitempty"`
}

// List returns the devices in the order that "auto" prefers them. It also has an entry for each back end or GPU that
// cannot be used.
func List() []Entry {
	var entries []Entry
	cudaGPUs, err := cu.Devices()
	if err != nil {
		entries = append(entries, Entry{Name: string(interop.CUDA), GPU: true, Reason: err.Error()})
	}
	entries = append(entries, GPUs(interop.CUDA)...)

	devices, problems := cl.Devices()
	// A GPU that is hidden on purpose does not lack a driver.
	_, hidden := os.LookupEnv("CUDA_VISIBLE_DEVICES")
	hasDriver := map[uint32]bool{nvidia: len(cudaGPUs) > 0 || hidden}
	var cpuRuntimes []Entry
	for _, d := range devices {
		if d.CPU {
			cpuRuntimes = append(cpuRuntimes, entryOf(d))
		} else {
			hasDriver[d.Vendor] = true
			entries = append(entries, entryOf(d))
		}
	}
	entries = append(entries, cpuEntry())
	entries = append(entries, cpuRuntimes...)
	if problems != nil {
		for reason := range strings.Lines(problems.Error()) {
			entries = append(entries, Entry{Name: string(interop.OpenCL), Reason: strings.TrimSpace(reason)})
		}
	}
	if len(devices) == 0 && !errors.Is(problems, cl.ErrPoCL) {
		const advice = "to run your own kernels on the CPU, install PoCL (pocl-opencl-icd)"
		entries = append(entries, Entry{Name: string(interop.OpenCL), Reason: advice})
	}
	entries = append(entries, driverless(pciDevices, hasDriver)...)
	return append(entries, Entry{Name: string(interop.Go), Model: "plain Go", Usable: true})
}

func cpuEntry() Entry {
	sets := cpu.InstructionSets()
	if sets == nil {
		return Entry{Name: string(interop.CPU), Reason: cpu.ErrNoKernels.Error()}
	}
	return Entry{Name: string(interop.CPU), Model: cpu.Model(sets[0]), Usable: true}
}

func entryOf(d cl.Device) Entry {
	return Entry{Name: d.Name, Model: d.Model, Driver: d.Platform + " " + d.Version, GPU: !d.CPU, Usable: true}
}

// GPUs lists the usable GPUs of one back end. It does not load any other back end's drivers.
func GPUs(kind interop.Kind) (entries []Entry) {
	if kind == interop.CUDA {
		gpus, _ := cu.Devices()
		for _, gpu := range gpus {
			entries = append(entries, Entry{Name: gpu.Name, Model: gpu.Model, Driver: "CUDA", GPU: true, Usable: true})
		}
	}
	if kind == interop.OpenCL {
		gpus, _ := cl.GPUs()
		for _, gpu := range gpus {
			entries = append(entries, entryOf(gpu))
		}
	}
	return entries
}

// Open opens the device called cuda[:N], opencl[:N], cpu or go, and fails if that device cannot be used.
//
// For "auto" or "", Open tries those four kinds in order, but takes OpenCL only if it has a GPU. skipped then says why
// each earlier kind was passed over.
func Open(name string) (device *interop.Device, skipped []string, err error) {
	if name != "" && name != "auto" {
		if device, err = openNamed(name); err != nil {
			return nil, nil, fmt.Errorf("device %s: %w", name, err)
		}
		return device, nil, nil
	}
	for _, kind := range []interop.Kind{interop.CUDA, interop.OpenCL, interop.CPU, interop.Go} {
		device, err = openFirst(kind)
		if err == nil {
			break
		}
		skipped = append(skipped, fmt.Sprintf("%s: %v", kind, strings.ReplaceAll(err.Error(), "\n", "; ")))
	}
	return device, skipped, err
}

func openFirst(kind interop.Kind) (*interop.Device, error) {
	if kind == interop.OpenCL {
		if gpus, problems := cl.GPUs(); len(gpus) == 0 {
			return nil, cmp.Or(problems, errors.New("no GPU"))
		}
	}
	return openNamed(string(kind))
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
	case name == string(interop.CPU):
		device, err := cpu.Open(cpu.Options{})
		return (*interop.Device)(device), err
	case name == string(interop.Go):
		device, err := cpu.OpenGo()
		return (*interop.Device)(device), err
	}
	return nil, ErrName
}
