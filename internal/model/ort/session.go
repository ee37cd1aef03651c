package ort

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/model/foreign"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
)

// Options say how a model is loaded.
type Options struct {
	// CUDA holds the CUDA provider's options. If it is nil, the model runs on the CPU.
	CUDA map[string]string
	// GPU is the number of the CUDA device.
	GPU int
	// Threads is the number of threads that work on one operator, including the calling thread.
	Threads int
	// SkipOptimizers names graph optimisers not to run, separated by semicolons.
	SkipOptimizers string
	// Optimized is set for a file that was written through SaveOptimized.
	Optimized bool
	// SaveOptimized, if set, is the path to write the optimised graph to.
	SaveOptimized string
}

// Session is a loaded model. Run is safe for concurrent use.
type Session struct {
	handle uintptr
	// hostMemory and deviceMemory are the OrtMemoryInfo that tensors are described with.
	hostMemory, deviceMemory uintptr
	inputNames, outputNames  **byte
	inputCount, outputCount  int
}

// NewSession loads a model's file. inputs and outputs are the names of the model's ports.
func (l *Library) NewSession(path string, inputs, outputs []string, o Options) (*Session, error) {
	var options uintptr
	if err := api.CreateSessionOptions(&options).err(); err != nil {
		return nil, err
	}
	defer api.ReleaseSessionOptions(options)
	if err := o.apply(options); err != nil {
		return nil, err
	}
	s := &Session{
		inputNames: cStrings(inputs...), inputCount: len(inputs),
		outputNames: cStrings(outputs...), outputCount: len(outputs),
	}
	if err := s.describeMemory(o); err != nil {
		s.Close()
		return nil, err
	}
	if err := api.CreateSession(l.env, path, options, &s.handle).err(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) describeMemory(o Options) error {
	const deviceAllocator, defaultMemory = 0, 0 // OrtDeviceAllocator and OrtMemTypeDefault
	if err := api.CreateMemoryInfo("Cpu", deviceAllocator, 0, defaultMemory, &s.hostMemory).err(); err != nil {
		return err
	}
	if o.CUDA == nil {
		return nil
	}
	return api.CreateMemoryInfo("Cuda", deviceAllocator, int32(o.GPU), defaultMemory, &s.deviceMemory).err()
}

// apply writes the options into an OrtSessionOptions.
func (o Options) apply(options uintptr) error {
	const disableAll = 0 // ORT_DISABLE_ALL
	err := cmp.Or(
		api.SetLogSeverityLevel(options, logFatal).err(),
		api.SetIntraOpNumThreads(options, int32(o.Threads)).err(),
		// Spinning threads would take the decoders' cores.
		api.AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0").err(),
		api.AddSessionConfigEntry(options, "optimization.disable_specified_optimizers", o.SkipOptimizers).err(),
		api.SetOptimizedModelFilePath(options, o.SaveOptimized).err(),
	)
	if err != nil {
		return err
	}
	if o.Optimized {
		if err := api.SetGraphOptimizationLevel(options, disableAll).err(); err != nil {
			return err
		}
	}
	if o.CUDA != nil {
		return appendCUDA(options, o)
	}
	return nil
}

func appendCUDA(options uintptr, o Options) error {
	preloadCUDA()
	var cuda uintptr
	if err := api.CreateCUDAOptions(&cuda).err(); err != nil {
		return err
	}
	defer api.ReleaseCUDAOptions(cuda)
	keys, values := []string{"device_id"}, []string{fmt.Sprint(o.GPU)}
	for key, value := range o.CUDA {
		keys = append(keys, key)
		values = append(values, value)
	}
	if err := api.UpdateCUDAOptions(cuda, cStrings(keys...), cStrings(values...), len(keys)).err(); err != nil {
		return err
	}
	return api.AppendCUDAProvider(options, cuda).err()
}

// Run writes the outputs into the given tensors. If there are none, it returns copies of the outputs on the host. It
// returns once the device has finished.
func (s *Session) Run(inputs, into []foreign.Tensor) ([]modelio.Array, error) {
	if len(inputs) != s.inputCount {
		return nil, fmt.Errorf("it takes %d inputs, not %d", s.inputCount, len(inputs))
	}
	// values holds the OrtValue of each input and then of each output. The library allocates the outputs that are 0.
	values := make([]uintptr, s.inputCount+s.outputCount)
	outputs := values[s.inputCount:]
	defer func() {
		for _, value := range values {
			api.ReleaseValue(value)
		}
	}()
	for i, t := range slices.Concat(inputs, into) {
		if err := s.wrap(t, &values[i]); err != nil {
			return nil, err
		}
	}
	err := api.Run(s.handle, 0, s.inputNames, &values[0], s.inputCount, s.outputNames, s.outputCount, &outputs[0]).err()
	if err != nil {
		return nil, err
	}
	if into != nil {
		return nil, nil
	}
	arrays := make([]modelio.Array, s.outputCount)
	for i := range arrays {
		if arrays[i], err = copyOut(outputs[i]); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return arrays, nil
}

// wrap makes an OrtValue over our memory.
func (s *Session) wrap(t foreign.Tensor, value *uintptr) error {
	memory := s.hostMemory
	if t.OnDevice {
		memory = s.deviceMemory
	}
	element := t.TypeCode(onnx.Types)
	return api.CreateTensor(memory, t.Handle, t.Size, unsafe.SliceData(t.Shape), len(t.Shape), element, value).err()
}

func copyOut(value uintptr) (modelio.Array, error) {
	var (
		info    uintptr
		element int32
		rank    int
		data    unsafe.Pointer
	)
	if err := api.GetTypeAndShape(value, &info).err(); err != nil {
		return modelio.Array{}, err
	}
	defer api.ReleaseTypeAndShape(info)
	err := cmp.Or(
		api.GetElementType(info, &element).err(),
		api.GetDimensionsCount(info, &rank).err(),
		api.GetTensorData(value, &data).err(),
	)
	if err != nil {
		return modelio.Array{}, err
	}
	shape := make([]int, rank)
	if err := api.GetDimensions(info, unsafe.SliceData(shape), rank).err(); err != nil {
		return modelio.Array{}, err
	}
	return foreign.Copy(onnx.Types[element], shape, data)
}

// Close frees the session.
func (s *Session) Close() {
	api.ReleaseSession(s.handle)
	api.ReleaseMemoryInfo(s.hostMemory)
	api.ReleaseMemoryInfo(s.deviceMemory)
}
