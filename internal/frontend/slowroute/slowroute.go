// Package slowroute tells the front ends' users when a model runs more slowly than their machine allows.
package slowroute

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

// GPUs says which GPUs a machine has, whether or not they have drivers.
type GPUs struct{ nvidia, other bool }

// FindGPUs avoids [discover.List], which would load an OpenCL runtime for the CPU and slow down every run.
func FindGPUs() GPUs {
	found := gpusOnBus("/sys/bus/pci/devices")
	if _, mayBeHidden := os.LookupEnv("CUDA_VISIBLE_DEVICES"); mayBeHidden {
		found.nvidia = false
	}
	// Some GPUs, such as a Jetson's or those under WSL, are not on the PCI bus.
	found.nvidia = found.nvidia || len(discover.GPUs(interop.CUDA)) > 0
	found.other = found.other || len(discover.GPUs(interop.OpenCL)) > 0
	return found
}

// gpusOnBus ignores the display controllers of other makers, which servers and virtual machines have for a console.
func gpusOnBus(bus string) (found GPUs) {
	const displayController, nvidia, intel, amd = "0x03", "0x10de", "0x8086", "0x1002"
	slots, _ := os.ReadDir(bus)
	for _, slot := range slots {
		read := func(file string) string {
			text, _ := os.ReadFile(filepath.Join(bus, slot.Name(), file))
			return strings.TrimSpace(string(text))
		}
		if !strings.HasPrefix(read("class"), displayController) {
			continue
		}
		switch read("vendor") {
		case nvidia:
			found.nvidia = true
		case intel, amd:
			found.other = true
		}
	}
	return found
}

// Notes returns what a user would not expect about where a model runs: that a GPU goes unused, or that tensors
// pass through the host. A model on the CPU of a machine with no GPU needs no note. The advice says where to learn why.
func Notes(loaded vidinfer.Loaded, asked engines.Config, find func() GPUs, advice string) (notes []string) {
	hasSkippedEngines := false
	for _, reason := range loaded.Reasons {
		if strings.Contains(reason, "through the host") {
			notes = append(notes, reason)
		} else {
			hasSkippedEngines = true
		}
	}
	if !hasSkippedEngines || asked.Device != "auto" {
		return notes
	}
	found := find()
	unused := ""
	switch {
	case found.nvidia && asked.Name != "openvino": // an engine was skipped, and the first choice is NVIDIA's GPU
		unused = "the NVIDIA GPU"
	case (found.nvidia || found.other) && loaded.EngineDevice == "cpu":
		unused = "the GPU"
	default:
		return notes
	}
	const text = "the model runs on %s %s, since %s cannot be used: %s"
	return append(notes, fmt.Sprintf(text, loaded.Engine, loaded.EngineDevice, unused, advice))
}
