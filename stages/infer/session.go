package infer

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// loadedModel is an engine's session for one batch size. It limits the runs at once, and checks what the engine gives.
type loadedModel struct {
	// session is nil after close.
	session Session
	// batch is the maximum number of pictures or clips in a run.
	batch int
	// needsWholeBatch is set where every run must have exactly that number.
	needsWholeBatch bool
	// requests is a semaphore, which holds a token for each run in the engine.
	requests chan struct{}
	// extraInputs are the inputs beside the pictures, as the model declares them.
	extraInputs []modelio.Port
	// readsMask is set if one of those inputs tells the model where the padding is.
	readsMask bool
	// outputs are the ports that the model's file declares.
	outputs []modelio.Port
	// isBatched says which outputs had a row for each picture in the probe run. It is nil until loading has ended.
	isBatched []bool
}

func (m *loadedModel) close() {
	if m.session != nil {
		m.session.Close()
		m.session = nil
	}
}

func (m *loadedModel) worksOnDevice() bool {
	_, ok := m.session.(DeviceSession)
	return ok
}

// request waits until the engine has room for another run, and calls run. It marks a failure with [ErrEngine].
func (m *loadedModel) request(run func() error) error {
	m.requests <- struct{}{}
	defer func() { <-m.requests }()
	if err := run(); err != nil {
		return fmt.Errorf("%w: %w", ErrEngine, err)
	}
	return nil
}

// runToHost returns the outputs on the host, named and checked.
func (m *loadedModel) runToHost(input *interop.Tensor) (outputs []modelio.Array, err error) {
	err = m.request(func() error {
		given, err := m.session.Run(input)
		if err != nil {
			return err
		}
		outputs, err = m.nameAndCheck(given, input.Shape()[0])
		return err
	})
	return outputs, err
}

func (m *loadedModel) nameAndCheck(given []Array, rows int) ([]modelio.Array, error) {
	if len(given) != len(m.outputs) {
		return nil, fmt.Errorf("it gave %d outputs, not %d", len(given), len(m.outputs))
	}
	outputs := make([]modelio.Array, len(given))
	for i, array := range given {
		output := modelio.Array(array)
		output.Name = m.outputs[i].Name
		if err := output.Validate(); err != nil {
			return nil, err
		}
		if m.isBatched != nil && m.isBatched[i] && !output.HasRows(rows) {
			return nil, fmt.Errorf("output %s has lost its batch axis", output.Port())
		}
		outputs[i] = output
	}
	return outputs, nil
}

// runToDevice returns the outputs in new tensors on the input's device, which the caller releases. The session must
// be a [DeviceSession], and ports must be what runToHost gave for an input of the same shape.
func (m *loadedModel) runToDevice(input *interop.Tensor, ports []modelio.Port) ([]*interop.Tensor, error) {
	var outputs pipeline.Items[*interop.Tensor]
	for _, port := range ports {
		tensor, err := input.Device().NewTensor(port.DType, port.Shape...)
		if err != nil {
			outputs.Release()
			return nil, err
		}
		outputs = append(outputs, tensor)
	}
	if err := m.request(func() error { return m.session.(DeviceSession).RunInto(input, outputs) }); err != nil {
		outputs.Release()
		return nil, err
	}
	return outputs, nil
}
