package sink

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/choice"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Format is a kind of tensor file, named by its extension.
type Format string

// The formats.
const (
	NPY Format = "npy"
	// Safetensors files hold one tensor, named "frames".
	Safetensors Format = "safetensors"
	// PNG is a contact sheet of up to 64 evenly spaced frames.
	PNG Format = "png"
	// Raw is the elements alone.
	Raw Format = "raw"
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
	// Inputs are those that the frames' stamps refer to.
	Inputs []source.Input
}

func (c TensorConfig) format() Format {
	switch {
	case c.Format != "":
		return c.Format
	case c.Path == Stdout:
		return Raw
	case !IsFolder(c.Path):
		return Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(c.Path), ".")))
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
	case format == NPY && c.Spec.DType == interop.BF16:
		return errors.New("an .npy file cannot hold bf16: write .safetensors")
	case isStream(c.Path) && (format == NPY || format == Safetensors):
		return fmt.Errorf("%s cannot go to a pipe, since its header is written last: use the format raw", format)
	}
	return CheckOverwrites(c.Inputs, append(outputPaths(c.Path, c.Inputs, string(format)), c.Index)...)
}

// Tensors writes tensors' rows, frames first.
type Tensors struct {
	format Format
	spec   convert.Spec
	// files has one for each input in a folder, and otherwise one in all.
	files  *perInput[*tensorFile]
	folder bool
	index  *index
	// misfits holds the inputs whose size is not that of the shared output.
	misfits map[int]error
}

// CreateTensors fails at once if the output cannot be written. Close must follow.
func CreateTensors(config TensorConfig) (t *Tensors, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	t = &Tensors{format: config.format(), spec: config.Spec.Resolve(nil), folder: IsFolder(config.Path), misfits: map[int]error{}}
	if t.files, err = newPerInput(config.Path, config.Inputs, string(t.format), t.createFile); err == nil && config.Index != "" {
		t.index, err = createIndex(config.Index)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close(Discard))
	}
	return t, nil
}

func (t *Tensors) createFile(path string) (*tensorFile, error) {
	f, err := createFile(path)
	return &tensorFile{file: f, name: path, owner: t}, err
}

// Write adds a tensor's rows, which hold the frames with those stamps.
func (t *Tensors) Write(tensor *interop.Tensor, stamps []interop.Stamp) (err error) {
	spec, shape := t.spec, tensor.Shape()
	if len(shape) == 4 {
		if spec.Height, spec.Width = shape[2], shape[3]; spec.Layout == convert.NHWC {
			spec.Height, spec.Width = shape[1], shape[2]
		}
	}
	if !slices.Equal(shape, spec.Shape(len(stamps))) || tensor.DType() != spec.DType {
		return fmt.Errorf("a %s tensor of shape %v is not %d frames of the output's spec", tensor.DType(), shape, len(stamps))
	}
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, tensor.Unmap()) }()
	rowBytes := len(data) / len(stamps)
	for i, stamp := range stamps {
		key := 0
		if t.folder {
			key = stamp.Input
		}
		err := t.files.use(key, func(f *tensorFile) error {
			if f.rows > 0 && (f.spec.Width != spec.Width || f.spec.Height != spec.Height) {
				t.misfits[stamp.Input] = fmt.Errorf("it is %dx%d, and %s holds %dx%d: give --size, or a folder as the output",
					spec.Width, spec.Height, f.path, f.spec.Width, f.spec.Height)
				return nil
			}
			endsRun := i+1 == len(stamps) || stamps[i+1].Input != stamp.Input
			if err := f.add(spec, data[i*rowBytes:][:rowBytes], endsRun); err != nil {
				return f.failure(err)
			}
			return t.index.add(stamp, f.name, f.rows-1)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// EndInput ends an input's own file, in a folder. A shared output keeps the rows that it has, and EndInput fails for
// an input whose rows were left out of it because of their size.
func (t *Tensors) EndInput(input int, ending Ending) error {
	if !t.folder {
		return t.misfits[input]
	}
	return t.files.end(input, ending)
}

// Close ends whatever is still open, and the index. An output with no rows is discarded.
func (t *Tensors) Close(ending Ending) error {
	return cmp.Or(t.files.close(ending), t.index.close(ending))
}
