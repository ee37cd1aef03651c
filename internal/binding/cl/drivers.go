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
)

// bundledDriver is the CPU runtime that `make setup` installs. It is found through the program's run path.
const bundledDriver = "libpocl.so.2"

// Devices lists all devices, GPUs first. Its error joins one error for each driver that is installed but unusable.
var Devices = sync.OnceValues(func() ([]Device, error) {
	defer dynlib.KeepSignalHandlers()()
	found := loadGPUDrivers()
	found.devices = slices.Clone(found.devices)
	found.loadAll(slices.DeleteFunc(installedDrivers(), func(name string) bool { return !isCPURuntime(name) }))
	if !errors.Is(found.problems, ErrPoCL) && !slices.ContainsFunc(found.devices, isCPU) {
		found.loadBundled()
	}
	return found.numbered(), found.problems
})

// GPUs lists the GPUs, under the same names as [Devices] does. It loads no CPU runtime, and on a machine without a GPU
// it loads no driver at all.
var GPUs = sync.OnceValues(func() ([]Device, error) {
	if !hasGPUNode() {
		return nil, nil
	}
	defer dynlib.KeepSignalHandlers()()
	found := loadGPUDrivers()
	return slices.DeleteFunc(found.numbered(), isCPU), found.problems
})

// loadGPUDrivers loads every installed driver that may offer a GPU.
var loadGPUDrivers = sync.OnceValue(func() (found discovery) {
	// A process has one C++ runtime, so ours is loaded first. A driver would bring in the system's, which may be too old
	// for the bundled engines and PoCL.
	_, _ = dynlib.Open("libstdc++.so.6")
	found.loadAll(slices.DeleteFunc(installedDrivers(), isCPURuntime))
	return found
})

func isCPU(d Device) bool { return d.CPU }

// isCPURuntime recognises the drivers that bring a compiler for the host's processor.
func isCPURuntime(library string) bool {
	return isPoCL(library) || strings.HasPrefix(filepath.Base(library), "libintelocl")
}

// discovery collects the devices and the errors of the drivers that have been loaded.
type discovery struct {
	devices  []Device
	problems error
}

func (f *discovery) loadAll(libraries []string) {
	for _, library := range libraries {
		if err := f.load(library); err != nil {
			f.problems = errors.Join(f.problems, fmt.Errorf("OpenCL driver %s: %w", library, err))
		}
	}
}

// loadBundled loads the bundled PoCL. Its absence is a problem only if no other driver offers a device.
func (f *discovery) loadBundled() {
	const advice = "install pocl-opencl-icd for your own kernels; all else runs on the device cpu"
	err := f.load(bundledDriver)
	switch {
	case errors.Is(err, ErrPoCL):
		f.problems = errors.Join(f.problems, err)
	case err != nil && len(f.devices) == 0:
		f.problems = errors.Join(f.problems, fmt.Errorf("no OpenCL runtime (%s): %w", advice, err))
	}
}

func (f *discovery) load(name string) error {
	library, err := dynlib.Open(name)
	if err != nil {
		return err
	}
	if isPoCL(name) {
		// PoCL reads the variable once, as it starts. Child processes must not inherit this process's private folder.
		defer restoreVariable("POCL_CACHE_DIR")()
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

// numbered returns the devices with the GPUs first, and names them opencl:0, opencl:1 and so on.
func (f *discovery) numbered() []Device {
	gpus := slices.DeleteFunc(slices.Clone(f.devices), isCPU)
	cpus := slices.DeleteFunc(slices.Clone(f.devices), func(d Device) bool { return !d.CPU })
	devices := slices.Concat(gpus, cpus)
	for i := range devices {
		devices[i].Name = fmt.Sprintf("opencl:%d", i)
	}
	return devices
}

// installedDrivers names the machine's driver libraries, by the rules of Khronos's ICD loader.
func installedDrivers() []string {
	libraries := filepath.SplitList(os.Getenv("OCL_ICD_FILENAMES"))
	folder := cmp.Or(os.Getenv("OCL_ICD_VENDORS"), "/etc/OpenCL/vendors")
	files, _ := filepath.Glob(filepath.Join(folder, "*.icd"))
	for _, file := range files {
		if name, err := os.ReadFile(file); err == nil {
			libraries = append(libraries, strings.TrimSpace(string(name)))
		}
	}
	// Two copies of PoCL in one process crash, and OpenVINO loads the system's copy whatever we do. So the system's copy
	// goes first: once it is loaded, opening the bundled name returns that same library.
	bundled := slices.Index(libraries, bundledDriver)
	system := slices.IndexFunc(libraries, func(name string) bool { return name != bundledDriver && isPoCL(name) })
	if bundled >= 0 && system > bundled {
		libraries[bundled], libraries[system] = libraries[system], libraries[bundled]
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
	for _, platform := range enumerate(getPlatforms) {
		api, err := bind[api](platform)
		if err != nil {
			return devices, err
		}
		ids := enumerate(func(capacity uint32, ids *uintptr, count *uint32) status {
			return api.GetDeviceIDs(platform, typeAll, capacity, ids, count)
		})
		for _, id := range ids {
			devices = append(devices, describe(api, id))
		}
	}
	if len(devices) == 0 {
		return nil, errors.New("it finds no device")
	}
	return devices, nil
}
