package ort

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// Library is the loaded runtime.
type Library struct {
	Version string
	// HasCUDA is set for a build with the CUDA provider.
	HasCUDA bool
	env     uintptr
}

// Load opens the library for the life of the process.
var Load = sync.OnceValues(func() (*Library, error) {
	// Microsoft's own builds would otherwise start a telemetry client.
	if _, isSet := os.LookupEnv("ORT_DISABLE_TELEMETRY"); !isSet {
		_ = os.Setenv("ORT_DISABLE_TELEMETRY", "1")
	}
	handle, err := dynlib.Open(cmp.Or(os.Getenv("VIDINFER_ONNXRUNTIME"), "libonnxruntime.so.1"))
	if err != nil {
		return nil, fmt.Errorf(
			"install ONNX Runtime, as `make setup` does, or set VIDINFER_ONNXRUNTIME to the library's path: %w", err)
	}
	version, err := bindAPI(handle)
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
})

// bindAPI fills in api, and returns the library's version. The library exports one symbol, which leads to a table of
// function pointers.
func bindAPI(library uintptr) (version string, err error) {
	var entry struct {
		Base func() unsafe.Pointer `c:"OrtGetApiBase"`
	}
	var base struct {
		API     func(version uint32) unsafe.Pointer `slot:"0"`
		Version func() string                       `slot:"1"`
	}
	if err := dynlib.Bind(library, &entry); err != nil {
		return "", err
	}
	if err := dynlib.BindSlots(entry.Base(), &base); err != nil {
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

// preloadCUDA opens the libraries that the CUDA provider needs. The program's run path finds the copies that set-up
// installs, and the provider's own search does not. The provider reports any missing library when it loads.
var preloadCUDA = sync.OnceFunc(func() {
	for _, name := range cudaLibraries {
		_, _ = dynlib.Open(name)
	}
})
