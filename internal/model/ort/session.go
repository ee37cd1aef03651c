package ort

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/model/foreign"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
)

// Options say how a model is loaded.
type Options struct {
	// CUDA holds the CUDA provider's options. Without any, the model runs on the CPU.
	CUDA map[string]string
	// GPU is the number of the CUDA device.
	GPU int
	// Threads work on one operator, the calling one among them.
	Threads int
	// Optimized is set for a file that was written through SaveOptimized.
	Optimized     bool
	SaveOptimized string
}

// Session is a loaded model with one input. Run is safe for concurrent use.
type Session struct {
	handle, host, device uintptr
	input, outputs       **byte
	count                int
}

// NewSession loads a file, whose input and outputs have those names.
func (l *Library) NewSession(path, input string, outputs []string, o Options) (*Session, error) {
	const allocatorDevice, memoryDefault, optimizeNone = 0, 0, 0
	var options uintptr
	if err := api.CreateSessionOptions(&options).err(); err != nil {
		return nil, err
	}
	defer api.ReleaseSessionOptions(options)
	s := &Session{input: cStrings(input), outputs: cStrings(outputs...), count: len(outputs)}
	err := cmp.Or(
		api.SetLogSeverityLevel(options, logFatal).err(),
		api.SetIntraOpNumThreads(options, int32(o.Threads)).err(),
		// Spinning threads would take the decoders' cores.
		api.AddSessionConfigEntry(options, "session.intra_op.allow_spinning", "0").err(),
		api.SetOptimizedModelFilePath(options, o.SaveOptimized).err(),
		api.CreateMemoryInfo("Cpu", allocatorDevice, 0, memoryDefault, &s.host).err(),
	)
	if o.Optimized {
		err = cmp.Or(err, api.SetGraphOptimizationLevel(options, optimizeNone).err())
	}
	if o.CUDA != nil {
		err = cmp.Or(err, appendCUDA(options, o), api.CreateMemoryInfo("Cuda", allocatorDevice, int32(o.GPU), memoryDefault, &s.device).err())
	}
	if err == nil {
		err = api.CreateSession(l.env, path, options, &s.handle).err()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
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
		keys, values = append(keys, key), append(values, value)
	}
	if err := api.UpdateCUDAOptions(cuda, cStrings(keys...), cStrings(values...), len(keys)).err(); err != nil {
		return err
	}
	return api.AppendCUDAProvider(options, cuda).err()
}

// Run writes the outputs into the given memory, or without any returns copies of them on the host. It returns once
// the device has finished.
func (s *Session) Run(input foreign.Tensor, into []foreign.Tensor) ([]foreign.Array, error) {
	values := make([]uintptr, 1+s.count)
	defer func() {
		for _, value := range values {
			api.ReleaseValue(value)
		}
	}()
	for i, t := range append([]foreign.Tensor{input}, into...) {
		place := s.host
		if t.OnDevice {
			place = s.device
		}
		if err := api.CreateTensor(place, t.Handle, t.Size, unsafe.SliceData(t.Shape), len(t.Shape), t.Code(onnx.Types), &values[i]).err(); err != nil {
			return nil, err
		}
	}
	if err := api.Run(s.handle, 0, s.input, &values[0], 1, s.outputs, s.count, &values[1]).err(); err != nil || into != nil {
		return nil, err
	}
	arrays := make([]foreign.Array, s.count)
	for i := range arrays {
		var err error
		if arrays[i], err = copyOut(values[1+i]); err != nil {
			return nil, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return arrays, nil
}

func copyOut(value uintptr) (foreign.Array, error) {
	var (
		info    uintptr
		element int32
		rank    int
		data    unsafe.Pointer
	)
	if err := api.GetTypeAndShape(value, &info).err(); err != nil {
		return foreign.Array{}, err
	}
	defer api.ReleaseTypeAndShape(info)
	err := cmp.Or(api.GetElementType(info, &element).err(), api.GetDimensionsCount(info, &rank).err(), api.GetTensorData(value, &data).err())
	shape := make([]int, rank)
	if err := cmp.Or(err, api.GetDimensions(info, unsafe.SliceData(shape), rank).err()); err != nil {
		return foreign.Array{}, err
	}
	return foreign.Copy(onnx.Types[element], shape, data)
}

// Close frees the session.
func (s *Session) Close() {
	api.ReleaseSession(s.handle)
	api.ReleaseMemoryInfo(s.host)
	api.ReleaseMemoryInfo(s.device)
}
