package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/output/arrays"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/video"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

const vectorsExtension = "npz"

// MotionConfig says where motion goes. Each output is optional. For Vectors and Video, a file holds one input, and a
// folder (see [IsFolder]) gets a file for each input.
type MotionConfig struct {
	// Lines is a file that gets a JSON line for each pair of frames. It may be [Stdout].
	Lines string
	// Vectors is an .npz file of the motion fields, and Video is an .mp4 file with vectors and regions drawn. Video may
	// also be HLS or RTSP, as [InferenceConfig.Video] may.
	Vectors, Video string
	// Block is the block size that the fields were searched with.
	Block motion.Block
	// Inputs are the inputs that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder of vectors be resumed.
	Settings Settings
	// Broker, if set, also gets each JSON line. The caller closes it.
	Broker *Broker
	// Source is how the inputs are read. Resuming uses its Timeout and Insecure to ask web servers about their files.
	Source source.Config
	// OnNote, if set, is told about any file that is not where the user would look for it, and about an RTSP
	// server's going away and coming back.
	OnNote func(string)
}

// Validate reports the first thing that is wrong with the config.
func (c MotionConfig) Validate() error {
	vectors, err := perinput.UnsharedPaths(c.Vectors, c.Inputs, vectorsExtension)
	if err != nil {
		return err
	}
	videos, err := video.Paths(c.Video, c.Inputs, c.Source)
	if err != nil {
		return err
	}
	return atomicfile.CheckOverwrites(c.Inputs, slices.Concat([]string{c.Lines}, vectors, videos)...)
}

// Motion writes the motion of pairs of frames. It copies the fields to the host only if an output needs them.
type Motion struct {
	group *atomicfile.Group
	block motion.Block
	lines *lines.Writer
	// pieces keeps a copy of each input's lines, from which a resumed job writes the lines of the inputs that it skips.
	pieces  *perinput.Files[*lines.Writer]
	vectors *perinput.Files[*arrays.VectorFile]
	videos  video.Videos
	journal *perinput.Journal
	broker  *Broker
}

// CreateMotion fails at once if an output cannot be written. Close must follow.
func CreateMotion(ctx context.Context, config MotionConfig) (*Motion, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	m := &Motion{
		group:  atomicfile.NewGroup(ctx, config.Inputs, config.Source, config.OnNote),
		block:  config.Block,
		broker: config.Broker,
	}
	if err := m.createOutputs(config); err != nil {
		return nil, errors.Join(err, m.Close(Discard))
	}
	return m, nil
}

func (m *Motion) createOutputs(config MotionConfig) (err error) {
	m.vectors, err = perinput.Create(m.group, config.Vectors, vectorsExtension, arrays.BeginVectorFile)
	if err != nil {
		return err
	}
	m.journal = perinput.NewJournal(m.vectors, config.Settings, m.broker.flush)
	m.videos, err = video.Create(m.group, config.Video)
	if err != nil {
		return err
	}
	m.videos.RecordIn(m.journal)
	if config.Lines == "" {
		return nil
	}
	m.pieces = m.journal.NewPieces()
	m.lines, err = lines.Create(m.group, config.Lines)
	return err
}

// Write adds a result, which must have one field for each pair. The caller still owns the result and the frames.
func (m *Motion) Write(result *motion.Result, pairs []motion.Pair) error {
	if fields := result.Costs.Shape()[0]; fields != len(pairs) {
		return fmt.Errorf("%d pairs for %d fields", len(pairs), fields)
	}
	for _, pair := range pairs {
		m.journal.Observe(pair.Current.Stamp)
		if err := m.writeLine(pair); err != nil {
			return err
		}
	}
	if m.vectors == nil && !m.videos.IsWanted() {
		return nil
	}
	return m.writeFields(result, pairs)
}

func (m *Motion) writeLine(pair motion.Pair) error {
	if m.lines == nil && m.broker == nil {
		return nil
	}
	stamp := pair.Current.Stamp
	text, err := encodeResult(pair, stamp)
	if err != nil {
		return err
	}
	write := func(w *lines.Writer) error { return w.WriteText(text, isLive(stamp)) }
	origin := m.group.OriginOf(stamp)
	if m.lines != nil {
		m.lines.AddOrigin(origin)
		if err := write(m.lines); err != nil {
			return err
		}
	}
	if origin == atomicfile.FromFiles { // no other input can be resumed
		if err := m.pieces.Use(stamp, write); err != nil {
			return err
		}
	}
	return m.broker.publish(stamp, text)
}

