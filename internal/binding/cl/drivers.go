package cl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// bundledDriver is the CPU runtime that set-up installs. The program's run path finds it.
const bundledDriver = "libpocl.so.2"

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
	// Vendor is the maker's PCI identifier.
	Vendor uint32

	api          *api
	platform, id uintptr
	extensions   []string
}

// Devices lists the devices, GPUs first, with an error for each driver that is installed and unusable.
var Devices = sync.OnceValues(func() ([]Device, error) {
	defer dynlib.KeepSignalHandlers()()
	found := findGPUs()
	found.devices = slices.Clone(found.devices)
	found.addAll(slices.DeleteFunc(installedDrivers(), func(name string) bool { return !isForCPUs(name) }))
	hasCPU := slices.ContainsFunc(found.devices, func(d Device) bool { return d.CPU })
	if !errors.Is(found.problems, ErrPoCL) && !hasCPU {
		if err := found.add(bundledDriver); errors.Is(err, ErrPoCL) {
			found.problems = errors.Join(found.problems, err)
		} else if err != nil && len(found.devices) == 0 {
			found.problems = errors.Join(found.problems, fmt.Errorf("no OpenCL runtime (install pocl-opencl-icd for your own kernels; all else runs on the device cpu): %w", err))
		}
	}
	return found.numbered(), found.problems
})

// GPUs lists the first of [Devices]. It loads no runtime for CPUs, and on a machine without a GPU no driver at all.
var GPUs = sync.OnceValues(func() ([]Device, error) {
	if !hasGPUNode() {
		return nil, nil
	}
	defer dynlib.KeepSignalHandlers()()
	found := findGPUs()
	return slices.DeleteFunc(found.numbered(), func(d Device) bool { return d.CPU }), found.problems
})

// findGPUs loads the drivers that may have one.
var findGPUs = sync.OnceValue(func() (found discovery) {
	// A process has one C++ runtime. A driver would bring the system's, which may be too old for set-up's engines and PoCL.
	_, _ = dynlib.Open("libstdc++.so.6")
	found.addAll(slices.DeleteFunc(installedDrivers(), isForCPUs))
	return found
})

// isForCPUs knows the runtimes that bring a compiler for the host's processors.
func isForCPUs(library string) bool {
	return isPoCL(library) || strings.HasPrefix(filepath.Base(library), "libintelocl")
}

// discovery is what some drivers have offered.
type discovery struct {
	devices  []Device
	problems error
}

func (f *discovery) addAll(libraries []string) {
	for _, library := range libraries {
		if err := f.add(library); err != nil {
			f.problems = errors.Join(f.problems, fmt.Errorf("OpenCL driver %s: %w", library, err))
		}
	}
}

func (f *discovery) add(name string) error {
	library, err := dynlib.Open(name)
	if err != nil {
		return err
	}
	if isPoCL(name) {
		defer restoreVariable("POCL_CACHE_DIR")() // it is read once, and other programs have no business in the folder
		if err := preparePoCL(library); err != nil {
			return fmt.Errorf("%w: %w", ErrPoCL, err)
		}
	}
	offered, err := driverDevices(library)
	for _, d := range offered {
		if !slices.ContainsFunc(f.devices, func(known Device) bool { return known.id == d.id }) {
			f.devices = append(f.devices, d)
		}
	}
	return err
}

func (f *discovery) numbered() []Device {
	gpus := slices.DeleteFunc(slices.Clone(f.devices), func(d Device) bool { return d.CPU })
	cpus := slices.DeleteFunc(slices.Clone(f.devices), func(d Device) bool { return !d.CPU })
	devices := slices.Concat(gpus, cpus)
	for i := range devices {
		devices[i].Name = fmt.Sprintf("opencl:%d", i)
	}
	return devices
}

// installedDrivers names the machine's driver libraries, by the Khronos loader's rules.
func installedDrivers() []string {
	libraries := filepath.SplitList(os.Getenv("OCL_ICD_FILENAMES"))
	folder := cmp.Or(os.Getenv("OCL_ICD_VENDORS"), "/etc/OpenCL/vendors")
	files, _ := filepath.Glob(filepath.Join(folder, "*.icd"))
	for _, file := range files {
		if name, err := os.ReadFile(file); err == nil {
			libraries = append(libraries, strings.TrimSpace(string(name)))
		}
	}
	// Two PoCLs in a process crash, and OpenVINO would load the machine's. Once that is loaded, it answers to our name too.
	isOtherPoCL := func(name string) bool { return name != bundledDriver && isPoCL(name) }
	if ours, other := slices.Index(libraries, bundledDriver), slices.IndexFunc(libraries, isOtherPoCL); ours >= 0 && other > ours {
		libraries[ours], libraries[other] = libraries[other], libraries[ours]
	}
	return libraries
}

func driverDevices(library uintptr) ([]Device, error) {
	var entry struct {
		Lookup func(name string) uintptr `c:"clGetExtensionFunctionAddress"`
	}
	if err := dynlib.Bind(library, &entry); err != nil {
		return nil, err
	}
	address := entry.Lookup("clIcdGetPlatformIDsKHR")
	if address == 0 {
		return nil, errors.New("it lacks cl_khr_icd")
	}
	var getPlatforms func(capacity uint32, platforms *uintptr, count *uint32) status
	purego.RegisterFunc(&getPlatforms, address)

	var devices []Device
	for _, platform := range handles(getPlatforms) {
		api, err := bind[api](platform)
		if err != nil {
			return devices, err
		}
		for _, id := range handles(func(capacity uint32, ids *uintptr, count *uint32) status {
			return api.GetDeviceIDs(platform, typeAll, capacity, ids, count)
		}) {
			devices = append(devices, describe(api, id))
		}
	}
	if len(devices) == 0 {
		return nil, errors.New("it finds no device")
	}
	return devices, nil
}

func handles[T any](get func(capacity uint32, handles *T, count *uint32) status) []T {
	var count uint32
	if get(0, nil, &count) != 0 || count == 0 {
		return nil
	}
	all := make([]T, count)
	if get(count, &all[0], nil) != 0 {
		return nil
	}
	return all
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
	d.Kind, d.Name, d.Model = compute.OpenCL, compute.OpenCL, strings.TrimSpace(text(get, id, deviceName))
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

// IsIntelGPU is true of the GPUs that OpenVINO supports.
func (d Device) IsIntelGPU() bool { return !d.CPU && d.Vendor == 0x8086 }
