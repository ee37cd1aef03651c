// Package openvino runs models with OpenVINO, on the CPU, a GPU or an NPU.
package openvino

import (
	"fmt"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/ov"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/opencl"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/internal/adapt"
)

// Name is the engine's name in a config.
const Name = "openvino"

// Engine is an [infer.Engine]. It needs no closing.
type Engine struct {
	core      *ov.Core
	place     adapt.Place
	precision infer.Precision
	// device is the place as OpenVINO names it.
	device string
}

// Open returns the engine for "cpu", "gpu[:N]" or "npu". OpenVINO numbers Intel's GPUs first, and does not
// officially support other GPUs.
func Open(device string, precision infer.Precision) (e *Engine, err error) {
	e = &Engine{precision: precision, device: "CPU"}
	if e.place, err = adapt.ParsePlace(device, precision); err != nil {
		return nil, err
	}
	if e.core, err = ov.Load(); err != nil {
		return nil, err
	}
	if e.place.Kind == adapt.CPU {
		return e, nil
	}
	// A plugin with no device may fail to load at all.
	names, _ := e.core.Devices(strings.ToUpper(e.place.Kind))
	if e.place.Index >= len(names) {
		return nil, fmt.Errorf("no %s: it finds %d of that kind", e.place, len(names))
	}
	e.device = names[e.place.Index]
	return e, nil
}

// Name implements [infer.Engine].
func (e *Engine) Name() (engine, device string) { return Name, e.place.String() }

// Describe returns the library's version, and the hardware's model.
func (e *Engine) Describe() (version, model string) {
	model, _ = e.core.Property(e.device, "FULL_DEVICE_NAME")
	return e.core.Version, strings.TrimSpace(model)
}

// OpenDevice returns the device whose tensors the engine reads in place, or nil for the host's memory. On Intel's
// GPUs the device has an OpenCL context of its own, which the GPU plugin then shares. On other GPUs the plugin works
// only in its default context, so the device adopts that context.
func (e *Engine) OpenDevice() (*interop.Device, error) {
	if e.place.Kind != adapt.GPU {
		return nil, nil
	}
	own, err := e.core.DefaultContext(e.device)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	adopted, err := opencl.Adopt(own.OpenCL)
	if err != nil || !share.OpenCL(adopted).IsIntelGPU() {
		return adopted, err
	}
	defer adopted.Close()
	ours, err := cl.Open(share.OpenCL(adopted).Device, cl.Options{})
	return (*interop.Device)(ours), err
}

// sharedContext returns the plugin's remote context for the device's OpenCL context. It returns nil if tensors must
// pass through the host.
func (e *Engine) sharedContext(device *interop.Device) (*ov.Context, error) {
	if e.place.Kind != adapt.GPU || device.Kind() != interop.OpenCL {
		return nil, nil
	}
	own, err := e.core.DefaultContext(e.device)
	if err != nil || own.OpenCL == device.Context() {
		return own, err
	}
	defer own.Close()
	adopted, err := opencl.Adopt(own.OpenCL)
	if err != nil {
		return nil, err
	}
	defer adopted.Close()
	ours := share.OpenCL(device)
	if !ours.IsIntelGPU() || ours.Name != adopted.Name() {
		return nil, nil
	}
	return e.core.Share(device.Context())
}

// Load implements [infer.Engine].
func (e *Engine) Load(model *infer.Model, config infer.LoadConfig) (_ infer.Session, err error) {
	path := model.Path
	if e.place.Kind == adapt.CPU {
		if path, err = safeOnCPU(model); err != nil {
			return nil, err
		}
	}
	context, err := e.sharedContext(config.Device)
	if err != nil {
		return nil, err
	}
	target := ov.Target{Device: e.device, Context: context, Properties: e.properties()}
	target.Inputs = []modelio.Port{{Name: model.Input.Name, Shape: config.Shape}}
	for _, input := range config.ExtraInputs {
		target.Inputs = append(target.Inputs, modelio.Port(input))
	}
	compiled, err := e.core.Compile(path, len(model.Outputs), target)
	if err != nil {
		context.Close()
		return nil, err
	}
	var shared uintptr
	if context != nil {
		shared = context.OpenCL
	}
	free := func() {
		compiled.Close()
		context.Close()
	}
	return adapt.Session(compiled.Run, e.place, config.Device, shared, compiled.Requests, free), nil
}

func (e *Engine) properties() map[string]string {
	// Automatic batching is off. Under the throughput hint, a GPU would otherwise gather single runs into batches, and
	// wait a second for each batch that is not full.
	properties := map[string]string{"PERFORMANCE_HINT": "THROUGHPUT", "ALLOW_AUTO_BATCHING": "NO"}
	if folder, err := cache.Own(Name); err == nil {
		properties["CACHE_DIR"] = folder
	}
	if e.place.Kind == adapt.CPU {
		// By default some processors compute in bf16, and threads are pinned to cores that decoders need too.
		properties["INFERENCE_PRECISION_HINT"] = string(infer.F32)
		properties["ENABLE_CPU_PINNING"] = "NO"
	}
	if e.precision != "" && e.precision != infer.AutoPrecision {
		properties["INFERENCE_PRECISION_HINT"] = string(e.precision)
	}
	return properties
}
