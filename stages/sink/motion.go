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
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// MotionConfig says where motion goes. Each output is optional. A file holds one input, and a folder (see
// [IsFolder]) gets a file for each.
type MotionConfig struct {
	// Lines gets a JSON line for each pair. It may be [Stdout].
	Lines string
	// Vectors is an .npz of the fields, and Video an .mp4 with vectors and regions drawn.
	Vectors, Video string
	// Block made the fields.
	Block motion.Block
	// Inputs are those that the frames' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder of vectors be resumed.
	Settings Settings
	// Broker, if set, also gets each JSON line. It stays the caller's to close.
	Broker *Broker
	// Source is how the inputs are read. Resuming asks web servers with its Timeout and Insecure.
	Source source.Config
	// OnNote, if set, hears where a file has gone that is not where the user would look for it.
	OnNote func(string)
}

// Validate reports the first thing that is wrong with the config.
func (c MotionConfig) Validate() error {
	vectors, vectorsErr := ownPaths(c.Vectors, c.Inputs, "npz")
	videos, videosErr := ownPaths(c.Video, c.Inputs, "mp4")
	return cmp.Or(vectorsErr, videosErr, atomicfile.CheckOverwrites(c.Inputs, slices.Concat([]string{c.Lines}, vectors, videos)...))
}

// Motion writes pairs' motion. Fields come to the host only if an output needs them.
type Motion struct {
	side    int
	lines   *Lines
	pieces  *perInput[*Lines]
	vectors *perInput[*vectorFile]
	videos  videos
	outputs *outputs
	journal *journal
	broker  *Broker
}

// CreateMotion fails at once if an output cannot be written. Close must follow.
func CreateMotion(ctx context.Context, config MotionConfig) (m *Motion, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	m = &Motion{side: config.Block.Side(), broker: config.Broker, outputs: newOutputs(ctx, config.Inputs, config.Source, config.OnNote)}
	if m.vectors, err = newPerInput(m.outputs, config.Vectors, "npz", createVectorFile); err == nil {
		m.videos, err = createVideos(m.outputs, config.Video)
	}
	m.journal = newJournal(m.vectors, config.Settings, config.Broker)
	cover(m.journal, m.videos.perInput)
	if err == nil && config.Lines != "" {
		m.pieces = m.journal.pieces()
		m.lines, err = createLines(m.outputs, config.Lines)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close(Discard))
	}
	return m, nil
}

// Write adds a result, which has a field for each pair.
func (m *Motion) Write(result *motion.Result, pairs []motion.Pair) (err error) {
	if shape := result.Costs.Shape(); shape[0] != len(pairs) {
		return fmt.Errorf("%d pairs for %d fields", len(pairs), shape[0])
	}
	for _, pair := range pairs {
		line := pair
		stamp := pair.Current.Stamp
		m.journal.saw(stamp)
		if err == nil && m.lines != nil {
			m.lines.hold(m.outputs.originOf(stamp))
			err = m.lines.Write(line)
		}
		if err == nil && m.outputs.originOf(stamp) == fromFiles {
			err = m.pieces.use(stamp, func(l *Lines) error { return l.Write(line) })
		}
		if err == nil {
			err = m.broker.send(jsonline.FieldsOf(stamp), line)
		}
	}
	if err != nil || m.vectors == nil && m.videos.perInput == nil {
		return err
	}
	var fields [2][][]byte
	for i, tensor := range []*interop.Tensor{result.Forward, result.Costs} {
		data, mapErr := tensor.Map(interop.Read)
		if mapErr != nil {
			return mapErr
		}
		defer func() { err = cmp.Or(err, tensor.Unmap()) }()
		fields[i] = slices.Collect(slices.Chunk(data, len(data)/len(pairs)))
	}
	for i := 0; i < len(pairs) && err == nil; i++ {
		err = m.writeField(result.Forward.Device(), pairs[i], result.Costs.Shape()[1:], fields[0][i], fields[1][i])
	}
	return err
}

func (m *Motion) writeField(device *interop.Device, pair motion.Pair, shape []int, vectors, costs []byte) error {
	err := m.vectors.use(pair.Current.Stamp, func(f *vectorFile) error { return f.add(pair.Current, shape, vectors, costs) })
	if err != nil {
		return err
	}
	return m.videos.use(pair.Current.Stamp, func(f *videoFile) error {
		if f.last != pair.Previous.Number { // the first picture, or the first of a new size or after a gap
			if err := f.add(device, pair.Previous, func(*Canvas) {}); err != nil {
				return err
			}
		}
		return f.add(device, pair.Current, func(c *Canvas) {
			c.motion(compute.Cast[motion.Vector](vectors), shape[1], m.side, pair.Scene)
		})
	})
}

// Resume is as [Tensors.Resume]. The input's lines are written again, but not published.
func (m *Motion) Resume(input int) (bool, error) {
	if finished := m.journal.finished(input); !finished || m.pieces == nil {
		return finished, nil
	}
	piece, err := os.Open(m.pieces.path(input))
	if errors.Is(err, fs.ErrNotExist) { // it had one picture
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = piece.Close() }()
	_, err = io.Copy(m.lines.file, piece)
	return true, m.lines.file.failure(cmp.Or(err, m.lines.file.Flush()))
}

// EndInput ends an input's own files. One with a single frame gets empty arrays, and no video.
func (m *Motion) EndInput(input int, ending Ending) error {
	err := m.journal.end(input, ending, func(ending Ending) (err error) {
		if ending == Finish && m.vectors != nil && m.vectors.path(input) != "" {
			err = m.vectors.use(interop.Stamp{Input: input}, func(*vectorFile) error { return nil })
		}
		return cmp.Or(err, m.vectors.end(input, ending), m.videos.endInput(input, ending), m.pieces.end(input, ending))
	})
	m.outputs.inputEnded(ending, err)
	return err
}

// Close ends whatever is still open.
func (m *Motion) Close(ending Ending) error {
	err := cmp.Or(m.vectors.close(ending), m.videos.close(ending), m.pieces.close(Discard))
	if m.lines != nil {
		err = cmp.Or(err, m.lines.Close(m.outputs.sharedEnding(ending, m.lines.file.path)))
	}
	return err
}
