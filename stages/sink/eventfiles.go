package sink

import (
	"context"
	"encoding/json"
	"errors"
	"image"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/output/snapshot"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
)

const (
	maxSnapshotSide = 3840
	// lastFilesTimeout is how long a stopped job waits for the snapshots and clips of its last events.
	lastFilesTimeout = 3 * time.Second
)

// eventFiles makes the snapshots and clips of events.
type eventFiles struct {
	config EventConfig
	job    context.Context
	names  *snapshot.Names
	// snapshots and recorder are nil if their files were not asked for.
	snapshots *snapshot.Writer
	recorder  *source.Recorder
	hasFailed atomic.Bool

	// picture is the frame of the latest snapshot, which has pictureStamp. The events of one frame share it.
	picture      *canvas.Canvas
	pictureStamp interop.Stamp
	// lastClips holds each input's latest event that has a clip. The events of one frame share that too.
	lastClips map[int]events.Event
}

func newEventFiles(ctx context.Context, config EventConfig, note func(string, ...any)) (f *eventFiles, err error) {
	f = &eventFiles{config: config, job: ctx, names: snapshot.NewNames(), lastClips: map[int]events.Event{}}
	onFault := func(files string) func(error) {
		return func(fault error) {
			if fault == nil {
				note("%s are being written again", files)
				return
			}
			f.hasFailed.Store(true)
			note("%s cannot be written: %v; the events go on", files, fault)
		}
	}
	for _, folder := range []string{config.Snapshots, config.Clips} {
		if folder == "" {
			continue
		}
		if err := snapshot.PrepareFolder(folder); err != nil {
			return nil, err
		}
	}
	if config.Clips != "" {
		f.recorder, err = source.NewRecorder(source.RecorderConfig{Before: config.Before, OnFault: onFault("clips")})
		if err != nil {
			return nil, err
		}
	}
	if config.Snapshots != "" {
		f.snapshots = snapshot.NewWriter(ctx, onFault("snapshots"))
	}
	return f, nil
}

// add asks for an event's files, and returns the event with their paths. The frame may be nil.
func (f *eventFiles) add(event events.Event, shapes events.Counts, device *interop.Device, frame *interop.Frame,
) events.Event {
	name := f.names.Next(event)
	if f.snapshots != nil && frame != nil {
		path := filepath.Join(f.config.Snapshots, name+".jpg")
		if f.addSnapshot(path, event, shapes, device, frame) {
			event.Snapshot = path
		}
	}
	if f.recorder == nil {
		return event
	}
	if last := f.lastClips[event.Input]; last.Clip != "" && last.Time == event.Time {
		event.Clip = last.Clip
	} else {
		event.Clip = f.recorder.Save(event.Stamp, f.config.Before, f.config.After, filepath.Join(f.config.Clips, name))
	}
	if event.Clip == "" { // the recorder's own word of it may come after the input's end
		f.hasFailed.Store(true)
	}
	f.lastClips[event.Input] = event
	return event
}

// addSnapshot only brings the picture to the host, so that the frame can go. The rest is done in the background.
func (f *eventFiles) addSnapshot(
	path string, event events.Event, shapes events.Counts, device *interop.Device, frame *interop.Frame,
) bool {
	newBytes := 0
	if f.picture == nil || f.pictureStamp != frame.Stamp {
		picture, err := wholePicture(device, frame)
		if err != nil {
			f.snapshots.Lose(err)
			return false
		}
		f.picture, f.pictureStamp, newBytes = picture, frame.Stamp, len(picture.Pix)
	}
	picture := f.picture
	if frame.Number != event.Number {
		event.Track = 0 // the box would not be where the object is
	}
	draw := func() image.Image {
		drawn := picture.Clone()
		drawn.Event(event, shapes)
		return drawn.RGBA
	}
	isAdded := f.snapshots.Add(snapshot.Picture{Path: path, Draw: draw, Bytes: newBytes}, isLive(event.Stamp))
	if !isAdded {
		f.picture = nil // the writer has not counted its memory
	}
	return isAdded
}

func wholePicture(device *interop.Device, frame *interop.Frame) (*canvas.Canvas, error) {
	converter, err := convert.New(device)
	if err != nil {
		return nil, err
	}
	return canvas.New(converter, frame, canvas.SizeFor(frame, maxSnapshotSide))
}

// allExist reports whether every snapshot and clip that a file of events names is there, and is not empty.
func (f *eventFiles) allExist(linesPath string) bool {
	if f.config.Snapshots == "" && f.config.Clips == "" {
		return true
	}
	file, err := os.Open(linesPath)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	isLost := func(path string) bool {
		info, err := os.Stat(path)
		return path != "" && (err != nil || info.Size() == 0)
	}
	for decoder := json.NewDecoder(file); decoder.More(); {
		var line struct{ Snapshot, Clip string }
		if decoder.Decode(&line) != nil || isLost(line.Snapshot) || isLost(line.Clip) {
			return false
		}
	}
	return true
}

func (f *eventFiles) endInput(input int) {
	f.names.Forget(input)
	delete(f.lastClips, input)
}

func (f *eventFiles) close() (err error) {
	patience, giveUp := context.WithCancel(context.WithoutCancel(f.job))
	defer giveUp()
	defer context.AfterFunc(f.job, func() { time.AfterFunc(lastFilesTimeout, giveUp) })()
	if f.recorder != nil {
		err = f.recorder.Close(patience)
	}
	if f.snapshots != nil {
		err = errors.Join(err, f.snapshots.Close(patience))
		f.snapshots = nil
	}
	return err
}
