// Package engines finds the machine's inference engines, and opens them by name.
//
// OpenVINO runs on the CPU, a GPU or an NPU. Its library is libopenvino_c on the search path, or the file that
// VIDINFER_OPENVINO names. ONNX Runtime runs on the CPU or through its CUDA provider. Its library is
// libonnxruntime.so.1, or the file that VIDINFER_ONNXRUNTIME names.
package engines

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/internal/adapt"
	"github.com/vidinfer/vidinfer/stages/infer/internal/onnxruntime"
	"github.com/vidinfer/vidinfer/stages/infer/internal/openvino"
)

const auto = "auto"

// Config narrows the choice of engine. The zero value takes the fastest that is present.
type Config struct {
	// Name is "auto", "openvino" or "onnxruntime".
	Name string
	// Device is "auto", "cpu", "gpu[:N]" or "npu".
	Device string
	// DefaultGPU is the one that ONNX Runtime takes where Device gives no number, as CUDA numbers them.
	DefaultGPU int
	// Precision defaults to infer.AutoPrecision.
	Precision infer.Precision
}

func isAuto(word string) bool { return word == "" || word == auto }

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	if isAuto(c.Device) {
		c.Device = adapt.CPU
	}
	_, err := adapt.ParsePlace(c.Device, c.Precision)
	return cmp.Or(choice.Check("engine", c.Name, auto, openvino.Name, onnxruntime.Name), err)
}

// Engine is one of those built in.
type Engine interface {
	infer.Engine
	// OpenDevice returns the device whose tensors the engine reads in place, or nil for the host's memory.
	OpenDevice() (*interop.Device, error)
	// Describe gives the library's version, and the hardware's model if known.
	Describe() (version, model string)
}

type option struct{ name, device string }

// options are in order of speed. An NPU is for saving power, and is used only when asked for.
func (c Config) options() []option {
	all := []option{{onnxruntime.Name, c.Device}, {openvino.Name, c.Device}}
	switch {
	case isAuto(c.Device):
		all = []option{{onnxruntime.Name, adapt.GPU}, {openvino.Name, adapt.GPU}, {openvino.Name, adapt.CPU}, {onnxruntime.Name, adapt.CPU}}
	case c.Device == adapt.CPU:
		slices.Reverse(all)
	}
	return slices.DeleteFunc(all, func(o option) bool { return !isAuto(c.Name) && o.name != c.Name })
}

func (c Config) open(o option) (Engine, error) {
	if o.name == onnxruntime.Name {
		if o.device == adapt.GPU {
			o.device = adapt.Place{Kind: adapt.GPU, Index: c.DefaultGPU}.String()
		}
		return onnxruntime.Open(o.device, c.Precision)
	}
	if o.device == adapt.GPU && isAuto(c.Device) {
		if devices, _ := cl.GPUs(); !slices.ContainsFunc(devices, cl.Device.IsIntelGPU) {
			return nil, errors.New("no Intel GPU, and another is used only with --engine-device gpu")
		}
	}
	return openvino.Open(o.device, c.Precision)
}

// All yields the engines that the config allows, the fastest first: each opened, or the reason that it cannot be.
func All(config Config) iter.Seq2[Engine, error] {
	return func(yield func(Engine, error) bool) {
		if err := config.Validate(); err != nil {
			yield(nil, err)
			return
		}
		for _, o := range config.options() {
			engine, err := config.open(o)
			if err != nil {
				engine, err = nil, fmt.Errorf("%s %s: %w", o.name, o.device, err)
			}
			if !yield(engine, err) {
				return
			}
		}
	}
}

// Open returns the first of [All] that opens. It needs no closing.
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

// Entry is an engine on a device, or the reason that there is none.
type Entry struct {
	Name    string `json:"name"`
	Device  string `json:"device"`
	Version string `json:"version,omitempty"`
	Model   string `json:"model,omitempty"`
	Usable  bool   `json:"usable"`
	// Reason says why it is not usable, and what to install.
	Reason string `json:"reason,omitempty"`
}

// List returns each engine on each kind of device.
func List() (entries []Entry) {
	for _, o := range append(Config{}.options(), option{openvino.Name, adapt.NPU}) {
		for index, device := 0, o.device; index == 0 || o.device == adapt.GPU; index++ {
			if index > 0 {
				device = adapt.Place{Kind: o.device, Index: index}.String()
			}
			engine, err := Config{Device: device}.open(option{o.name, device})
			if err != nil {
				if index == 0 {
					entries = append(entries, Entry{Name: o.name, Device: device, Reason: err.Error()})
				}
				break
			}
			entry := Entry{Usable: true}
			entry.Name, entry.Device = engine.Name()
			entry.Version, entry.Model = engine.Describe()
			entries = append(entries, entry)
		}
	}
	return entries
}
