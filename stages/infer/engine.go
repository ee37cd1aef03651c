package infer

import (
	"errors"

	"github.com/vidinfer/vidinfer/interop"
)

// ErrEngine marks an engine's failure to load or run a model, where another engine may succeed.
var ErrEngine = errors.New("the engine failed")

// Engine loads models. Implement it to run models with another library.
type Engine interface {
	// Name returns the engine's name, and where the engine runs: "cpu", or an accelerator such as "gpu:0".
	Name() (engine, device string)
	Load(model *Model, config LoadConfig) (Session, error)
}

// LoadConfig tells an engine what a session will be given.
type LoadConfig struct {
	// Device is the device that the input tensors will be on.
	Device *interop.Device
	// Shape is the shape of the input tensors, with −1 for an axis that varies. On an accelerator the batch axis
	// never varies.
	Shape []int
	// ExtraInputs are the model's extra inputs, with the shapes that they will have, and −1 for an axis that varies.
	// If there are any, the session must be a [MultiInputSession].
	ExtraInputs []Port
}

// Session is a loaded model.
type Session interface {
	// Run returns the model's outputs, in order. Their names may be left empty. The input is borrowed. The device
	// may still be writing the input, and the input's Handle and Map methods wait for that.
	Run(input *interop.Tensor) ([]Array, error)
	// Requests is how many calls of Run should be made at once.
	Requests() int
	Close()
}

// DeviceSession is a [Session] that reads its input on the input's device, and can leave its outputs on that device.
type DeviceSession interface {
	Session
	// RunInto fills a tensor for each output, of the type and shape that Run gives. It returns once the outputs are
	// complete.
	RunInto(input *interop.Tensor, outputs []*interop.Tensor) error
}

// MultiInputSession is a [Session] for a model that has [Model.ExtraInputs].
type MultiInputSession interface {
	Session
	// WithInputs returns a session whose runs give the model these arrays too, in the order of Model.ExtraInputs. It is
	// called before each run, from several goroutines. The result is never closed, and must be a [DeviceSession] if the
	// receiver is one.
	WithInputs(extra []Array) Session
}

// Precision is the type of number that an engine computes in.
type Precision string

// The precisions.
const (
	// AutoPrecision is f32 on a CPU, and the accelerator's own default elsewhere.
	AutoPrecision Precision = "auto"
	F32           Precision = "f32"
	F16           Precision = "f16"
	// BF16 is for OpenVINO, on processors that have it.
	BF16 Precision = "bf16"
)
