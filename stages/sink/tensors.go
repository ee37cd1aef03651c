package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// TensorConfig says where tensors go.
type TensorConfig struct {
	// Path is a file, [Stdout], or a folder (see [IsFolder]) that gets a file for each input.
	Path string
	// Format defaults to the file's extension, to Raw on standard output, and in a folder to NPY (Safetensors for bf16).
	Format Format
	// Index, if set, gets a JSON line for each frame, with the file and row that hold it.
	Index string
	// Spec made the tensors.
	Spec convert.Spec
	// Reshaped says that a kernel has given the rows a shape of their own, so that only the spec's DType still holds.
	Reshaped bool
	// Inputs are those that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder be resumed.
	Settings Settings
	// Source is how the inputs are read. Resuming asks web servers with its Timeout and Insecure.
	Source source.Config
	// OnNote, if set, hears where a file has gone that is not where the user would look for it.
	OnNote func(string)
}

func (c TensorConfig) format() Format {
	switch {
	case c.Format != "":
		return c.Format
	case c.Path == Stdout:
		return Raw
	case !IsFolder(c.Path):
		return formatOf(c.Path)
	case c.Spec.DType == interop.BF16:
		return Safetensors
	}
	return NPY
}

// Validate reports the first thing that is wrong with the config.
func (c TensorConfig) Validate() error {
	format := c.format()
	switch err := choice.Check("format", cmp.Or(format, "none"), NPY, Safetensors, PNG, Raw); {
	case c.Format != "" && err != nil:
		return err
	case err != nil:
		return fmt.Errorf("output %q: want a name that ends in .npy, .safetensors, .png or .raw, a folder that ends in /, or -", c.Path)
	case format == PNG && c.Reshaped:
		return errors.New("the kernel gives its output a shape of its own, which a PNG cannot show: write .npy")
	case format == NPY && c.Spec.DType == interop.BF16:
		return errors.New("an .npy file cannot hold bf16: write .safetensors")
	}
	return cmp.Or(format.checkStream(c.Path), atomicfile.CheckOverwrites(c.Inputs, append(outputPaths(c.Path, c.Inputs, string(format)), c.Index)...))
}

// Tensors writes tensors' rows, frames first.
type Tensors struct {
	rows  *rowWriter
	dtype interop.DType
}

// CreateTensors fails at once if the output cannot be written. Close must follow.
func CreateTensors(ctx context.Context, config TensorConfig) (*Tensors, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	o := newOutputs(ctx, config.Inputs, config.Source, config.OnNote)
	rows, err := createRowWriter(o, config.Path, config.format(), config.Index, config.Settings)
	if err != nil {
		return nil, err
	}
	spec := config.Spec.Resolve(nil)
	if !config.Reshaped {
		rows.spec = &spec
	}
	return &Tensors{rows, spec.DType}, nil
}

// sizedBy returns the spec with the size of one of its tensors' rows.
func sizedBy(spec convert.Spec, row []int) convert.Spec {
	if spec.Height, spec.Width = row[1], row[2]; spec.Layout == convert.NHWC {
		spec.Height, spec.Width = row[0], row[1]
	}
	return spec
}

func (t *Tensors) fits(shape []int, frames int) bool {
	if t.rows.spec == nil {
		return len(shape) > 0 && shape[0] == frames
	}
	return len(shape) == 4 && slices.Equal(shape, sizedBy(*t.rows.spec, shape[1:]).Shape(frames))
}

// Write adds a tensor's rows, which hold the frames with those stamps.
func (t *Tensors) Write(tensor *interop.Tensor, stamps []interop.Stamp) (err error) {
	shape := tensor.Shape()
	if !t.fits(shape, len(stamps)) || tensor.DType() != t.dtype {
		return fmt.Errorf("a %s tensor of shape %v is not %d frames of the output's spec", tensor.DType(), shape, len(stamps))
	}
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, tensor.Unmap()) }()
	rowBytes := len(data) / len(stamps)
	for i, stamp := range stamps {
		row := []infer.Array{{Name: "frames", DType: t.dtype, Shape: shape[1:], Data: data[i*rowBytes:][:rowBytes]}}
		t.rows.journal.saw(stamp)
		endsRun := i+1 == len(stamps) || stamps[i+1].Input != stamp.Input
		if err := t.rows.write(stamp, jsonline.Index{FrameFields: jsonline.FieldsOf(stamp)}, row, endsRun); err != nil {
			return err
		}
	}
	return nil
}

// Resume reports whether an earlier job has finished an input, with the same settings. If so, the input is in this
// job's index, and needs no reading and no ending.
func (t *Tensors) Resume(input int) (bool, error) { return t.rows.resume(input) }

// EndInput ends an input's own file, in a folder. A shared output keeps the rows that it has, and EndInput fails for
// an input whose rows were left out of it because of their size. Give Discard or KeepPartial for an input that has failed.
func (t *Tensors) EndInput(input int, ending Ending) error {
	err := t.rows.journal.end(input, ending, func(ending Ending) error { return t.rows.endInput(input, ending) })
	t.rows.files.inputEnded(ending, err)
	return err
}

// Close ends whatever is still open, and the index. An output with no rows is discarded.
func (t *Tensors) Close(ending Ending) error { return t.rows.close(ending) }
