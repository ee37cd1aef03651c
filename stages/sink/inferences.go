package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/output/arrays"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/rows"
	"github.com/vidinfer/vidinfer/internal/output/video"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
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
	// Index, if set, is a file that gets a JSON line for each frame, with the file and row that hold the frame's arrays.
	Index string
	// Video, if set, gets the pictures with the results drawn. It is an .mp4 file, a folder that gets such a file for each
	// input, an .m3u8 playlist of HLS, or an rtsp:// address to publish to. With several inputs, DIR/NAME.m3u8 stands for
	// DIR/NAME/INPUT.m3u8, and an address gets /INPUT after it.
	Video string
	// Inputs are the inputs that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder be resumed.
	Settings Settings
	// Broker, if set, also gets each JSON line. The caller closes it.
	Broker *Broker
	// Source is how the inputs are read. Resuming uses its Timeout and Insecure to ask web servers about their files.
	Source source.Config
	// OnNote, if set, is told about any file that is not where the user would look for it, and about an RTSP
	// server's going away and coming back.
	OnNote func(string)
}

func (c InferenceConfig) format() Format {
	switch {
	case c.Format != "":
		return c.Format
	case atomicfile.IsStream(c.Path) || IsFolder(c.Path):
		return JSONL
	}
	return formatOf(c.Path)
}

// HoldsArrays reports whether the output's format holds only a model's raw outputs.
func (c InferenceConfig) HoldsArrays() bool { return c.format() != JSONL }

// Validate reports the first thing that is wrong with the config.
func (c InferenceConfig) Validate() error {
	format := c.format()
	if err := choice.Check("format", cmp.Or(format, "none"), JSONL, NPY, Safetensors, Raw); err != nil {
		if c.Format != "" {
			return err
		}
		return extensionError(c.Path, ".jsonl, .npy, .safetensors or .raw")
	}
	if c.Index != "" && format == JSONL {
		return errors.New("an index is for .npy and .safetensors: JSON lines name their own frames")
	}
	videos, err := video.Paths(c.Video, c.Inputs, c.Source)
	if err != nil {
		return err
	}
	if err := format.checkStream(c.Path); err != nil {
		return err
	}
	paths := slices.Concat(perinput.Paths(c.Path, c.Inputs, string(format)), videos, []string{c.Index})
	return atomicfile.CheckOverwrites(c.Inputs, paths...)
}

// CheckOutputs fails if the output's format cannot hold a model's outputs.
func (c InferenceConfig) CheckOutputs(outputs []infer.Port) error {
	return c.format().checkOutputs(outputs)
}

func (f Format) checkOutputs(outputs []infer.Port) error {
	if (f == NPY || f == Raw) && len(outputs) != 1 {
		return option.Errorf(option.Outputs,
			"%s holds one output, and there are %d: choose among %v with %s, or write .safetensors",
			f, len(outputs), outputs, option.Outputs)
	}
	if f == NPY && outputs[0].DType == interop.BF16 {
		return errBF16InNPY
	}
	return nil
}

// Inferences writes a model's results.
type Inferences struct {
	group  *atomicfile.Group
	format Format
	// lines is set for the format JSONL, and rows for the other formats.
	lines   *perinput.Files[*lines.Writer]
	rows    *rows.Writer
	videos  video.Videos
	journal *perinput.Journal
	broker  *Broker
}

// CreateInferences fails at once if an output cannot be written. Close must follow.
func CreateInferences(ctx context.Context, config InferenceConfig) (*Inferences, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	n := &Inferences{
		group:  atomicfile.NewGroup(ctx, config.Inputs, config.Source, config.OnNote),
		format: config.format(),
		broker: config.Broker,
	}
	if err := n.createMainOutput(config); err != nil {
		return nil, err
	}
	videos, err := video.Create(n.group, config.Video)
	if err != nil {
		return nil, errors.Join(err, n.Close(Discard))
	}
	n.videos = videos
	n.videos.RecordIn(n.journal)
	return n, nil
}

