package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/internal/output/stills"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/shots"
)

// ShotConfig says where shots go.
type ShotConfig struct {
	// Path gets a JSON line for each shot. It is a .jsonl file, [Stdout], or a folder (see [IsFolder]) that gets a file
	// for each input.
	Path string
	// Pictures, if set, gets a JPEG of each shot that has a picture, named by the number of the shot's first frame. It is
	// a folder, or for one input a pattern such as shot_%06d.jpg.
	Pictures string
	// Inputs are the inputs that the shots' stamps refer to. A roster may add more.
	Inputs []source.Input
	// Settings let a folder of lines be resumed.
	Settings Settings
	// Broker, if set, also gets each JSON line. The caller closes it.
	Broker *Broker
	// Source is how the inputs are read. Resuming uses its Timeout and Insecure to ask web servers about their files.
	Source source.Config
	// OnNote, if set, is told about any file that is not where the user would look for it.
	OnNote func(string)
}

// stills names each picture at once, so that a program that reads the lines from a pipe finds the picture there.
func (c ShotConfig) stills() stills.Config {
	return stills.Config{Path: c.Pictures, Kind: "shots", Extension: "jpg", NamesAtOnce: true}
}

// Validate reports the first thing that is wrong with the config.
func (c ShotConfig) Validate() error {
	if !IsFolder(c.Path) && !atomicfile.IsStream(c.Path) && formatOf(c.Path) != JSONL {
		return extensionError(c.Path, ".jsonl")
	}
	paths := perinput.Paths(c.Path, c.Inputs, string(JSONL))
	if c.Pictures == "" {
		return atomicfile.CheckOverwrites(c.Inputs, paths...)
	}
	isPattern := stills.IsPattern(c.Pictures) && formatOf(c.Pictures) == JPEG
	if !IsFolder(c.Pictures) && !isPattern {
		return fmt.Errorf("pictures %q: want a folder that ends in /, or a name such as shot_%%06d.jpg", c.Pictures)
	}
	return c.stills().Check(c.Inputs, paths...)
}

// Shots writes a line for each shot, and perhaps its picture.
type Shots struct {
	group   *atomicfile.Group
	lines   *perinput.Files[*lines.Writer]
	journal *perinput.Journal
	// pictures is nil if no pictures were asked for.
	pictures *stills.Writer
	broker   *Broker
}

// CreateShots fails at once if an output cannot be written. Close must follow.
func CreateShots(ctx context.Context, config ShotConfig) (*Shots, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s := &Shots{group: atomicfile.NewGroup(ctx, config.Inputs, config.Source, config.OnNote), broker: config.Broker}
	var err error
	if s.lines, err = perinput.Create(s.group, config.Path, string(JSONL), lines.Begin); err != nil {
		return nil, err
	}
	s.journal = perinput.NewJournal(s.lines, config.Settings, s.broker.flush)
	if config.Pictures == "" {
		return s, nil
	}
	if s.pictures, err = stills.Create(s.group, config.stills()); err != nil {
		return nil, errors.Join(err, s.Close(Discard))
	}
	s.pictures.Lists.RecordIn(s.journal)
	return s, nil
}

// Write adds a shot. If it writes the shot's picture, it sets the shot's PictureFile.
func (s *Shots) Write(shot *shots.Shot) error {
	stamp := shot.First
	s.journal.Observe(stamp)
	if s.pictures != nil && shot.Picture != nil {
		encoded, err := picture.JPEG(shot.Picture)
		if err != nil {
			return err
		}
		if shot.PictureFile, err = s.pictures.Write(stamp, encoded); err != nil {
			return err
		}
	}
	text, err := encodeResult(shot, stamp)
	if err != nil {
		return err
	}
	if err := s.lines.Use(stamp, func(w *lines.Writer) error { return w.WriteText(text, isLive(stamp)) }); err != nil {
		return err
	}
	return s.broker.publish(stamp, text)
}

// Resume reports whether an earlier job has finished an input, as [Tensors.Resume] does.
func (s *Shots) Resume(input int) (bool, error) {
	hasListedPictures := s.pictures != nil && s.pictures.Lists != nil
	return s.journal.IsFinished(input) && (!hasListedPictures || s.pictures.HasPictures(input)), nil
}

// EndInput ends an input's own files. A shared output keeps the lines that it has.
func (s *Shots) EndInput(input int, ending Ending) error {
	return endInput(s.group, s.journal, input, ending, func(ending atomicfile.Ending) (err error) {
		if s.pictures != nil {
			endPictures := func(ending atomicfile.Ending) error { return s.pictures.EndInput(input, ending) }
			err = s.pictures.Journal.End(input, ending, endPictures)
		}
		if !s.lines.InFolder() {
			return err
		}
		if err != nil && ending == atomicfile.Finish {
			ending = atomicfile.KeepPartial
		}
		return cmp.Or(err, s.lines.End(input, ending))
	})
}

// Close ends the files that are still open.
func (s *Shots) Close(ending Ending) (err error) {
	end := atomicfile.Ending(ending)
	if s.pictures != nil {
		err = s.pictures.Close(end)
	}
	return cmp.Or(err, s.lines.Close(s.group.SharedEnding(end, s.lines.SharedPath())))
}
