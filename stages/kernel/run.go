package kernel

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Args holds a run's arguments by the names of their parameters. Each [Kind] says what values it takes. A nil or
// missing value leaves the parameter out.
type Args map[string]any

// Outputs holds the outputs that a run created, by the names of their parameters. It does not hold outputs that the
// caller gave.
type Outputs struct {
	// Tensors holds the outputs of every kind but Image.
	Tensors map[string]*interop.Tensor
	// Frames holds the Image outputs, in host memory. Each frame has the stamp of the first image that the kernel read.
	// If the two have the same format, the frame also has that image's colour and pixel aspect.
	Frames map[string]*interop.Frame
}

// Release releases every tensor and frame.
func (o Outputs) Release() {
	for _, tensor := range o.Tensors {
		tensor.Release()
	}
	for _, frame := range o.Frames {
		frame.Release()
	}
}

// Run queues the kernel, after calling the validators if a format has changed. The caller releases the outputs.
//
// Run returns as soon as the work is queued, with two exceptions. If eight runs are already in flight, it waits for the
// oldest. If the kernel writes an image, it waits for this run.
//
// The caller keeps the arguments, and may release them at once. The run retains its frames until it has been waited
// for, and every method of a tensor waits for the run, including the last Release.
//
// Never let a kernel write a frame that came from a decoder, because the decoder may still predict other frames from
// it.
func (k *Kernel) Run(args Args) (Outputs, error) {
	made := Outputs{Tensors: map[string]*interop.Tensor{}, Frames: map[string]*interop.Frame{}}
	err := k.entry.run(func() (*compute.Work, error) {
		values, given, err := k.values(args)
		if err != nil {
			return nil, err
		}
		plan, err := k.verify(given)
		if err != nil {
			return nil, err
		}
		if err := k.makeOutputs(values, plan, made); err != nil {
			return nil, err
		}
		return k.submit(values, plan)
	})
	if err != nil {
		made.Release()
		return Outputs{}, k.named(err)
	}
	return made, nil
}

// values returns a value for each parameter, and the formats of the parameters that are given.
func (k *Kernel) values(args Args) ([]value, Formats, error) {
	if err := checkNames(k.params, args); err != nil {
		return nil, nil, err
	}
	values, given := make([]value, len(k.params)), Formats{}
	for i, p := range k.params {
		arg := args[p.Name]
		switch {
		case arg != nil:
			v, err := k.valueOf(p, arg)
			if err != nil {
				return nil, nil, p.named(err)
			}
			values[i] = v
			given[p.Name] = v.format
		case p.byValue() && p.Optional:
			values[i].bytes = make([]byte, p.DType.ByteSize())
		case p.byValue():
			return nil, nil, p.named(errMissing)
		}
	}
	if err := k.checkAliasing(values); err != nil {
		return nil, nil, err
	}
	return values, given, nil
}

// checkAliasing refuses an Out tensor that is also another argument, because the run clears it before the kernel
// starts.
func (k *Kernel) checkAliasing(values []value) error {
	for i, p := range k.params {
		for j, earlier := range k.params[:i] {
			sameTensor := values[i].tensor != nil && values[i].tensor == values[j].tensor
			if sameTensor && (p.Direction == Out || earlier.Direction == Out) {
				return fmt.Errorf("%s and %s are one tensor, and an output starts as zeros: declare it inout",
					earlier.Name, p.Name)
			}
		}
	}
	return nil
}

// makeOutputs creates the outputs that the caller did not give, and puts them in both values and made.
func (k *Kernel) makeOutputs(values []value, plan *plan, made Outputs) error {
	for i, p := range k.params {
		format, isUsed := plan.all[p.Name]
		_, isGiven := plan.given[p.Name]
		if isGiven || !isUsed {
			continue
		}
		if p.Kind == Image {
			values[i].frame = k.newOutputFrame(values, format)
			made.Frames[p.Name] = values[i].frame
			continue
		}
		shape := format.Shape
		if p.Kind == Scalar {
			shape = []int{1}
		}
		tensor, err := (*interop.Device)(k.entry.device).NewTensor(format.DType, shape...)
		if err != nil {
			return p.named(err)
		}
		values[i].tensor = tensor
		made.Tensors[p.Name] = tensor
	}
	return nil
}

// newOutputFrame creates a frame that inherits its metadata from the first image that the kernel reads.
func (k *Kernel) newOutputFrame(values []value, format Format) *interop.Frame {
	frame := newFrame(format)
	for i, p := range k.params {
		from := values[i].frame
		if from == nil || p.Direction == Out {
			continue
		}
		frame.Stamp = from.Stamp
		if format.equal(values[i].format) {
			frame.Color, frame.PixelAspect = from.Color, from.PixelAspect
		}
		// The output is upright, so a transposed input's pixels are turned on their side.
		if from.Orientation.Transpose && frame.PixelAspect != 0 {
			frame.PixelAspect = 1 / frame.PixelAspect
		}
		break
	}
	return frame
}

// submit queues the kernel behind the earlier work on its tensors.
func (k *Kernel) submit(values []value, plan *plan) (*compute.Work, error) {
	var arrays []*compute.Array
	for _, v := range values {
		if v.tensor != nil {
			arrays = append(arrays, (*compute.Array)(v.tensor))
		}
	}
	var written []*stagedFrame
	work := k.entry.device.Begin()
	err := work.SubmitOn(arrays, func(buffers map[*compute.Array]*compute.Buffer) {
		var args []any
		for i, p := range k.params {
			v := values[i]
			switch {
			case v.frame == nil:
				buffer := buffers[(*compute.Array)(v.tensor)]
				args = append(args, p.arguments(work, v, plan.all[p.Name], buffer)...)
			case p.Direction == In:
				args = append(args, placeImage(work, v.frame)...)
			default:
				staged := stageFrame(work, v.frame)
				written = append(written, staged)
				args = append(args, staged.arguments()...)
			}
		}
		k.entry.Launch(work, plan.items, args)
		for _, staged := range written {
			staged.download(work, k.entry.device)
		}
	})
	if err != nil {
		return nil, err
	}
	// A host frame has no event that its readers could wait for, so the frame must be complete when Run returns.
	if len(written) > 0 {
		return work, work.Wait()
	}
	return work, nil
}

// arguments returns the kernel arguments for any value but a frame, and queues the value's upload or clearing. buffer
// is the memory of the value's tensor, or nil if the value has no tensor.
func (p Param) arguments(work *compute.Work, v value, format Format, buffer *compute.Buffer) []any {
	switch {
	case p.byValue():
		return []any{v.bytes}
	case v.bytes != nil:
		buffer = work.Upload(len(v.bytes), func(bytes []byte) { copy(bytes, v.bytes) })
	case buffer != nil && p.Direction == Out:
		work.Do(func(q compute.Queue) error { return q.Clear(buffer, v.tensor.ByteSize()) })
	}
	if p.Kind == Scalar {
		return []any{buffer}
	}
	return []any{buffer, p.Kind.describe(format)}
}
