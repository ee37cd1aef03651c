// Package engines finds the machine's inference engines, and opens them by name.
//
// OpenVINO runs on the CPU, a GPU or an NPU. Its library is libopenvino_c on the search path, or the file that
// VIDINFER_OPENVINO names. ONNX Runtime runs on the CPU or through its CUDA provider. Its library is
// libonnxruntime.so.1, or the file that VIDINFER_ONNXRUNTIME names.
package engines

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/internal/adapt"
	"github.com/vidinfer/vidinfer/stages/infer/internal/onnxruntime"
	"github.com/vidinfer/vidinfer/stages/infer/internal/openvino"
)

const auto = "auto"

// Config narrows the choice of engine. The zero value takes the fastest engine that is present.
type Config struct {
	// Name is "auto", "openvino" or "onnxruntime".
	Name string
	// Device is "auto", "cpu", "gpu[:N]" or "npu".
	Device string
	// DefaultGPU is CUDA's number of the GPU that ONNX Runtime takes where Device gives no number.
	DefaultGPU int
	// Precision defaults to infer.AutoPrecision.
	Precision infer.Precision
}

func isAuto(word string) bool { return word == "" || word == auto }

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	if err := choice.Check("engine", c.Name, auto, openvino.Name, onnxruntime.Name); err != nil {
		return err
	}
	device := c.Device
	if isAuto(device) {
		device = adapt.CPU // any valid device lets the precision be checked
	}
	_, err := adapt.ParsePlace(device, c.Precision)
	return err
}

// Engine is an engine that is built in.
type Engine interface {
	infer.Engine
	// OpenDevice returns the device whose tensors the engine reads in place, or nil for the host's memory.
	OpenDevice() (*interop.Device, error)
	// Describe returns the library's version, and the hardware's model if that is known.
	Describe() (version, model string)
}

// candidate is an engine on a device, which may or may not open.
type candidate struct{ name, device string }

// candidates returns what the config allows, the fastest first. An NPU is for saving power, so it is a candidate only
// when the config names it.
func (c Config) candidates() []candidate {
	var all []candidate
	switch {
	case isAuto(c.Device):
		all = []candidate{
			{onnxruntime.Name, adapt.GPU},
			{openvino.Name, adapt.GPU},
			{openvino.Name, adapt.CPU},
			{onnxruntime.Name, adapt.CPU},
		}
	case c.Device == adapt.CPU:
		all = []candidate{{openvino.Name, c.Device}, {onnxruntime.Name, c.Device}}
	default:
		all = []candidate{{onnxruntime.Name, c.Device}, {openvino.Name, c.Device}}
	}
	if isAuto(c.Name) {
		return all
	}
	return slices.DeleteFunc(all, func(other candidate) bool { return other.name != c.Name })
}

func (c Config) open(name, device string) (Engine, error) {
	if name == onnxruntime.Name {
		if device == adapt.GPU {
			device = adapt.Place{Kind: adapt.GPU, Index: c.DefaultGPU}.String()
		}
		return onnxruntime.Open(device, c.Precision)
	}
	if device == adapt.GPU && isAuto(c.Device) && !hasIntelGPU() {
		return nil, option.Errorf(option.EngineDevice, "no Intel GPU, and another is used only with %s",
			option.EngineDevice.With(adapt.GPU))
	}
	return openvino.Open(device, c.Precision)
}

func hasIntelGPU() bool {
	devices, _ := cl.GPUs() // without OpenCL there is no GPU for OpenVINO
	return slices.ContainsFunc(devices, cl.Device.IsIntelGPU)
}

// All yields the engines that the config allows, the fastest first. Each is opened, or comes as the error that says
// why it cannot be opened.
func All(config Config) iter.Seq2[Engine, error] {
	return func(yield func(Engine, error) bool) {
		if err := config.Validate(); err != nil {
			yield(nil, err)
			return
		}
		for _, c := range config.candidates() {
			engine, err := config.open(c.name, c.device)
			if err != nil {
				engine = nil // and not a nil pointer inside the interface
				err = fmt.Errorf("%s %s: %w", c.name, c.device, err)
			}
			if !yield(engine, err) {
				return
			}
		}
	}
}

// Open returns the first engine of [All] that opens. An engine needs no closing.
func Open(config Config) (Engine, error) {
	var reasons error
	for engine, err := range All(config) {
		if err == nil {
			return engine, nil
		}
		reasons = errors.Join(reasons, err)
	}
	return nil, reasons
}
