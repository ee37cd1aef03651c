package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// InferenceConfig says where a model's results go.
type InferenceConfig struct {
	// Path is a file, [Stdout], or a folder (see [IsFolder]) that gets a file for each input.
	Path string
	// Format is JSONL, or for the head raw also NPY, Safetensors or Raw. It defaults to a file's extension, and
	// otherwise to JSONL.
	Format Format
	// Index, if set, gets a JSON line for each row of arrays, with the file and row that hold it.
	Index string
	// Video, if set, is an .mp4 with the results drawn, or a folder that gets one for each input.
	Video string
	// Inputs are those that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder be resumed.
	Settings Settings
	// Broker, if set, also gets each JSON line. It stays the caller's to close.
	Broker *Broker
	// Source is how the inputs are read. Resuming asks web servers with its Timeout and Insecure.
	Source source.Config
	// OnNote, if set, hears where a file has gone that is not where the user would look for it.
	OnNote func(string)
}

func (c InferenceConfig) format() Format {
	switch {
	case c.Format != "":
		return c.Format
	case isStream(c.Path) || IsFolder(c.Path):
		return JSONL
	}
	return formatOf(c.Path)
}

// HoldsArrays reports whether the output takes a model's outputs as they are, and nothing else.
func (c InferenceConfig) HoldsArrays() bool { return c.format() != JSONL }

// Validate reports the first thing that is wrong with the config.
func (c InferenceConfig) Validate() error {
	format := c.format()
	switch err := choice.Check("format", cmp.Or(format, "none"), JSONL, NPY, Safetensors, Raw); {
	case c.Format != "" && err != nil:
		return err
	case err != nil:
		return fmt.Errorf("output %q: want a name that ends in .jsonl, .npy, .safetensors or .raw, a folder that ends in /, or -", c.Path)
	case c.Index != "" && format == JSONL:
		return errors.New("an index is for .npy and .safetensors: JSON lines name their own frames")
	}
	videos, err := ownPaths(c.Video, c.Inputs, "mp4")
	paths := slices.Concat(outputPaths(c.Path, c.Inputs, string(format)), videos, []string{c.Index})
	return cmp.Or(err, format.checkStream(c.Path), atomicfile.CheckOverwrites(c.Inputs, paths...))
}

// CheckOutputs says whether the output can hold those of a model's.
func (c InferenceConfig) CheckOutputs(outputs []infer.Port) error {
	switch format := c.format(); {
	case (format == NPY || format == Raw) && len(outputs) != 1:
		return fmt.Errorf("%s holds one output, and there are %d: choose among %v with --outputs, or write .safetensors", format, len(outputs), outputs)
	case format == NPY && outputs[0].DType == interop.BF16:
		return errors.New("an .npy file cannot hold bf16: write .safetensors")
	}
	return nil
}

// Inferences writes a model's results.
type Inferences struct {
	config InferenceConfig
	// One of lines and rows is set.
	lines   *perInput[*Lines]
	rows    *rowWriter
	videos  videos
	outputs *outputs
	journal *journal
}

// CreateInferences fails at once if an output cannot be written. Close must follow.
func CreateInferences(ctx context.Context, config InferenceConfig) (n *Inferences, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	n = &Inferences{config: config, outputs: newOutputs(ctx, config.Inputs, config.Source, config.OnNote)}
	if config.HoldsArrays() {
		if n.rows, err = createRowWriter(n.outputs, config.Path, config.format(), config.Index, config.Settings); err == nil {
			n.journal = n.rows.journal
		}
	} else {
		n.lines, err = newPerInput(n.outputs, config.Path, string(JSONL), newLines)
		n.journal = newJournal(n.lines, config.Settings, config.Broker)
	}
	if err == nil {
		n.videos, err = createVideos(n.outputs, config.Video)
		cover(n.journal, n.videos.perInput)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close(Discard))
	}
	return n, nil
}

// Write adds one result.
func (n *Inferences) Write(inference *infer.Inference) (err error) {
	stamp := inference.Frame.Stamp
	fields := jsonline.FieldsOf(stamp)
	fields.Frames = inference.Frames
	line := inference
	n.journal.saw(stamp)
	if n.rows != nil {
		err = n.writeArrays(stamp, jsonline.Index{FrameFields: fields, Inferred: &inference.Inferred}, inference.Outputs)
	} else {
		err = n.lines.use(stamp, func(l *Lines) error { return l.Write(line) })
	}
	if err == nil {
		err = n.config.Broker.send(fields, line)
	}
	if err != nil {
		return err
	}
	return n.videos.use(stamp, func(f *videoFile) error {
		return f.add(inference.Device, inference.Frame, func(c *Canvas) { c.Result(inference.Result) })
	})
}

func (n *Inferences) writeArrays(stamp interop.Stamp, line jsonline.Index, outputs []infer.Array) error {
	if len(outputs) == 0 {
		return fmt.Errorf("%s holds only what the head raw gives", n.rows.format)
	}
	ports := make([]infer.Port, len(outputs))
	for i, output := range outputs {
		ports[i] = infer.Port{Name: output.Name, DType: output.DType, Shape: output.Shape}
	}
	if err := n.config.CheckOutputs(ports); err != nil {
		return err
	}
	// Wider types go first, which keeps every tensor aligned.
	outputs = slices.SortedStableFunc(slices.Values(outputs), func(a, b infer.Array) int { return b.DType.ByteSize() - a.DType.ByteSize() })
	return n.rows.write(stamp, line, outputs, true)
}

// Resume is as [Tensors.Resume].
func (n *Inferences) Resume(input int) (bool, error) {
	if n.rows != nil {
		return n.rows.resume(input)
	}
	return n.journal.finished(input), nil
}

// EndInput ends an input's own files. It fails for an input whose arrays were left out because of their shape.
func (n *Inferences) EndInput(input int, ending Ending) error {
	err := n.journal.end(input, ending, func(ending Ending) (err error) {
		if n.rows != nil {
			err = n.rows.endInput(input, ending)
		} else if n.lines != nil && n.lines.folder != nil {
			err = n.lines.end(input, ending)
		}
		return cmp.Or(err, n.videos.endInput(input, ending))
	})
	n.outputs.inputEnded(ending, err)
	return err
}

// Close ends whatever is still open.
func (n *Inferences) Close(ending Ending) (err error) {
	if n.rows != nil {
		err = n.rows.close(ending)
	}
	if n.lines != nil {
		err = n.lines.close(n.outputs.sharedEnding(ending, n.lines.shared))
	}
	return cmp.Or(err, n.videos.close(ending))
}
