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

// Transform runs a source's only kernel on the tensors that a spec makes. It is safe for concurrent use.
//
// The kernel has a work-item for each element of the input, and one of these lists of arguments:
//
//	(global const vi_element *in, global vi_element *out)
//	(global vi_element *data)
//
// A vi_batch, which describes the input, may follow either. vi_element is the spec's type. The output starts as zeros,
// and is like the input unless a line such as this gives its type, and perhaps the shape of each frame's row:
//
//	#pragma vidinfer output i32 channels 256
type Transform struct {
	entry  *entry
	label  string
	spec   convert.Spec
	output outputPragma

	inPlace, takesBatch bool
}

// batchInfo is the header's vi_batch.
type batchInfo struct {
	count                                            int64
	frames, channels, height, width, channelsLast, _ int32
}

func (b batchInfo) bytes() []byte { return compute.Cast[byte]([]batchInfo{b}) }

// TransformOutput says what a transform of this source would give, without compiling it: the elements' type, and whether
// its rows have a shape of their own and so are no longer the spec's pictures.
func (s Source) TransformOutput(spec convert.Spec) (dtype interop.DType, reshaped bool, err error) {
	output, err := s.pragma()
	return cmp.Or(output.dtype, spec.Resolve(nil).DType), len(output.axes) > 0, err
}

// NewTransform builds a transform, and checks its kernel's arguments. The error for a source that does not compile holds the
// compiler's log. Close must follow.
func NewTransform(device *interop.Device, source Source, spec convert.Spec) (f *Transform, err error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if spec.ClipLength > 0 {
		return nil, errors.New("a transform takes a frame in each row: use a Kernel for clips")
	}
	f = &Transform{label: source.name(), spec: spec.Resolve(nil)}
	if f.output, err = source.pragma(); err != nil {
		return nil, err
	}
	build := func(c *cl.Context) (*cl.UserProgram, error) {
		// White is before any normalising.
		white := map[bool]int{false: 1, true: 255}[f.spec.DType == interop.U8]
		return source.build(c, fmt.Sprintf("-D vi_element=%s -D VI_WHITE=%d.0f", cTypes[f.spec.DType], white))
	}
	if f.entry, err = openEntry(device, "", build); err != nil {
		return nil, fmt.Errorf("%s: %w", f.label, err)
	}
	if err := f.matchArguments(); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: kernel %s%s: %w", f.label, f.entry.Name, signature(f.entry.UserKernel), err)
	}
	f.output.dtype = cmp.Or(f.output.dtype, f.spec.DType)
	return f, nil
}

func (f *Transform) matchArguments() error {
	pointers, group := f.entry.Arguments, f.entry.Group
	if last := len(pointers) - 1; last >= 0 && pointers[last].Type == "vi_batch" {
		pointers, f.takesBatch = pointers[:last], true
	}
	f.inPlace = len(pointers) == 1
	if len(pointers) == 0 || len(pointers) > 2 || slices.ContainsFunc(pointers, func(a cl.Argument) bool {
		return a.Space != cl.Global || !strings.HasSuffix(a.Type, "*")
	}) {
		return errors.New("want (global const vi_element *in, global vi_element *out), and then perhaps a vi_batch")
	}
	in, out := pointers[0], pointers[len(pointers)-1]
	switch written := cmp.Or(f.output.dtype, f.spec.DType); {
	case !spells(strings.TrimSuffix(in.Type, "*"), f.spec.DType):
		return fmt.Errorf("the tensor is %s, so %s must point to %s or vi_element", f.spec.DType, in.Name, cTypes[f.spec.DType])
	case f.inPlace && f.output.dtype != "":
		return errors.New("it declares an output, so it needs a second pointer for that")
	case out.Const:
		return fmt.Errorf("%s is the output, so it cannot be const", out.Name)
	case !spells(strings.TrimSuffix(out.Type, "*"), written):
		return fmt.Errorf("the output is %s, so %s must point to %s: \"#pragma vidinfer output DTYPE\" gives it another type", written, out.Name, cTypes[written])
	case max(group[1], group[2]) > 1:
		return fmt.Errorf("it requires groups of %v, and a transform's work-items are in a line", group)
	case group[0] > 1 && !f.takesBatch:
		return errors.New("whole groups may pass the last element, so it needs a vi_batch to compare with its count")
	}
	return nil
}

// Apply returns the transform's output for a tensor of its spec, at any size. That is the same tensor, retained, if the
// kernel works in place. It returns once the work is queued, and both tensors' methods wait for it.
func (f *Transform) Apply(in *interop.Tensor) (out *interop.Tensor, err error) {
	err = f.entry.run(func() (*compute.Work, error) {
		batch, err := f.describe(in)
		if err != nil {
			return nil, err
		}
		if out, err = f.newOutput(in, batch); err != nil {
			return nil, err
		}
		return f.submit(in, out, batch)
	})
	if err == nil {
		return out, nil
	}
	if out != nil {
		out.Release()
	}
	return nil, fmt.Errorf("%s: %w", f.label, err)
}

func (f *Transform) describe(in *interop.Tensor) (batchInfo, error) {
	if err := f.entry.checkTensor(in); err != nil {
		return batchInfo{}, err
	}
	shape, spec := in.Shape(), f.spec
	if len(shape) == 4 {
		if spec.Height, spec.Width = shape[2], shape[3]; spec.Layout == convert.NHWC {
			spec.Height, spec.Width = shape[1], shape[2]
		}
	}
	if len(shape) != 4 || in.DType() != spec.DType || !slices.Equal(shape, spec.Shape(shape[0])) || shape[0] > convert.MaxBatch {
		return batchInfo{}, fmt.Errorf("a %s tensor of shape %v is not of the transform's spec", in.DType(), shape)
	}
	return batchInfo{
		count: int64(product(shape)), frames: int32(shape[0]), channels: int32(product(shape[1:]) / (spec.Height * spec.Width)),
		height: int32(spec.Height), width: int32(spec.Width), channelsLast: flag(spec.Layout == convert.NHWC),
	}, nil
}

func (f *Transform) newOutput(in *interop.Tensor, batch batchInfo) (*interop.Tensor, error) {
	switch {
	case f.inPlace:
		return in.Retain(), nil
	case len(f.output.axes) == 0:
		return in.Device().NewTensor(f.output.dtype, in.Shape()...)
	}
	return in.Device().NewTensor(f.output.dtype, f.output.shape(batch)...)
}

func (f *Transform) submit(in, out *interop.Tensor, batch batchInfo) (*compute.Work, error) {
	from, to, work := (*compute.Array)(in), (*compute.Array)(out), f.entry.device.Begin()
	return work, work.SubmitOn([]*compute.Array{from, to}, func(buffers map[*compute.Array]*compute.Buffer) {
		args := []any{buffers[from]}
		if !f.inPlace {
			work.Do(func(q compute.Queue) error { return q.Clear(buffers[to], out.ByteSize()) })
			args = append(args, buffers[to])
		}
		if f.takesBatch {
			args = append(args, batch.bytes())
		}
		f.entry.Launch(work, [3]int{int(batch.count), 1, 1}, args)
	})
}

// Close waits for the queued runs, and frees the program. Outputs stay valid. It may be repeated.
func (f *Transform) Close() { f.entry.close() }
