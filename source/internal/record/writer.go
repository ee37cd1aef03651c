package record

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
)

// slack allows for the rounding of an event's time.
const slack = 2 * time.Millisecond

// errSetsChange is returned when an HEVC clip's parameter sets change within a file of the type hvc1, which may hold
// them only in its header.
var errSetsChange = errors.New("the parameter sets change")

// reordering lists the codecs that can have leading pictures.
var reordering = []string{"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}

// clip is the units that show a span.
type clip struct {
	span
	units []unit
	// load returns the payload of a unit. It is nil if the units hold their payloads.
	load func(place int) (payload, error)
}

// write writes a clip to files whose names start with the stem, and returns their paths. It leaves no partial file.
func (c clip) write(ctx context.Context, stem string) ([]string, error) {
	if err := os.MkdirAll(filepath.Dir(stem), 0o777); err != nil {
		return nil, err
	}
	paths, err := (&writer{clip: c, stem: stem, hevcTag: "hvc1"}).run(ctx)
	if errors.Is(err, errSetsChange) {
		return (&writer{clip: c, stem: stem, hevcTag: "hev1"}).run(ctx)
	}
	return paths, err
}

// writer is one attempt to write a clip.
type writer struct {
	clip
	stem, hevcTag string
	timetable     timetable
	headers       headers
	parts         []part
	// muxer writes the last part. It is nil before the first.
	muxer *ffmpeg.Muxer
	// entry is the keyframe that the last part starts at. isLeading is set until a picture has followed it.
	entry     unit
	isLeading bool
}

// part is one file of a clip. A clip has several if its format changes.
type part struct {
	partialPath string
	format      format
	// sets holds the parameter sets in the file's header.
	sets []byte
	// start is the time of the first picture that is shown, and origin is that time in ticks.
	start  time.Duration
	origin int64
}

func (w *writer) run(ctx context.Context) (paths []string, err error) {
	w.timetable = newTimetable(w.units)
	for i := 0; i < len(w.units) && err == nil; i++ {
		err = cmp.Or(context.Cause(ctx), w.add(i))
	}
	if err = cmp.Or(err, w.endPart()); err == nil {
		paths, err = w.nameParts()
	}
	if err != nil {
		for _, p := range w.parts {
			_ = os.Remove(p.partialPath) // err is the failure that matters
		}
	}
	return paths, err
}

func (w *writer) add(place int) (err error) {
	u := w.units[place]
	if w.load != nil {
		if u.payload, err = w.load(place); err != nil {
			return err
		}
	}
	data := w.headers.read(u)
	if len(data) == 0 {
		return nil
	}
	if w.needsPart(u) {
		if data, err = w.beginPart(place, data); err != nil {
			return err
		}
	} else if w.leads(u) {
		return nil
	}
	current := w.parts[len(w.parts)-1]
	if !bytes.Equal(current.sets, w.headers.parameterSets()) && u.stream.Codec == "hevc" && w.hevcTag == "hvc1" {
		return errSetsChange
	}
	if u.followsBreak { // the new connection may have told its parameter sets apart from its packets
		data = slices.Concat(w.headers.parameterSets(), data)
	}

	packet := astiav.AllocPacket()
	defer packet.Free()
	if err := packet.FromData(data); err != nil {
		return err
	}
	packet.SetPts(w.timetable.pts[place] - current.origin)
	packet.SetDts(w.timetable.dts[place] - current.origin)
	packet.SetDuration(w.timetable.step)
	if u.isKey {
		packet.SetFlags(astiav.NewPacketFlags(astiav.PacketFlagKey))
	}
	return w.muxer.Write(packet)
}

// needsPart reports whether a unit must start a file. Only a closed GOP can follow a break within a file.
func (w *writer) needsPart(u unit) bool {
	if w.muxer == nil || u.followsBreak && u.access != bitstream.Closed {
		return true
	}
	return u.isKey && w.headers.format() != w.parts[len(w.parts)-1].format
}

// leads reports whether a unit is a leading picture of the part's first GOP, which may refer to the GOP before.
func (w *writer) leads(u unit) bool {
	switch {
	case !w.entry.hasTime || !slices.Contains(reordering, u.stream.Codec):
		return false
	case !u.hasTime:
		return w.isLeading
	case u.time < w.entry.time:
		return true
	}
	w.isLeading = false
	return false
}

// beginPart starts a file at a unit, and returns the file's first packet.
func (w *writer) beginPart(place int, data []byte) (_ []byte, err error) {
	if err := w.endPart(); err != nil {
		return nil, err
	}
	w.entry, w.isLeading = w.units[place], true
	stream := w.entry.stream
	p := part{
		partialPath: fmt.Sprintf("%s.%.6s.partial%s", w.stem, rand.Text(), containerFor(stream.Codec).extension),
		format:      w.headers.format(), sets: w.headers.parameterSets(),
	}
	first := w.firstShown(place)
	p.start, p.origin = w.units[first].time, w.timetable.pts[first]
	w.parts = append(w.parts, p)

	t := track{stream: stream}
	t.extraData, t.keyframe = w.headers.forFile(data)
	if stream.Codec == "hevc" {
		t.tag = w.hevcTag
	}
	w.muxer, err = createMuxer(p.partialPath, t)
	return t.keyframe, err
}

// firstShown returns the unit that is shown first in a file that starts at a unit. That is the unit itself, unless an
// edit list hides it.
func (w *writer) firstShown(place int) int {
	first := place
	for i := place; i < len(w.units) && !w.units[place].hasTime; i++ {
		if u := w.units[i]; u.hasTime && (!w.units[first].hasTime || u.time < w.units[first].time) {
			first = i
		}
	}
	return first
}

func (w *writer) endPart() error {
	if w.muxer == nil {
		return nil
	}
	muxer := w.muxer
	w.muxer = nil
	return muxer.Close()
}

// nameParts gives the plain name to the part that shows the event, and numbers the others from 2. It returns the paths
// in order of time.
func (w *writer) nameParts() (paths []string, _ error) {
	if len(w.parts) == 0 {
		return nil, errors.New("its packets are empty")
	}
	main := 0
	for i, p := range w.parts {
		if p.start <= w.event+slack {
			main = i
		}
	}
	number := 1
	for i, p := range w.parts {
		path := w.stem
		if i != main {
			number++
			path += fmt.Sprint(".", number)
		}
		path += filepath.Ext(p.partialPath)
		if err := os.Rename(p.partialPath, path); err != nil {
			return nil, errors.Unwrap(err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}
