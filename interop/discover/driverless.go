package discover

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

const pciDevices = "/sys/bus/pci/devices"

// The GPU makers' PCI identifiers.
const (
	nvidia = 0x10de
	intel  = 0x8086
	amd    = 0x1002
)

var driverPackages = map[uint32]Entry{
	nvidia: {Name: string(interop.CUDA), Model: "NVIDIA GPU", Reason: "no driver: install nvidia-driver (in a container, run it with --gpus all)"},
	intel:  {Name: string(interop.OpenCL), Model: "Intel GPU", Reason: "no driver: install intel-opencl-icd (Fedora and Arch: intel-compute-runtime)"},
	amd:    {Name: string(interop.OpenCL), Model: "AMD GPU", Reason: "no driver: install rocm-opencl-runtime, or install mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi"},
}

// driverless returns an entry for each GPU on the PCI bus whose maker has no device among those served.
func driverless(bus string, served map[uint32]bool) []Entry {
	const displayController = 0x03
	var entries []Entry
	slots, _ := os.ReadDir(bus)
	for _, slot := range slots {
		number := func(file string) uint32 {
			text, _ := os.ReadFile(filepath.Join(bus, slot.Name(), file))
			n, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 32)
			return uint32(n)
		}
		vendor := number("vendor")
		if entry, known := driverPackages[vendor]; known && !served[vendor] && number("class")>>16 == displayController {
			entry.Model, entry.GPU = entry.Model+" at "+slot.Name(), true
			entries = append(entries, entry)
		}
	}
	return entries
}
