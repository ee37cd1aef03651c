package discover

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

const pciDevices = "/sys/bus/pci/devices"

// The GPU makers' PCI vendor IDs.
const (
	nvidia = 0x10de
	intel  = 0x8086
	amd    = 0x1002
)

// missingDrivers has the entry for a GPU without a driver, by the GPU's maker.
var missingDrivers = map[uint32]Entry{
	nvidia: {
		Name: string(interop.CUDA), Model: "NVIDIA GPU",
		Reason: "no driver: install nvidia-driver (in a container, run it with --gpus all)",
	},
	intel: {
		Name: string(interop.OpenCL), Model: "Intel GPU",
		Reason: "no driver: install intel-opencl-icd (Fedora and Arch: intel-compute-runtime)",
	},
	amd: {
		Name: string(interop.OpenCL), Model: "AMD GPU",
		Reason: "no driver: install rocm-opencl-runtime, or install mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi",
	},
}

// driverless returns an entry for each GPU on the PCI bus whose maker is not in hasDriver. bus is a folder in sysfs.
func driverless(bus string, hasDriver map[uint32]bool) []Entry {
	const displayController = 0x03
	var entries []Entry
	slots, _ := os.ReadDir(bus)
	for _, slot := range slots {
		vendor := readNumber(filepath.Join(bus, slot.Name(), "vendor"))
		entry, isKnown := missingDrivers[vendor]
		if !isKnown || hasDriver[vendor] {
			continue
		}
		baseClass := readNumber(filepath.Join(bus, slot.Name(), "class")) >> 16
		if baseClass == displayController {
			entry.Model += " at " + slot.Name()
			entry.GPU = true
			entries = append(entries, entry)
		}
	}
	return entries
}

// readNumber returns the number in a sysfs file, or 0 if the file cannot be read.
func readNumber(path string) uint32 {
	text, _ := os.ReadFile(path)
	n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 32)
	return uint32(n)
}
