package cl

import (
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	platformName = 0x0902

	deviceType            = 0x1000
	deviceName            = 0x102B
	deviceDriverVersion   = 0x102D
	deviceExtensions      = 0x1030
	devicePlatform        = 0x1031
	deviceVendorID        = 0x1001
	deviceSVMCapabilities = 0x1053
	deviceUUID            = 0x106A

	typeCPU = 1 << 1
	typeGPU = 1 << 2
	typeAll = 0xFFFFFFFF

	svmFineGrainBuffer = 1 << 1
	svmFineGrainSystem = 1 << 2
)

// Device is a device that a driver offers.
type Device struct {
	compute.Traits
	// Platform and Version name the driver.
	Platform, Version string
	// Vendor is the PCI vendor ID.
	Vendor uint32

	api          *api
	platform, id uintptr
	extensions   []string
}

func describe(api *api, id uintptr) Device {
	get := api.GetDeviceInfo
	d := Device{
		api: api, id: id,
		platform:   value[uintptr](get, id, devicePlatform),
		extensions: strings.Fields(text(get, id, deviceExtensions)),
		Version:    text(get, id, deviceDriverVersion),
		Vendor:     value[uint32](get, id, deviceVendorID),
	}
	d.Platform = text(api.GetPlatformInfo, d.platform, platformName)
	d.Kind = compute.OpenCL
	d.Name = compute.OpenCL
	d.Model = strings.TrimSpace(text(get, id, deviceName))
	d.CPU = value[uint64](get, id, deviceType)&(typeCPU|typeGPU) == typeCPU
	const sharesEverything = svmFineGrainBuffer | svmFineGrainSystem
	d.ReadsHost = d.CPU && value[uint64](get, id, deviceSVMCapabilities)&sharesEverything == sharesEverything
	if d.Has("cl_khr_device_uuid") {
		d.UUID = value[[16]byte](get, id, deviceUUID)
	}
	return d
}

// Has reports whether the device lists an extension.
func (d Device) Has(extension string) bool { return slices.Contains(d.extensions, extension) }

// IsIntelGPU reports whether the device is an Intel GPU, the only kind that OpenVINO supports.
func (d Device) IsIntelGPU() bool { return !d.CPU && d.Vendor == 0x8086 }
