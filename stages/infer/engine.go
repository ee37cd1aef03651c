// Package infer runs a model on frames: it reads what the model wants from its files, converts frames to that, has an
// engine run it, and turns the outputs into detections, classes or arrays.
//
// Subpackage engines opens those that are built in.
package infer

import (
	"errors"

	"github.com/vidinfer/vidinfer/interop"
)

// ErrEngine marks an engine's failure to load or run a model, where another engine may succeed.
var ErrEngine = errors.New("the engine failed")

// Engine loads models. Implement it to run them some other way.
type Engine interface {
	// Name gives the engine's name, and where it runs: "cpu", or an accelerator such as "gpu:0".
	Name() (engine, device string)
	Load(model *Model, config LoadConfig) (Session, error)
}

// LoadConfig tells an engine what a session will be given.
type LoadConfig struct {
	// Device is where the input tensors will lie.
	Device *interop.Device
	// Shape is theirs, with −1 for an axis that varies. On an accelerator the batch never does.
	Shape []int
}

// Session is a loaded model.
type Session interface {
	// Run returns the model's outputs, in order. Their names may be left empty. The input is borrowed, and the
	// device may still be writing it: its Handle and Map wait.
	Run(input *interop.Tensor) ([]Array, error)
	// Requests is how many calls of Run should be made at once.
	Requests() int
	Close()
}

// DeviceSession is a [Session] that reads its input where it lies, and can leave its outputs on that device.
type DeviceSession interface {
	Session
	// RunInto fills a tensor for each output, of the type and shape that Run gives. It returns once they are complete.
	RunInto(input *interop.Tensor, outputs []*interop.Tensor) error
}

// Precision is what an engine computes in.
type Precision string

// The precisions.
const (
	// AutoPrecision is f32 on a CPU, and what an accelerator does by default.
	AutoPrecision Precision = "auto"
	F32           Precision = "f32"
	F16           Precision = "f16"
	// BF16 is for OpenVINO, on processors that have it.
	BF16 Precision = "bf16"
)
