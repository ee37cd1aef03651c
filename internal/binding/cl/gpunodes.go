package cl

import (
	"path/filepath"
	"slices"
)

// gpuNodes match the device files through which drivers reach a GPU: DRM's render nodes, and the files of NVIDIA, AMD's
// ROCm, WSL, Jetson, Qualcomm, Arm, Imagination and Vivante.
var gpuNodes = []string{
	"/dev/dri/renderD*", "/dev/nvidia[0-9]*", "/dev/kfd", "/dev/dxg", "/dev/nvgpu",
	"/dev/kgsl*", "/dev/mali*", "/dev/pvr*", "/dev/galcore",
}

func hasGPUNode() bool {
	return slices.ContainsFunc(gpuNodes, func(pattern string) bool {
		found, _ := filepath.Glob(pattern)
		return found != nil
	})
}
