package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/output/arrays"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/internal/output/rows"
	"github.com/vidinfer/vidinfer/internal/output/stills"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// TensorConfig says where tensors go.
type TensorConfig struct {
	// Path is a file, [Stdout], or a folder (see [IsFolder]) that gets a file for each input. A pattern such as
	// frames/f_%06d.png or .jpg gets a picture for each frame of one input.
	Path string
	// Format defaults to the file's extension, to Raw on standard output, and in a folder to NPY (Safetensors for bf16).
	Format Format
	// Index, if set, is a file that gets a JSON line for each frame, with the file and row that hold the frame.
	Index string
	// Spec is the spec that made the tensors.
	Spec convert.Spec
	// Reshaped says that a kernel has given the rows a shape of their own. Only the spec's DType then applies.
	Reshaped bool
	// Inputs are the inputs that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder be resumed.
	Settings Settings
	// Source is how the inputs are read. Resuming uses its Timeout and Insecure to ask web servers about their files.
	Source source.Config
	// OnNote, if set, is told about any file that is not where the user would look for it.
	OnNote func(string)
}

func (c TensorConfig) format() Format {
	switch {
	case cmp.Or(c.Format, formatOf(c.Path)) == PNG && !IsFolder(c.Path) && stills.IsPattern(c.Path):
		return PNGFrames
	case c.Format != "":
		return c.Format.usualSpelling()
	case c.Path == Stdout:
		return Raw
	case !IsFolder(c.Path):
		return formatOf(c.Path)
	case c.Spec.DType == interop.BF16:
		return Safetensors
	}
	return NPY
}

func (c TensorConfig) holdsClips() bool { return c.Spec.NeedsClips() && !c.Reshaped }

// Validate reports the first thing that is wrong with the config.
func (c TensorConfig) Validate() error {
	format := c.format()
	if err := choice.Check("format", cmp.Or(format, "none"), NPY, Safetensors, PNG, Raw, JPEG, PNGFrames); err != nil {
		if c.Format != "" {
			return err
		}
		return extensionError(c.Path, ".npy, .safetensors, .png, .jpg or .raw")
	}
	if c.holdsClips() && (format == PNG || format.hasFileForEachFrame()) {
		return errors.New("patches and the layout ncthw mix a clip's frames, which a picture cannot show: write .npy")
	}
	if format.hasFileForEachFrame() {
		return c.validateStills()
	}
	if format == PNG && c.Reshaped {
		return errors.New("the kernel gives its output a shape of its own, which a PNG cannot show: write .npy")
	}
	if format == NPY && c.Spec.DType == interop.BF16 {
		return errBF16InNPY
	}
	if err := format.checkStream(c.Path); err != nil {
		return err
	}
	paths := append(perinput.Paths(c.Path, c.Inputs, string(format)), c.Index)
	return atomicfile.CheckOverwrites(c.Inputs, paths...)
}

// Tensors writes tensors as arrays whose first axis is the frame, or as a picture for each frame.
type Tensors struct {
	group  *atomicfile.Group
	format Format
	// Either rows or pictures is nil. files is the other, and journal is its journal.
	rows     *rows.Writer
	pictures *stills.Writer
	files    tensorFiles
	journal  *perinput.Journal
	dtype    interop.DType
	// spec is nil unless each row is a picture. clipSpec is nil unless the layout mixes a clip's frames.
	spec, clipSpec *convert.Spec
}

type tensorFiles interface {
	Resume(input int) (bool, error)
	EndInput(input int, ending atomicfile.Ending) error
	Close(ending atomicfile.Ending) error
}

// CreateTensors fails at once if the output cannot be written. Close must follow.
func CreateTensors(ctx context.Context, config TensorConfig) (*Tensors, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	spec := config.Spec.Resolve(nil)
	t := &Tensors{group: atomicfile.NewGroup(ctx, config.Inputs, config.Source, config.OnNote), dtype: spec.DType}
	if config.holdsClips() {
		t.clipSpec = &spec
	} else if !config.Reshaped {
		t.spec = &spec
	}
	t.format = config.format()
	var err error
	if t.format.hasFileForEachFrame() {
		if t.pictures, err = stills.Create(t.group, config.stills()); err != nil {
			return nil, err
		}
		t.files, t.journal = t.pictures, t.pictures.Journal
		return t, nil
	}
	t.rows, err = rows.Create(t.group, rows.Config{
		Path:     config.Path,
		Format:   arrays.Format(t.format),
		Spec:     t.spec,
		Index:    config.Index,
		Settings: config.Settings,
	})
	if err != nil {
		return nil, err
	}
	t.files, t.journal = t.rows, t.rows.Journal
	return t, nil
}

// Write adds a tensor's rows. stamps has the stamp of each row's frame.
func (t *Tensors) Write(tensor *interop.Tensor, stamps []interop.Stamp) (err error) {
	shape := tensor.Shape()
	if !t.acceptsShape(shape, len(stamps)) || tensor.DType() != t.dtype {
		return fmt.Errorf("a %s tensor of shape %v is not %d frames of the output's spec",
			tensor.DType(), shape, len(stamps))
	}
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, tensor.Unmap()) }()

	if t.pictures != nil {
		return t.writePictures(picture.WithRowSize(*t.spec, shape[1:]), data, stamps)
	}
	rowBytes := len(data) / len(stamps)
	for i, stamp := range stamps {
		t.journal.Observe(stamp)
		row := []infer.Array{{Name: "frames", DType: t.dtype, Shape: shape[1:], Data: data[i*rowBytes:][:rowBytes]}}
		line := jsonline.Index{FrameFields: jsonline.FieldsOf(stamp)}
		// One checkpoint for each run of an input's rows is enough.
		checkpoint := i+1 == len(stamps) || stamps[i+1].Input != stamp.Input
		if err := t.rows.Write(stamp, line, row, checkpoint); err != nil {
			return err
		}
	}
	return nil
}

// acceptsShape reports whether the spec could have made a tensor of the shape, from pictures of any size.
func (t *Tensors) acceptsShape(shape []int, frames int) bool {
	if t.spec == nil {
		return t.clipSpec == nil && len(shape) > 0 && shape[0] == frames
	}
	return len(shape) == 4 && slices.Equal(shape, picture.WithRowSize(*t.spec, shape[1:]).Shape(frames))
}

// Resume reports whether an earlier job has finished an input with the same settings. If so, Resume adds the input to
// this job's index, and the caller neither reads the input nor calls EndInput for it.
func (t *Tensors) Resume(input int) (bool, error) { return t.files.Resume(input) }

// EndInput ends an input's own file, if the output is a folder. A shared output keeps the rows that it has. Give
// Discard or KeepPartial for an input that has failed.
//
// EndInput fails if any of the input's rows were left out, because their size differed from that of the file's rows.
func (t *Tensors) EndInput(input int, ending Ending) error {
	return endInput(t.group, t.journal, input, ending, func(ending atomicfile.Ending) error {
		return t.files.EndInput(input, ending)
	})
}

// Close ends the files that are still open, and the index. An output with no rows is discarded.
func (t *Tensors) Close(ending Ending) error { return t.files.Close(atomicfile.Ending(ending)) }