// motionField is one pair's part of a result, on the host.
type motionField struct {
	// shape is the rows and columns of blocks.
	shape          []int
	vectors, costs []byte
}

func (m *Motion) writeFields(result *motion.Result, pairs []motion.Pair) (err error) {
	vectors, err := result.Forward.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, result.Forward.Unmap()) }()
	costs, err := result.Costs.Map(interop.Read)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, result.Costs.Unmap()) }()

	vectorBytes := len(vectors) / len(pairs)
	costBytes := len(costs) / len(pairs)
	for i, pair := range pairs {
		field := motionField{
			shape:   result.Costs.Shape()[1:],
			vectors: vectors[i*vectorBytes:][:vectorBytes],
			costs:   costs[i*costBytes:][:costBytes],
		}
		if err := m.writeVectors(pair, field); err != nil {
			return err
		}
		if err := m.writeVideo(result.Forward.Device(), pair, field); err != nil {
			return err
		}
	}
	return nil
}

func (m *Motion) writeVectors(pair motion.Pair, field motionField) error {
	return m.vectors.Use(pair.Current.Stamp, func(f *arrays.VectorFile) error {
		return f.Add(pair.Current, field.shape, field.vectors, field.costs)
	})
}

func (m *Motion) writeVideo(device *interop.Device, pair motion.Pair, field motionField) error {
	return m.videos.Use(pair.Current.Stamp, func(f *video.File) error {
		// An input's first frame has no motion, nor has the first after a gap or a change of size. It is shown bare.
		if f.LastFrame() != pair.Previous.Number {
			if err := f.Add(device, pair.Previous, func(*canvas.Canvas) {}); err != nil {
				return err
			}
		}
		return f.Add(device, pair.Current, func(c *canvas.Canvas) {
			c.Motion(compute.Cast[motion.Vector](field.vectors), field.shape[1], m.block, pair.Scene)
		})
	})
}

// Resume reports whether an earlier job has finished an input, as [Tensors.Resume] does. If so, Resume writes the
// input's lines again, but does not publish them.
func (m *Motion) Resume(input int) (bool, error) {
	finished := m.journal.IsFinished(input) && !m.videos.LacksSegments(input)
	if !finished || m.pieces == nil {
		return finished, nil
	}
	piece, err := os.Open(m.pieces.Path(input))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil // the input had a single frame, and so no lines
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = piece.Close() }()
	file := m.lines.File
	_, err = io.Copy(file, piece)
	return true, file.WrapError(cmp.Or(err, file.Flush()))
}

// EndInput ends an input's own files. An input with a single frame gets empty arrays, and no video.
func (m *Motion) EndInput(input int, ending Ending) error {
	return endInput(m.group, m.journal, input, ending, func(ending atomicfile.Ending) (err error) {
		if ending == atomicfile.Finish && m.vectors.Path(input) != "" {
			// Using the file creates it, if no pair has done so.
			err = m.vectors.Use(interop.Stamp{Input: input}, func(*arrays.VectorFile) error { return nil })
		}
		vectorsErr := m.vectors.End(input, ending)
		videoErr := m.videos.EndInput(input, ending)
		pieceErr := m.pieces.End(input, ending)
		return cmp.Or(err, vectorsErr, videoErr, pieceErr)
	})
}

// Close ends the files that are still open.
func (m *Motion) Close(ending Ending) error {
	end := atomicfile.Ending(ending)
	vectorsErr := m.vectors.Close(end)
	videosErr := m.videos.Close(end)
	piecesErr := m.pieces.Close(atomicfile.Discard) // an open piece belongs to an input that will have no record
	var linesErr error
	if m.lines != nil {
		linesErr = m.lines.Close(m.group.SharedEnding(end, m.lines.File.Path))
	}
	return cmp.Or(vectorsErr, videosErr, piecesErr, linesErr)
}
