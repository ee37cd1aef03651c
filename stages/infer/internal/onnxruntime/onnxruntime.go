// Package onnxruntime runs models with ONNX Runtime, on the CPU or through its CUDA provider.
package onnxruntime

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/internal/model/ort"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/internal/adapt"
)

// Name is the engine's name in a config.
const Name = "onnxruntime"

// Engine is an [infer.Engine]. It needs no closing.
type Engine struct {
	library   *ort.Library
	place     adapt.Place
	precision infer.Precision
	// gpu is the zero value on the CPU.
	gpu compute.Traits
}

// Open returns the engine for "cpu" or "gpu[:N]", where N is CUDA's number for the GPU.
func Open(device string, precision infer.Precision) (e *Engine, err error) {
	e = &Engine{precision: precision}
	if e.place, err = adapt.ParsePlace(device, precision); err != nil {
		return nil, err
	}
	if e.place.Kind == adapt.NPU || precision == infer.BF16 {
		return nil, errors.New("only openvino runs on an NPU, or in bf16")
	}
	if e.place.Kind == adapt.GPU {
		gpus, err := cu.Devices()
		if err != nil {
			return nil, err
		}
		if e.place.Index >= len(gpus) {
			return nil, fmt.Errorf("no %s among %d CUDA devices", e.place, len(gpus))
		}
		e.gpu = gpus[e.place.Index]
	}
	if e.library, err = ort.Load(); err != nil {
		return nil, err
	}
	if e.place.Kind == adapt.GPU && !e.library.HasCUDA {
		return nil, fmt.Errorf("this build has no CUDA provider: for the Python package, run `pip uninstall onnxruntime` "+
			"and `%s`, or else run `make setup-cuda`", ort.PipForCUDA)
	}
	return e, nil
}

// Name implements [infer.Engine].
func (e *Engine) Name() (engine, device string) { return Name, e.place.String() }

// Describe returns the library's version, and the GPU's model.
func (e *Engine) Describe() (version, model string) { return e.library.Version, e.gpu.Model }

// OpenDevice returns the device whose tensors the engine reads in place, or nil for the host's memory.
func (e *Engine) OpenDevice() (*interop.Device, error) {
	if e.place.Kind != adapt.GPU {
		return nil, nil
	}
	return cuda.Open(e.place.Index)
}

// Load implements [infer.Engine].
func (e *Engine) Load(model *infer.Model, config infer.LoadConfig) (infer.Session, error) {
	if !model.IsONNX() {
		return nil, errors.New("only openvino reads an .xml model")
	}
	path, err := e.inPrecision(model)
	if err != nil {
		return nil, err
	}
	options, requests := e.options(config)
	if e.place.Kind == adapt.CPU && (e.precision == infer.F16 || model.Input.DType == interop.F16) {
		// The CPU provider puts casts around operators in f16, and this fusion then fails on a model's RMS norms.
		options.SkipOptimizers = "SimplifiedLayerNormFusion"
	}
	session, err := e.loadCached(path, model, options)
	if err != nil && path != model.Path {
		err = fmt.Errorf("after conversion to f16 (try a model exported in f16): %w", err)
	}
	if err != nil {
		return nil, err
	}
	context, err := e.sharedContext(config.Device)
	if err != nil {
		session.Close()
		return nil, err
	}
	return adapt.Session(session.Run, e.place, config.Device, context, requests, session.Close), nil
}

// sharedContext returns the device's context if the CUDA provider works in that context too, and otherwise 0. The
// provider works in the GPU's primary context.
func (e *Engine) sharedContext(device *interop.Device) (uintptr, error) {
	own, err := e.OpenDevice()
	if own == nil {
		return 0, err
	}
	defer own.Close()
	if own.Context() != device.Context() {
		return 0, nil
	}
	return own.Context(), nil
}

// options returns a session's options, and the number of runs that the session should have at once.
func (e *Engine) options(config infer.LoadConfig) (options ort.Options, requests int) {
	// More runs at once than these cost memory and gain nothing.
	const maxOnCPU, batchesOnGPU, singlesOnGPU = 8, 2, 4
	if e.place.Kind == adapt.CPU {
		cores := runtime.GOMAXPROCS(0)
		requests = min(cores, maxOnCPU)
		// Each run works on its calling thread, and the runs share a pool that fills the remaining cores.
		return ort.Options{Threads: cores - requests + 1}, requests
	}
	options = ort.Options{Threads: 1, GPU: e.place.Index, CUDA: map[string]string{"cudnn_conv_algo_search": "HEURISTIC"}}
	if e.precision == infer.F32 {
		options.CUDA["use_tf32"] = "0"
	}
	if config.Shape[0] > 1 {
		return options, batchesOnGPU
	}
	return options, singlesOnGPU
}

// inPrecision returns the file to load. The runtime computes in a model's own types, so f16 needs a converted
// model.
func (e *Engine) inPrecision(model *infer.Model) (string, error) {
	storedInF16 := model.Input.DType == interop.F16
	if storedInF16 && e.precision == infer.F32 && e.place.Kind == adapt.GPU {
		return "", errors.New("a model that is stored in f16 cannot be run in f32")
	}
	if storedInF16 || e.precision != infer.F16 {
		return model.Path, nil
	}
	path, err := onnx.Cached(model.Path, "f16", onnx.Half)
	if err != nil {
		return "", fmt.Errorf("it cannot be converted to f16: %w", err)
	}
	return path, nil
}

// loadCached loads a model, and caches the graph that the runtime has optimised. An optimised graph suits only one
// release, provider and kind of processor, so those are in the cache's key. The cache only saves time, so its
// failures are no error.
func (e *Engine) loadCached(path string, model *infer.Model, options ort.Options) (*ort.Session, error) {
	inputs := append(names(model.Input), names(model.ExtraInputs...)...)
	outputs := names(model.Outputs...)
	load := func(path string, optimized bool, save string) (*ort.Session, error) {
		options.Optimized = optimized
		options.SaveOptimized = save
		return e.library.NewSession(path, inputs, outputs, options)
	}
	provider := fmt.Sprint(options.CUDA, cpu.X86, cpu.ARM64)
	cached := cache.PathFor("models", path, Name, e.library.Version, e.gpu.Model, provider)
	// A model with weights in other files is not cached. The weights could change unseen, and the optimised graph would
	// look for them in the cache's folder.
	info, err := onnx.Read(path)
	if err != nil || info.External != nil || cached == "" {
		return load(path, false, "")
	}
	if session, err := load(cached, true, ""); err == nil {
		return session, nil
	}
	partial := fmt.Sprint(cached, ".", rand.Text())
	defer func() { _ = os.Remove(partial) }()
	session, err := load(path, false, partial)
	if err != nil {
		return load(path, false, "")
	}
	_ = os.Rename(partial, cached)
	return session, nil
}

func names(ports ...infer.Port) (all []string) {
	for _, port := range ports {
		all = append(all, port.Name)
	}
	return all
}
