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
	case c.Path == Stdout && (format == NPY || format == Safetensors):
		return fmt.Errorf("%s cannot go to standard output, since its header is written last", format)
	}
	return CheckOverwrites(c.Inputs, append(outputPaths(c.Path, c.Inputs, string(format)), c.Index)...)
}

// outputPaths returns the one file, or a file for each input in a folder.
func outputPaths(path string, inputs []source.Input, extension string) []string {
	if !IsFolder(path) {
		return []string{path}
	}
	paths := folderNames(inputs)
	for i, name := range paths {
		paths[i] = filepath.Join(path, name+"."+extension)
	}
	return paths
}

// Tensors writes tensors' rows, frames first.
type Tensors struct {
	format Format
	spec   convert.Spec
	folder bool
	paths  []string
	// open holds the outputs by their place in paths.
	open  map[int]*tensorFile
	index *index
}

type tensorFile struct {
	*file
	spec  convert.Spec
	rows  int
	sheet sheet
}

// CreateTensors fails at once if the output cannot be written. Close must follow.
func CreateTensors(config TensorConfig) (t *Tensors, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	t = &Tensors{format: config.format(), spec: config.Spec.Resolve(nil), folder: IsFolder(config.Path), open: map[int]*tensorFile{}}
	t.paths = outputPaths(config.Path, config.Inputs, string(t.format))
	if t.folder {
		err = createFolder(config.Path)
	} else {
		_, err = t.fileFor(0)
	}
	if err == nil && config.Index != "" {
		t.index, err = createIndex(config.Index)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close(Discard))
	}
	return t, nil
}

func (t *Tensors) fileFor(input int) (*tensorFile, error) {
	if !t.folder {
		input = 0
	}
	if input < 0 || input >= len(t.paths) {
		return nil, fmt.Errorf("a frame of input %d, among %d inputs", input, len(t.paths))
	}
	if t.open[input] == nil {
		f, err := createFile(t.paths[input])
		if err != nil {
			return nil, err
		}
		t.open[input] = &tensorFile{file: f}
	}
	return t.open[input], nil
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
		if err := t.writeRow(spec, stamp, data[i*rowBytes:][:rowBytes]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tensors) writeRow(spec convert.Spec, stamp interop.Stamp, row []byte) error {
	f, err := t.fileFor(stamp.Input)
	if err != nil {
		return err
	}
	if f.rows == 0 {
		f.spec = spec
		_, err = f.Write(t.header(f))
	}
	switch {
	case err != nil:
	case f.spec.Width != spec.Width || f.spec.Height != spec.Height:
		return fmt.Errorf("%s is %dx%d, and %s holds %dx%d: give --size, or a folder as the output",
			stamp.Source, spec.Width, spec.Height, f.path, f.spec.Width, f.spec.Height)
	case t.format == PNG:
		f.sheet.add(spec, f.rows, row)
	default:
		if _, err = f.Write(row); err == nil && f.stream {
			err = f.Flush()
		}
	}
	if err != nil {
		return f.failure(err)
	}
	f.rows++
	return t.index.add(stamp, t.paths[min(stamp.Input, len(t.paths)-1)], f.rows-1)
}

func (t *Tensors) header(f *tensorFile) []byte {
	switch t.format {
	case NPY:
		return npyHeader(npyTypes[f.spec.DType], f.spec.Shape(f.rows))
	case Safetensors:
		return safetensorsHeader(f.spec.DType, f.spec.Shape(f.rows))
	case PNG, Raw:
	}
	return nil
}

// EndInput ends an input's own file, in a folder. A shared output keeps the rows that it has.
func (t *Tensors) EndInput(input int, ending Ending) error {
	if !t.folder || t.open[input] == nil {
		return nil
	}
	return t.end(input, ending)
}

func (t *Tensors) end(key int, ending Ending) error {
	f := t.open[key]
	delete(t.open, key)
	if f.rows == 0 {
		ending = Discard
	}
	err := f.end(ending, func() error {
		if t.format == PNG {
			return f.sheet.encode(f)
		}
		if header := t.header(f); header != nil {
			return f.rewriteStart(header)
		}
		return nil
	})
	if err != nil {
		ending = Discard
	}
	if !f.stream {
		t.index.fileEnded(t.paths[key], ending)
	}
	return err
}

// Close ends whatever is still open, and the index. An output with no rows is discarded.
func (t *Tensors) Close(ending Ending) (err error) {
	for key := range t.open {
		err = cmp.Or(err, t.end(key, ending))
	}
	return cmp.Or(err, t.index.close(ending))
}
