package ov

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/model/foreign"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// Target says where and how a model is compiled.
type Target struct {
	Device string
	// Context, if set, is used in place of Device.
	Context *Context
	// Inputs are the inputs that Run will be given, in order, with −1 for an axis that varies.
	Inputs     []modelio.Port
	Properties map[string]string
}

// Compiled is a model that is ready to run. Run is safe for concurrent use.
type Compiled struct {
	// Requests is how many runs at once fill the device.
	Requests int

	handle  uintptr
	context *Context
	// inputs holds, for each of the library's inputs, its index among the inputCount tensors that Run is given.
	inputs              []int
	inputCount, outputs int

	// An infer request keeps the output tensors that it was given. Requests that write into our memory are therefore
	// never used for runs whose outputs go to the host.
	intoOurMemory, toHost requestPool
}

// requestPool holds idle infer requests.
type requestPool struct {
	mu   sync.Mutex
	idle []uintptr
}

// get returns an idle request, or makes a new request for the compiled model.
func (p *requestPool) get(compiled uintptr) (request uintptr, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		request = p.idle[last]
		p.idle = p.idle[:last]
		return request, nil
	}
	err = api.CreateRequest(compiled, &request).err()
	return request, err
}

func (p *requestPool) put(request uintptr) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, request)
}

// Compile reads an ONNX or IR file, and compiles it for the target. outputs is the number of the model's outputs.
func (c *Core) Compile(path string, outputs int, target Target) (*Compiled, error) {
	var model uintptr
	if err := api.ReadModel(c.handle, path, nil, &model).err(); err != nil {
		return nil, err
	}
	defer api.FreeModel(model)
	inputs, err := matchInputs(model, target.Inputs)
	if err != nil {
		return nil, err
	}
	if err := reshape(model, inputs, target.Inputs); err != nil {
		return nil, err
	}

	var properties []any
	for key, value := range target.Properties {
		properties = append(properties, key, value)
	}
	m := &Compiled{context: target.Context, inputs: inputs, inputCount: len(target.Inputs), outputs: outputs}
	var s status
	if m.context != nil {
		s = api.CompileInContext(c.handle, model, m.context.handle, len(properties), &m.handle, properties...)
	} else {
		s = api.Compile(c.handle, model, target.Device, len(properties), &m.handle, properties...)
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	var text *byte
	api.CompiledProperty(m.handle, "OPTIMAL_NUMBER_OF_INFER_REQUESTS", &text)
	m.Requests, _ = strconv.Atoi(takeString(text))
	m.Requests = max(m.Requests, 1)
	return m, nil
}

// Run writes the outputs into the given tensors. If there are none, it returns copies of the outputs on the host.
func (m *Compiled) Run(inputs, into []foreign.Tensor) ([]modelio.Array, error) {
	if len(inputs) != m.inputCount {
		return nil, fmt.Errorf("it takes %d inputs, not %d", m.inputCount, len(inputs))
	}
	pool := &m.toHost
	if into != nil {
		pool = &m.intoOurMemory
	}
	request, err := pool.get(m.handle)
	if err != nil {
		return nil, err
	}
	defer pool.put(request)
	for i, given := range m.inputs {
		if err := m.bind(api.SetInput, request, i, inputs[given]); err != nil {
			return nil, err
		}
	}
	for i, output := range into {
		if err := m.bind(api.SetOutput, request, i, output); err != nil {
			return nil, err
		}
	}
	if err := api.Start(request).err(); err != nil {
		return nil, err
	}
	if err := api.Wait(request).err(); err != nil {
		return nil, err
	}
	if into != nil {
		return nil, nil
	}
	arrays := make([]modelio.Array, m.outputs)
	for i := range arrays {
		if arrays[i], err = copyOut(request, i); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return arrays, nil
}

// bind makes a tensor one of a request's inputs or outputs. set is api.SetInput or api.SetOutput.
func (m *Compiled) bind(set func(uintptr, int, uintptr) status, request uintptr, index int, t foreign.Tensor) error {
	tensor, err := m.wrap(t)
	if err != nil {
		return err
	}
	defer api.FreeTensor(tensor)
	return set(request, index, tensor).err()
}

// wrap returns an ov_tensor_t over our memory.
func (m *Compiled) wrap(t foreign.Tensor) (tensor uintptr, err error) {
	element := t.TypeCode(elementTypes)
	dims := append(slices.Clip(t.Shape), 0) // the library wants a pointer even for a scalar, which has no axes
	if !t.OnDevice {
		err = api.WrapHost(element, len(t.Shape), &dims[0], t.Handle, &tensor).err()
		return tensor, err
	}
	memoryType := "OCL_BUFFER"
	if t.USM {
		memoryType = "USM_USER_BUFFER"
	}
	parameters := []any{"SHARED_MEM_TYPE", memoryType, "MEM_HANDLE", t.Handle}
	err = api.WrapRemote(m.context.handle, element, len(t.Shape), &dims[0], len(parameters), &tensor, parameters...).err()
	return tensor, err
}

func copyOut(request uintptr, index int) (modelio.Array, error) {
	var (
		tensor  uintptr
		s       shape
		element int32
		data    unsafe.Pointer
	)
	if err := api.GetOutput(request, index, &tensor).err(); err != nil {
		return modelio.Array{}, err
	}
	defer api.FreeTensor(tensor)
	defer api.FreeShape(&s)
	// Asking for a scalar's shape gives invalidParameter, and leaves the shape empty.
	if got := api.TensorShape(tensor, &s); got != 0 && got != invalidParameter {
		return modelio.Array{}, got.err()
	}
	if err := cmp.Or(api.TensorType(tensor, &element).err(), api.TensorData(tensor, &data).err()); err != nil {
		return modelio.Array{}, err
	}
	return foreign.Copy(elementTypes[element], unsafe.Slice(s.dims, s.rank), data)
}

// Close frees the model and its requests.
func (m *Compiled) Close() {
	for _, request := range slices.Concat(m.intoOurMemory.idle, m.toHost.idle) {
		api.FreeRequest(request)
	}
	api.FreeCompiled(m.handle)
}
