package ov

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/model/foreign"
)

// Target says where and how a model is compiled.
type Target struct {
	// Context, if set, stands for Device.
	Device  string
	Context *Context
	// Shape is the input's, with −1 for what varies.
	Shape      []int
	Properties map[string]string
}

// Compiled is a model with one input. Run is safe for concurrent use.
type Compiled struct {
	// Requests is how many runs at once fill the device.
	Requests int

	handle  uintptr
	context *Context
	outputs int

	mu sync.Mutex
	// A request keeps the outputs that it was given, so those that write into our memory are kept apart.
	idle map[bool][]uintptr
}

// Compile reads an ONNX or IR file that has so many outputs.
func (c *Core) Compile(path string, outputs int, target Target) (*Compiled, error) {
	var model uintptr
	if err := api.ReadModel(c.handle, path, nil, &model).err(); err != nil {
		return nil, err
	}
	defer api.FreeModel(model)
	dims := make([]dimension, len(target.Shape))
	for i, n := range target.Shape {
		dims[i] = dimension{max(n, 0), n}
	}
	if err := api.Reshape(model, new(0), &partialShape{dimension{len(dims), len(dims)}, &dims[0]}, 1).err(); err != nil {
		return nil, err
	}

	var properties []any
	for key, value := range target.Properties {
		properties = append(properties, key, value)
	}
	m := &Compiled{context: target.Context, outputs: outputs, idle: map[bool][]uintptr{}}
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
	m.Requests, _ = strconv.Atoi(take(text))
	m.Requests = max(m.Requests, 1)
	return m, nil
}

func (m *Compiled) request(bound bool) (request uintptr, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if idle := m.idle[bound]; len(idle) > 0 {
		m.idle[bound] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	err = api.CreateRequest(m.handle, &request).err()
	return request, err
}

// Run writes the outputs into the given memory, or without any returns copies of them on the host.
func (m *Compiled) Run(input foreign.Tensor, into []foreign.Tensor) ([]foreign.Array, error) {
	request, err := m.request(into != nil)
	if err != nil {
		return nil, err
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.idle[into != nil] = append(m.idle[into != nil], request)
	}()
	err = m.bind(api.SetInput, request, 0, input)
	for i, output := range into {
		err = cmp.Or(err, m.bind(api.SetOutput, request, i, output))
	}
	if err == nil {
		err = api.Start(request).err()
	}
	if err == nil {
		err = api.Wait(request).err()
	}
	if err != nil || into != nil {
		return nil, err
	}
	arrays := make([]foreign.Array, m.outputs)
	for i := range arrays {
		if arrays[i], err = copyOut(request, i); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return arrays, nil
}

func (m *Compiled) bind(set func(uintptr, int, uintptr) status, request uintptr, index int, t foreign.Tensor) error {
	var (
		tensor uintptr
		s      status
	)
	dims := &append(slices.Clip(t.Shape), 0)[0] // a scalar's must not be nil either
	if t.OnDevice {
		kind := map[bool]string{true: "USM_USER_BUFFER", false: "OCL_BUFFER"}[t.USM]
		s = api.WrapRemote(m.context.handle, t.Code(Types), len(t.Shape), dims, 4, &tensor, "SHARED_MEM_TYPE", kind, "MEM_HANDLE", t.Handle)
	} else {
		s = api.WrapHost(t.Code(Types), len(t.Shape), dims, t.Handle, &tensor)
	}
	if err := s.err(); err != nil {
		return err
	}
	defer api.FreeTensor(tensor)
	return set(request, index, tensor).err()
}

func copyOut(request uintptr, index int) (foreign.Array, error) {
	var (
		tensor  uintptr
		s       shape
		element int32
		data    unsafe.Pointer
	)
	if err := api.GetOutput(request, index, &tensor).err(); err != nil {
		return foreign.Array{}, err
	}
	defer api.FreeTensor(tensor)
	defer api.FreeShape(&s)
	const invalidParameter = -14 // what a scalar's shape gives
	if got := api.TensorShape(tensor, &s); got != 0 && got != invalidParameter {
		return foreign.Array{}, got.err()
	}
	if err := cmp.Or(api.TensorType(tensor, &element).err(), api.TensorData(tensor, &data).err()); err != nil {
		return foreign.Array{}, err
	}
	return foreign.Copy(Types[element], unsafe.Slice(s.dims, s.rank), data)
}

// Close frees the model and its requests.
func (m *Compiled) Close() {
	for _, requests := range m.idle {
		for _, request := range requests {
			api.FreeRequest(request)
		}
	}
	api.FreeCompiled(m.handle)
}
