package kernel

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// Args holds a run's arguments by their parameters' names. Each [Kind] says what it takes, and nil leaves one out.
type Args map[string]any

// Outputs holds what a run made, by the parameters' names. Outputs that it was given are not in it.
type Outputs struct {
	// Tensors has every kind but images.
	Tensors map[string]*interop.Tensor
	// Frames are in host memory. They have the stamp of the first image that was read, and its colour and pixel aspect
	// if they have its format.
	Frames map[string]*interop.Frame
}

// Release releases them all.
func (o Outputs) Release() {
	for _, tensor := range o.Tensors {
		tensor.Release()
	}
	for _, frame := range o.Frames {
		frame.Release()
	}
}

// Run queues the kernel, after the validators if a format has changed. The caller releases the outputs.
//
// It returns once the work is queued, unless eight runs are in flight or the kernel writes an image. The arguments
// stay the caller's, who may release them at once: frames are retained until the run has been waited for, and every
// tensor's methods, its last release among them, wait for it. A frame that is written must not be a decoder's, which
// may still predict others from it.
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

// values returns one for each parameter, and the formats of those that are given.
func (k *Kernel) values(args Args) (values []value, given Formats, err error) {
	if err := checkNames(k.params, args); err != nil {
		return nil, nil, err
	}
	values, given = make([]value, len(k.params)), Formats{}
	for i, p := range k.params {
		switch arg := args[p.Name]; {
		case arg != nil:
			values[i], err = k.valueOf(p, arg)
			given[p.Name] = values[i].format
		case p.byValue() && p.Optional:
			values[i].bytes = make([]byte, p.DType.ByteSize())
		case p.byValue():
			err = errMissing
		}
		if err != nil {
			return nil, nil, p.named(err)
		}
		for j, other := range k.params[:i] {
			if values[i].tensor != nil && values[i].tensor == values[j].tensor && (p.Direction == Out || other.Direction == Out) {
				return nil, nil, fmt.Errorf("%s and %s are one tensor, and an output starts as zeros: declare it inout", other.Name, p.Name)
			}
		}
	}
	return values, given, nil
}

func (k *Kernel) makeOutputs(values []value, plan *plan, made Outputs) error {
	for i, p := range k.params {
		format, present := plan.all[p.Name]
		if _, isGiven := plan.given[p.Name]; isGiven || !present {
			continue
		}
		if p.Kind == Image {
			values[i].frame = k.frameLike(values, format)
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
		values[i].tensor, made.Tensors[p.Name] = tensor, tensor
	}
	return nil
}

func (k *Kernel) frameLike(values []value, format Format) *interop.Frame {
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
		if from.Orientation.Transpose && frame.PixelAspect != 0 {
			frame.PixelAspect = 1 / frame.PixelAspect
		}
		break
	}
	return frame
}

func (k *Kernel) submit(values []value, plan *plan) (*compute.Work, error) {
	var (
		arrays   []*compute.Array
		canvases []*canvas
		work     = k.entry.device.Begin()
	)
	for _, v := range values {
		if v.tensor != nil {
			arrays = append(arrays, (*compute.Array)(v.tensor))
		}
	}
	err := work.SubmitOn(arrays, func(buffers map[*compute.Array]*compute.Buffer) {
		var args []any
		for i, p := range k.params {
			switch v := values[i]; {
			case v.frame == nil:
				args = append(args, p.arguments(work, v, plan.all[p.Name], buffers[(*compute.Array)(v.tensor)])...)
			case p.Direction == In:
				args = append(args, placeImage(work, v.frame)...)
			default:
				c := newCanvas(work, v.frame)
				canvases, args = append(canvases, c), append(args, c.buffer, describeImage(v.frame, c.places, sampleBytes(planes.Layout(v.frame.Format))).bytes())
			}
		}
		k.entry.Launch(work, plan.items, args)
		for _, c := range canvases {
			c.fetch(work, k.entry.device)
		}
	})
	// A host frame has no event to order its readers by.
	if err == nil && canvases != nil {
		err = work.Wait()
	}
	return work, err
}

// arguments are the kernel's for anything but a frame. The buffer is the value's tensor's, or nil.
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
