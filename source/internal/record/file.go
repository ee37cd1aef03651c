package record

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// File is an input whose packets can be read again.
type File struct {
	// Stream is what the input's reader has found.
	Stream *demux.Stream
	// Locate finds the input again.
	Locate  func(context.Context) (*demux.Input, error)
	Indexes *index.Cache

	// private is an index that the cache does not take. Only the writer of files uses it.
	private *index.Index
}

// write cuts a clip from the file.
func (f *File) write(ctx context.Context, s span, stem string) ([]string, error) {
	input, err := f.Locate(ctx)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	x, _ := f.Indexes.Get(ctx, input)
	if f.private != nil {
		x = f.private
	}
	if x == nil || x.Method == index.Decoded {
		if x, err = f.buildIndex(ctx, input, true); err != nil {
			return nil, err
		}
	}
	paths, err := f.writeByIndex(ctx, input, x, s, stem)
	if !errors.Is(err, index.ErrInexact) {
		return paths, err
	}
	if x, err = f.buildIndex(ctx, input, false); err != nil {
		return nil, err
	}
	return f.writeByIndex(ctx, input, x, s, stem)
}

func (f *File) buildIndex(ctx context.Context, input *demux.Input, mayUseTable bool) (x *index.Index, err error) {
	d, err := input.Open(ctx, input.Timeout())
	if err != nil {
		return nil, err
	}
	defer d.Close()
	exactParser, _ := index.NewParser(d)
	if exactParser != nil && mayUseTable {
		x = index.FromTable(ctx, input, d)
	}
	if x == nil {
		if x, _, err = index.Scan(d, index.ParserOrKeyframes(d), schedule.NewProbe(d.Stream, 1), 0); err != nil {
			return nil, err
		}
	}
	// Readers share the cache, and must not get an index that takes each packet for a frame.
	if exactParser != nil {
		f.Indexes.Put(input, x)
	}
	if cached, _ := f.Indexes.Get(ctx, input); cached != x {
		f.private = x
	}
	return x, nil
}

func (f *File) writeByIndex(
	ctx context.Context, input *demux.Input, x *index.Index, s span, stem string,
) ([]string, error) {
	if x.Stream.Version != f.Stream.Version || x.Len() == 0 {
		return nil, avio.ErrChanged
	}
	// Of the files that can seek, only an AVI may have lost the marks of its keyframes.
	if x.Stream.Container == "avi" && !slices.ContainsFunc(x.Units, func(u index.Unit) bool { return !u.Key }) {
		if err := checkAllKeyframes(x.Stream); err != nil {
			return nil, err
		}
	}
	units, base := unitsAround(x, s)
	first, end := selectUnits(units, s)
	if first == end {
		return nil, errors.New("the input has no picture at that time")
	}
	packets := index.NewPacketReader(ctx, input, x, nil)
	defer packets.Close()
	load := func(place int) (payload, error) {
		packet, err := packets.Packet(base+first+place, true)
		if err != nil {
			return payload{}, err
		}
		defer packet.Free()
		p := payload{data: bytes.Clone(ffmpeg.PacketBytes(packet.Packet)), sets: packet.ParameterSets}
		if extraData := ffmpeg.NewExtraData(packet.Packet); extraData != nil {
			p.sets = &bitstream.ParameterSets{ExtraData: bytes.Clone(extraData)}
		}
		return p, nil
	}
	return clip{span: s, units: units[first:end], load: load}.write(ctx, stem)
}

// unitsAround returns enough of an index's units to show a span, and the number of the first.
func unitsAround(x *index.Index, s span) (units []unit, base int) {
	firstFrame := max(x.Search(s.from+1)-1, 0)
	lastFrame := min(x.Search(s.to)+maxReorder, x.Len()-1)
	base = x.Frame(firstFrame).Entry
	for firstFrame > 0 && x.Frame(firstFrame).FirstUnit > base-maxReorder {
		firstFrame--
	}
	for _, u := range x.Units[base:min(x.Frame(lastFrame).LastUnit+maxReorder, len(x.Units))] {
		isKey := u.Key || u.RandomAccess != bitstream.None
		units = append(units, unit{stream: x.Stream, isKey: isKey, access: u.RandomAccess})
	}
	for number := firstFrame; number <= lastFrame; number++ {
		frame := x.Frame(number)
		for _, at := range []int{frame.FirstUnit, frame.LastUnit} {
			if at >= base && at-base < len(units) {
				units[at-base].take(frame, at)
			}
		}
	}
	return units, base
}
