package inference

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

// TryEngines calls try with each engine that the config allows, the fastest first, for as long as it is the engine that
// fails. reasons say why no earlier engine was taken.
func TryEngines(config engines.Config, deviceName string, try func(e engines.Engine, reasons []string) error) error {
	if ordinal, isCUDA := strings.CutPrefix(deviceName, "cuda:"); isCUDA {
		config.DefaultGPU, _ = strconv.Atoi(ordinal) // opening the device reports a bad number
	}
	var (
		reasons  []string
		failures error
		noEngine NoEngineError
	)
	for engine, err := range engines.All(config) {
		if err == nil {
			err = try(engine, slices.Clone(reasons))
			if !errors.Is(err, infer.ErrEngine) {
				return err
			}
			err = fmt.Errorf("%s: %w", EngineName(engine), descriptors.Explain(err))
			failures = errors.Join(failures, err)
		}
		reasons = append(reasons, err.Error())
		noEngine.Reasons = append(noEngine.Reasons, err)
	}
	return cmp.Or[error](failures, &noEngine)
}

// NoEngineError says why each engine that a config allows could not be opened.
type NoEngineError struct{ Reasons []error }

func (e *NoEngineError) Error() string {
	reasons := make([]string, len(e.Reasons))
	for i, err := range e.Reasons {
		reasons[i] = err.Error()
	}
	return "no engine can be used: " + strings.Join(reasons, "; ")
}

// EngineName names an engine and where it runs, as a route does.
func EngineName(engine infer.Engine) string {
	name, device := engine.Name()
	return name + " " + device
}

// OpenEngineDevice opens the device whose tensors an engine reads in place. It returns nil if the engine has no such
// device, or if another device is wanted.
func OpenEngineDevice(engine infer.Engine, wanted string) (*interop.Device, error) {
	opener, hasDevice := engine.(interface {
		OpenDevice() (*interop.Device, error)
	})
	if !hasDevice {
		return nil, nil
	}
	device, err := opener.OpenDevice()
	if err != nil {
		return nil, fmt.Errorf("%w to open its device: %w", infer.ErrEngine, err)
	}
	if device != nil && !job.IsAuto(wanted) && wanted != string(device.Kind()) && wanted != device.Name() {
		device.Close()
		return nil, nil
	}
	return device, nil
}
