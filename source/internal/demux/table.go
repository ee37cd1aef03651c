package demux

import (
	"io"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// Sample is a packet as its container lists it. The times are in the stream's time base.
type Sample struct {
	ffmpeg.IndexEntry
	// PTS is correct up to a constant offset, which a demuxer may add to every sample.
	PTS, Duration int64
}

// Samples lists every packet without reading any, or returns nil if the container has no such table. It works for a
// complete MP4 that is not fragmented, and for an image sequence, whose samples have no position.
func (d *Demuxer) Samples() []Sample {
	if pictures := d.input.sequence; pictures != nil {
		samples := make([]Sample, len(pictures))
		for i := range samples {
			entry := ffmpeg.IndexEntry{Position: -1, End: -1, DTS: int64(i), Key: true}
			samples[i] = Sample{IndexEntry: entry, PTS: int64(i)}
		}
		return samples
	}
	if !d.isMP4() || !d.Stream.IsSeekable {
		return nil
	}
	// FFmpeg's index lacks the composition offsets, so those are read from the file.
	bytes := d.input.ReadRandomly(d.ctx, d.Stream.Version)
	defer func() { _ = bytes.Close() }()
	entries := ffmpeg.Entries(d.stream)
	size := ffmpeg.Size(d.format)
	times := readSampleTimes(io.NewSectionReader(bytes, 0, size), uint32(d.stream.ID()), len(entries))
	if times == nil {
		return nil
	}
	samples := make([]Sample, len(entries))
	for i, entry := range entries {
		if entry.End > size {
			return nil
		}
		samples[i] = Sample{
			IndexEntry: entry, PTS: entry.DTS + int64(times.offsets[i]), Duration: int64(times.durations[i]),
		}
	}
	return samples
}
