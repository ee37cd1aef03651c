package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Transform runs a source's only kernel on the tensors that a [convert.Spec] describes. It is safe for concurrent use.
//
// The kernel gets a work-item for each element of the input. It either writes a new tensor, or works in place:
//
//	(global const vi_element *in, global vi_element *out)
//	(global vi_element *data)
//
// vi_element is the spec's element type. Either list of arguments may end with a vi_batch, which describes the input.
//
// A new tensor starts as zeros, and has the input's type and shape. A pragma can give it another type, and perhaps
// another shape for each frame's row:
//
//	#pragma vidinfer output i32 channels 256
type Transform struct {
	entry *entry
	// label names the source in errors.
	label string
	spec  convert.Spec
	// output is the zero value if the source has no pragma.
	output outputPragma

	inPlace, takesBatch bool
}

// batchInfo matches the header's vi_batch byte for byte.
type batchInfo struct {
	count                                            int64
	frames, channels, height, width, channelsLast, _ int32
}

func (b batchInfo) bytes() []byte { return compute.Cast[byte]([]batchInfo{b}) }

// TransformOutput tells what a transform of this source would return, without compiling the source. dtype is the
// element type. reshaped is true if the pragma gives the rows a shape, so that they are no longer the spec's pictures.
func (s Source) TransformOutput(spec convert.Spec) (dtype interop.DType, reshaped bool, err error) {
	output, err := s.pragma()
	return cmp.Or(output.dtype, spec.Resolve(nil).DType), len(output.axes) > 0, err
}

// NewTransform builds a transform, and checks its kernel's arguments. If the source does not compile, the error holds
// the compiler's log. The caller must close the transform.
func NewTransform(device *interop.Device, source Source, spec convert.Spec) (*Transform, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if spec.ClipLength > 0 {
		return nil, errors.New("a transform takes a frame in each row: use a Kernel for clips")
	}
	output, err := source.pragma()
	if err != nil {
		return nil, err
	}
	t := &Transform{label: source.name(), spec: spec.Resolve(nil), output: output}
	build := func(context *cl.Context) (*cl.UserProgram, error) { return source.build(context, t.macros()) }
	t.entry, err = openEntry(device, "", build)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.label, err)
	}
	if err := t.matchArguments(); err != nil {
		t.Close()
		return nil, fmt.Errorf("%s: kernel %s%s: %w", t.label, t.entry.Name, signature(t.entry.UserKernel), err)
	}
	return t, nil
}

// macros returns the compiler options that define vi_element and VI_WHITE. VI_WHITE is the value of white before any
// normalisation.
func (t *Transform) macros() string {
	white := 1
	if t.spec.DType == interop.U8 {
		white = 255
	}
	return fmt.Sprintf("-D vi_element=%s -D VI_WHITE=%d.0f", cTypes[t.spec.DType], white)
}

func (t *Transform) outputType() interop.DType { return cmp.Or(t.output.dtype, t.spec.DType) }

// matchArguments checks the kernel's arguments, and sets inPlace and takesBatch from them.
func (t *Transform) matchArguments() error {
	pointers := t.entry.Arguments
	if last := len(pointers) - 1; last >= 0 && pointers[last].Type == "vi_batch" {
		pointers = pointers[:last]
		t.takesBatch = true
	}
	isOther := func(a cl.Argument) bool { return a.Space != cl.Global || !strings.HasSuffix(a.Type, "*") }
	if len(pointers) == 0 || len(pointers) > 2 || slices.ContainsFunc(pointers, isOther) {
		return errors.New("want (global const vi_element *in, global vi_element *out), and then perhaps a vi_batch")
	}
	t.inPlace = len(pointers) == 1

	in, out := pointers[0], pointers[len(pointers)-1]
	inType, outType := t.spec.DType, t.outputType()
	group := t.entry.Group
	switch {
	case !isCompatible(strings.TrimSuffix(in.Type, "*"), inType):
		return fmt.Errorf("the tensor is %s, so %s must point to %s or vi_element", inType, in.Name, cTypes[inType])
	case t.inPlace && t.output.dtype != "":
		return errors.New("it declares an output, so it needs a second pointer for that")
	case out.Const:
		return fmt.Errorf("%s is the output, so it cannot be const", out.Name)
	case !isCompatible(strings.TrimSuffix(out.Type, "*"), outType):
		return fmt.Errorf(`the output is %s, so %s must point to %s: "#pragma vidinfer output DTYPE" gives it another type`,
			outType, out.Name, cTypes[outType])
	case max(group[1], group[2]) > 1:
		return fmt.Errorf("it requires groups of %v, and a transform's work-items are in a line", group)
	case group[0] > 1 && !t.takesBatch:
		return errors.New("whole groups may pass the last element, so it needs a vi_batch to compare with its count")
	}
	return nil
}

