package demux

import (
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"slices"
)

// sampleTimes holds the stts and ctts boxes of ISO/IEC 14496-12, section 8.6.1, with a value for each sample.
type sampleTimes struct{ durations, offsets []int32 }

// readSampleTimes reads a track's sample times. It returns nil unless the track has exactly count samples, and one
// sample description.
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
			if size < headerBytes || size > within.Size()-at {
				return
			}
			if !yield(string(header[4:8]), io.NewSectionReader(within, at+headerBytes, size-headerBytes)) {
				return
			}
			at += size
		}
	}
}

// child follows a path of box types, and returns nil if a box on the path is missing.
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

// words returns the first count 32-bit numbers of a box, or nil if the box is too short.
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

// expandRuns expands a box of run-length coded values. It returns nil unless the runs add up to exactly count values.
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
