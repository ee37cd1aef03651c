package ort

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// PipForCUDA is the command that installs the build with the CUDA provider, and NVIDIA's libraries.
const PipForCUDA = "pip install 'onnxruntime-gpu[cuda,cudnn]'"

// Library is the loaded runtime.
type Library struct {
	Version string
	// HasCUDA is set for a build with the CUDA provider.
	HasCUDA bool
	env     uintptr
}

// borrowed is the OrtApiBase that was given to [Borrow].
var borrowed atomic.Pointer[byte]

// Borrow makes [Load] use a copy of the runtime that the process has already, given its OrtApiBase. The CUDA provider
// is a library of its own, which serves only the first copy that loads it, so two copies could not both use a GPU.
func Borrow(apiBase unsafe.Pointer) { borrowed.Store((*byte)(apiBase)) }

// Load opens the library for the life of the process.
var Load = dynlib.OnceOpen(openLibrary, start)

// openLibrary returns the library's OrtApiBase, which leads to all its functions.
func openLibrary() (unsafe.Pointer, error) {
	if base := borrowed.Load(); base != nil {
		return unsafe.Pointer(base), nil
	}
	// Microsoft's own builds would otherwise start a telemetry client.
	if _, isSet := os.LookupEnv("ORT_DISABLE_TELEMETRY"); !isSet {
		_ = os.Setenv("ORT_DISABLE_TELEMETRY", "1")
	}
	library, err := dynlib.Open(cmp.Or(dynlib.Location("VIDINFER_ONNXRUNTIME"), "libonnxruntime.so.1"))
	if err != nil {
		const pip = "`pip install onnxruntime` (for an NVIDIA GPU, `" + PipForCUDA + "`)"
		const advice = "install ONNX Runtime, with `pip install onnxruntime` for the Python package (for an NVIDIA GPU, " +
			"`" + PipForCUDA + "`) or else `make setup`, or set VIDINFER_ONNXRUNTIME to the library's path"
		return nil, &dynlib.MissingError{Advice: advice, Pip: pip, Err: err}
	}
	var entry struct {
		Base func() unsafe.Pointer `c:"OrtGetApiBase"`
	}
	if err := dynlib.Bind(library, &entry); err != nil {
		return nil, err
	}
	return entry.Base(), nil
}

func start(apiBase unsafe.Pointer) (*Library, error) {
	version, err := bindAPI(apiBase)
	if err != nil {
		return nil, err
	}
	l := &Library{Version: version}
	if err := api.CreateEnv(logFatal, "vidinfer", &l.env).err(); err != nil {
		return nil, err
	}
	if err := api.DisableTelemetryEvents(l.env).err(); err != nil {
		return nil, err
	}
	providers, err := availableProviders()
	if err != nil {
		return nil, err
	}
	l.HasCUDA = slices.Contains(providers, "CUDAExecutionProvider")
	return l, nil
}

// bindAPI fills in api, and returns the library's version.
func bindAPI(apiBase unsafe.Pointer) (version string, err error) {
	var base struct {
		API     func(version uint32) unsafe.Pointer `slot:"0"`
		Version func() string                       `slot:"1"`
	}
	if err := dynlib.BindSlots(apiBase, &base); err != nil {
		return "", err
	}
	functions := base.API(apiVersion)
	if functions == nil {
		return "", fmt.Errorf("version %s is too old: want 1.%d or later", base.Version(), apiVersion)
	}
	return base.Version(), dynlib.BindSlots(functions, &api)
}

func availableProviders() (providers []string, err error) {
	var (
		names **byte
		count int32
	)
	if err := api.GetAvailableProviders(&names, &count).err(); err != nil {
		return nil, err
	}
	for _, name := range unsafe.Slice(names, count) {
		providers = append(providers, unix.BytePtrToString(name))
	}
	return providers, api.ReleaseAvailableProviders(names, count).err()
}

var cudaLibraries = []string{
	"libcudart.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcurand.so.10", "libnvrtc.so.13", "libcudnn.so.9",
}

// preloadCUDA opens the libraries that the CUDA provider needs, since its own search finds neither the copies that pip
// installs nor those of set-up. The provider reports any missing library when it loads.
func preloadCUDA() {
	folders := filepath.SplitList(dynlib.Location("VIDINFER_CUDA_LIBRARIES"))
	for _, name := range cudaLibraries {
		// In the folder "", a name is looked for on the search path, which includes the program's run path.
		for _, folder := range append(folders, "") {
			if _, err := dynlib.Open(filepath.Join(folder, name)); err == nil {
				break
			}
		}
	}
}