// Apply runs the kernel on a tensor of the transform's spec, which may have any number of frames and any picture size.
// The caller releases the output. If the kernel works in place, the output is the input tensor, retained once more.
//
// Apply returns as soon as the work is queued, and the methods of both tensors wait for the work.
func (t *Transform) Apply(in *interop.Tensor) (*interop.Tensor, error) {
	var out *interop.Tensor
	err := t.entry.run(func() (*compute.Work, error) {
		batch, err := t.describe(in)
		if err != nil {
			return nil, err
		}
		out, err = t.newOutput(in, batch)
		if err != nil {
			return nil, err
		}
		return t.submit(in, out, batch)
	})
	if err != nil {
		if out != nil {
			out.Release()
		}
		return nil, fmt.Errorf("%s: %w", t.label, err)
	}
	return out, nil
}

// describe checks that a tensor fits the transform's spec, and returns the tensor's vi_batch.
func (t *Transform) describe(in *interop.Tensor) (batchInfo, error) {
	if err := t.entry.checkTensor(in); err != nil {
		return batchInfo{}, err
	}
	shape := in.Shape()
	mismatch := func() error {
		return fmt.Errorf("a %s tensor of shape %v is not of the transform's spec", in.DType(), shape)
	}
	if len(shape) != 4 {
		return batchInfo{}, mismatch()
	}
	frames, channels, height, width := shape[0], shape[1], shape[2], shape[3]
	if t.spec.Layout == convert.NHWC {
		height, width, channels = shape[1], shape[2], shape[3]
	}
	spec := t.spec
	spec.Width, spec.Height = width, height
	if in.DType() != spec.DType || !slices.Equal(shape, spec.Shape(frames)) || frames > convert.MaxBatch {
		return batchInfo{}, mismatch()
	}
	return batchInfo{
		count:        int64(product(shape)),
		frames:       int32(frames),
		channels:     int32(channels),
		height:       int32(height),
		width:        int32(width),
		channelsLast: flag(spec.Layout == convert.NHWC),
	}, nil
}

func (t *Transform) newOutput(in *interop.Tensor, batch batchInfo) (*interop.Tensor, error) {
	switch {
	case t.inPlace:
		return in.Retain(), nil
	case len(t.output.axes) == 0:
		return in.Device().NewTensor(t.outputType(), in.Shape()...)
	}
	return in.Device().NewTensor(t.outputType(), t.output.shape(batch)...)
}

func (t *Transform) submit(in, out *interop.Tensor, batch batchInfo) (*compute.Work, error) {
	from, to := (*compute.Array)(in), (*compute.Array)(out)
	work := t.entry.device.Begin()
	return work, work.SubmitOn([]*compute.Array{from, to}, func(buffers map[*compute.Array]*compute.Buffer) {
		args := []any{buffers[from]}
		if !t.inPlace {
			work.Do(func(q compute.Queue) error { return q.Clear(buffers[to], out.ByteSize()) })
			args = append(args, buffers[to])
		}
		if t.takesBatch {
			args = append(args, batch.bytes())
		}
		t.entry.Launch(work, [3]int{int(batch.count), 1, 1}, args)
	})
}

// Close waits for the queued runs, and frees the program. The outputs of earlier runs stay valid. Close may be called
// more than once.
func (t *Transform) Close() { t.entry.close() }