// createMainOutput creates the lines or the rows, and their journal.
func (n *Inferences) createMainOutput(config InferenceConfig) (err error) {
	if n.format == JSONL {
		n.lines, err = perinput.Create(n.group, config.Path, string(JSONL), lines.Begin)
		if err != nil {
			return err
		}
		n.journal = perinput.NewJournal(n.lines, config.Settings, n.broker.flush)
		return nil
	}
	n.rows, err = rows.Create(n.group, rows.Config{
		Path:           config.Path,
		Format:         arrays.Format(n.format),
		Index:          config.Index,
		Settings:       config.Settings,
		AwaitPublished: n.broker.flush,
	})
	if err != nil {
		return err
	}
	n.journal = n.rows.Journal
	return nil
}

// Write adds one result. The caller still owns the inference.
func (n *Inferences) Write(inference *infer.Inference) error {
	stamp := inference.Frame.Stamp
	n.journal.Observe(stamp)
	if n.rows != nil {
		if err := n.writeArrays(inference); err != nil {
			return err
		}
	}
	if n.lines != nil || n.broker != nil {
		if err := n.writeLine(inference); err != nil {
			return err
		}
	}
	return n.videos.Use(stamp, func(f *video.File) error {
		return f.Add(inference.Device, inference.Frame, func(c *canvas.Canvas) { c.Result(inference.Result) })
	})
}

func (n *Inferences) writeLine(inference *infer.Inference) error {
	stamp := inference.Frame.Stamp
	text, err := encodeResult(inference, stamp)
	if err != nil {
		return err
	}
	err = n.lines.Use(stamp, func(w *lines.Writer) error { return w.WriteText(text, isLive(stamp)) })
	if err != nil {
		return err
	}
	return n.broker.publish(stamp, text)
}

func (n *Inferences) writeArrays(inference *infer.Inference) error {
	if len(inference.Outputs) == 0 {
		return fmt.Errorf("%s holds only what the head raw gives", n.format)
	}
	ports := make([]infer.Port, len(inference.Outputs))
	for i, output := range inference.Outputs {
		ports[i] = infer.Port{Name: output.Name, DType: output.DType, Shape: output.Shape}
	}
	if err := n.format.checkOutputs(ports); err != nil {
		return err
	}
	// Wider element types go first, which keeps every array in the file aligned.
	row := slices.Clone(inference.Outputs)
	slices.SortStableFunc(row, func(a, b infer.Array) int { return b.DType.ByteSize() - a.DType.ByteSize() })

	stamp := inference.Frame.Stamp
	line := jsonline.Index{FrameFields: jsonline.FieldsOf(stamp), Inferred: &inference.Inferred}
	line.Frames = inference.Frames
	return n.rows.Write(stamp, line, row, true)
}

// Resume reports whether an earlier job has finished an input, as [Tensors.Resume] does.
func (n *Inferences) Resume(input int) (bool, error) {
	if n.videos.LacksSegments(input) {
		return false, nil
	}
	if n.rows != nil {
		return n.rows.Resume(input)
	}
	return n.journal.IsFinished(input), nil
}

// EndInput ends an input's own files. It fails if any of the input's arrays were left out because of their shape.
func (n *Inferences) EndInput(input int, ending Ending) error {
	return endInput(n.group, n.journal, input, ending, func(ending atomicfile.Ending) (err error) {
		if n.rows != nil {
			err = n.rows.EndInput(input, ending)
		} else if n.lines.InFolder() {
			err = n.lines.End(input, ending)
		}
		videoErr := n.videos.EndInput(input, ending)
		return cmp.Or(err, videoErr)
	})
}

// Close ends the files that are still open.
func (n *Inferences) Close(ending Ending) (err error) {
	end := atomicfile.Ending(ending)
	if n.rows != nil {
		err = n.rows.Close(end)
	} else {
		err = n.lines.Close(n.group.SharedEnding(end, n.lines.SharedPath()))
	}
	videoErr := n.videos.Close(end)
	return cmp.Or(err, videoErr)
}
