package demux

import (
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// Sample is a packet as its container lists it. The times are in the stream's time base.
type Sample struct {
	ffmpeg.IndexEntry
	// PTS is right but for a constant, by which a demuxer may shift all of them.
	PTS, Duration int64
}

// Samples lists every packet without reading any, or returns nil if the container cannot. An MP4 that is whole and not
// fragmented can, and so can an image sequence, whose samples have no position.
func (d *Demuxer) Samples() []Sample {
	if pictures := d.input.sequence; pictures != nil {
		samples := make([]Sample, len(pictures))
		for i := range samples {
			samples[i] = Sample{IndexEntry: ffmpeg.IndexEntry{Position: -1, End: -1, DTS: int64(i), Key: true}, PTS: int64(i)}
		}
		return samples
	}
	if !d.isMP4() || !d.Stream.IsSeekable {
		return nil
	}
	// FFmpeg's index lacks the composition offsets, so those are read from the file.
	bytes := d.input.ReadRandomly(d.ctx, d.Stream.Version)
	defer func() { _ = bytes.Close() }()
	entries, size := ffmpeg.Entries(d.stream), ffmpeg.Size(d.format)
	times := readSampleTimes(io.NewSectionReader(bytes, 0, size), uint32(d.stream.ID()), len(entries))
	if times == nil {
		return nil
	}
	samples := make([]Sample, len(entries))
	for i, entry := range entries {
		if entry.End > size {
			return nil
		}
		samples[i] = Sample{IndexEntry: entry, PTS: entry.DTS + int64(times.offsets[i]), Duration: int64(times.durations[i])}
	}
	return samples
}

// sampleTimes holds the stts and ctts boxes of ISO/IEC 14496-12, section 8.6.1, with a value for each sample.
type sampleTimes struct{ durations, offsets []int32 }

// readSampleTimes returns nil unless the track has just so many samples, all of one sample description.
func readSampleTimes(file *io.SectionReader, track uint32, count int) *sampleTimes {
	var table map[string]*io.SectionReader
	for kind, box := range boxes(child(file, "moov")) {
		if kind == "mvex" { // fragments may follow
			return nil
		}
		if kind == "trak" && trackID(child(box, "tkhd")) == track {
			table = maps.Collect(boxes(child(box, "mdia", "minf", "stbl")))
		}
	}
	if descriptions := words(table["stsd"], 2); descriptions == nil || descriptions[1] != 1 {
		return nil
	}
	times := &sampleTimes{durations: expandRuns(table["stts"], count), offsets: make([]int32, count)}
	if table["ctts"] != nil {
		times.offsets = expandRuns(table["ctts"], count)
	}
	if times.durations == nil || times.offsets == nil {
		return nil
	}
	return times
}

// boxes yields the type and the contents of each box in a container box, which may be nil.
func boxes(within *io.SectionReader) iter.Seq2[string, *io.SectionReader] {
	const maxBoxes = 1000
	return func(yield func(string, *io.SectionReader) bool) {
		for at, count := int64(0), 0; within != nil && count < maxBoxes; count++ {
			var header [16]byte
			if _, err := within.ReadAt(header[:8], at); err != nil {
				return
			}
			size, headerBytes := int64(binary.BigEndian.Uint32(header[:])), int64(8)
			switch size {
			case 0:
				size = within.Size() - at
			case 1:
				_, _ = within.ReadAt(header[8:], at+8) // a size of 0 is refused below
				size, headerBytes = int64(binary.BigEndian.Uint64(header[8:])), 16
			}
			if size < headerBytes || size > within.Size()-at || !yield(string(header[4:8]), io.NewSectionReader(within, at+headerBytes, size-headerBytes)) {
				return
			}
			at += size
		}
	}
}

// child follows a path of box types, and returns nil if one is missing.
func child(within *io.SectionReader, path ...string) *io.SectionReader {
	if len(path) == 0 {
		return within
	}
	for kind, box := range boxes(within) {
		if kind == path[0] {
			return child(box, path[1:]...)
		}
	}
	return nil
}

// words returns a box's first 32-bit numbers, or nil if it lacks so many.
func words(box *io.SectionReader, count int) []uint32 {
	if box == nil || box.Size() < 4*int64(count) {
		return nil
	}
	values := make([]uint32, count)
	if binary.Read(io.NewSectionReader(box, 0, box.Size()), binary.BigEndian, values) != nil {
		return nil
	}
	return values
}

func trackID(header *io.SectionReader) uint32 {
	fields := words(header, 6)
	switch {
	case fields == nil:
		return 0
	case fields[0]>>24 == 1: // this version has 64-bit dates before the ID
		return fields[5]
	}
	return fields[3]
}

// expandRuns reads pairs of a count and a value. It returns nil unless they make just so many values.
func expandRuns(box *io.SectionReader, count int) []int32 {
	head := words(box, 2)
	if head == nil {
		return nil
	}
	runs := words(box, 2+2*int(head[1]))
	if runs == nil {
		return nil
	}
	values := make([]int32, 0, count)
	for run := range slices.Chunk(runs[2:], 2) {
		if int(run[0]) > count-len(values) {
			return nil
		}
		for range run[0] {
			values = append(values, int32(run[1]))
		}
	}
	if len(values) != count {
		return nil
	}
	return values
}
