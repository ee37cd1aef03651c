package index

import (
	"context"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// FromTable makes an index of a container's tables, or returns nil unless those are exact. It reads a few packets to be
// sure, and leaves the demuxer at its start.
func FromTable(ctx context.Context, in *demux.Input, d *demux.Demuxer) *Index {
	samples := d.Samples()
	first, err := d.Peek()
	if len(samples) == 0 || err != nil {
		return nil
	}
	x := &Index{Stream: d.Stream, Method: Tabled, needsDemuxer: d.IsExact()}
	x.Units, x.frames = make([]Unit, 0, len(samples)), make([]storedFrame, 0, len(samples))
	parser := parserFor(d.Stream)
	au := parser.Parse(ffmpeg.PacketBytes(first), samples[0].Key)
	// A closed GOP of two pictures cannot be reordered. Its keyframes must then prove to be closed.
	minAccess := bitstream.Open
	if d.Stream.Reorders() && longestGOP(samples) <= 2 {
		au.InOrder, minAccess = true, bitstream.Closed
	}
	if !parser.IsRegular() || au.RandomAccess < minAccess || ffmpeg.HasSideData(first) || !isRegular(samples, d.Stream, au) {
		return nil
	}
	if !d.IsExact() && (first.Pos() != samples[0].Position || int64(first.Size()) != samples[0].End-samples[0].Position) {
		return nil
	}
	x.fill(samples, first.Pts()-samples[0].PTS, parser.Headers(), minAccess)
	if x.Len() == 0 || !d.IsExact() && !x.passesSpotChecks(ctx, in, checksum(ffmpeg.PacketBytes(first))) {
		return nil
	}
	return x
}

func longestGOP(samples []demux.Sample) (longest int) {
	start := 0
	for i, s := range samples {
		if s.Key {
			start = i
		}
		longest = max(longest, i+1-start)
	}
	return longest
}

// isRegular reports whether the timestamps give each sample a place of its own in the order shown. first is the first sample's.
func isRegular(samples []demux.Sample, stream *demux.Stream, first bitstream.AccessUnit) bool {
	// An MPEG-4 picture that is not coded is no frame, and is smaller than any other.
	const maxUncodedBytes = 8
	usualStep := (samples[len(samples)-1].DTS - samples[0].DTS) / int64(max(len(samples)-1, 1))
	latest, latestBeforeKey, reorders := int64(math.MinInt64), int64(math.MinInt64), false
	for i, s := range samples {
		if s.Key {
			latestBeforeKey = latest
		}
		size := s.End - s.Position
		// Where files were joined with overlapping times, the muxer has squeezed the decoding times to keep them rising.
		isSqueezed := i > 0 && 8*(s.DTS-samples[i-1].DTS) < max(usualStep, 1)
		isUncoded := s.Position >= 0 && (size == 0 || stream.Codec == "mpeg4" && size <= maxUncodedBytes)
		isRepeated := slices.ContainsFunc(samples[max(i-maxReorder, 0):i], func(other demux.Sample) bool { return other.PTS == s.PTS })
		leadsFirst := latestBeforeKey == math.MinInt64 && s.PTS < samples[0].PTS && !s.Hidden
		if isSqueezed || isUncoded || isRepeated || leadsFirst || s.PTS <= latestBeforeKey {
			return false
		}
		reorders = reorders || s.PTS < latest
		latest = max(latest, s.PTS)
	}
	if reorders {
		return decodesInStep(samples)
	}
	// A stream that may have B-frames, and whose timestamps show none, may have only its decoding times.
	return !stream.Reorders() || first.InOrder
}

// decodesInStep reports whether the decoding times are the presentation times in rising order, but for a delay. Encoders
// make them so. Where a recorder has added a pause in decoding order, the timestamps no longer give the order shown.
func decodesInStep(samples []demux.Sample) bool {
	// A cut leaves out a few pictures at each end. No encoder delays by more.
	const margin = 4
	shown, minStep := make([]int64, len(samples)), int64(math.MaxInt64)
	for i, s := range samples {
		if shown[i] = s.PTS; i > 0 {
			minStep = min(minStep, s.DTS-samples[i-1].DTS)
		}
	}
	slices.Sort(shown)
	for delay := range margin + 1 {
		lag := func(i int) int64 { return shown[i] - samples[i+delay].DTS }
		i, end := margin, len(samples)-margin
		for i < end && 2*max(lag(i)-lag(margin), lag(margin)-lag(i)) <= minStep {
			i++
		}
		if i >= end {
			return true
		}
	}
	return false
}

func (x *Index) fill(samples []demux.Sample, shift int64, headers *bitstream.Headers, access bitstream.RandomAccess) {
	b := newBuilder(x.Stream)
	take := func() {
		for _, frame := range b.ready {
			x.Add(frame)
		}
		b.ready = b.ready[:0]
	}
	for i, s := range samples {
		unit := Unit{Position: s.Position, Timestamp: s.DTS, Size: int32(s.End - s.Position), Key: s.Key}
		if s.Key {
			unit.RandomAccess = access
			x.addUnit(unit, headers)
		} else {
			x.addUnit(unit, nil)
		}
		au := bitstream.AccessUnit{Order: s.PTS, HasOrder: true, StartsOrder: s.Key, RandomAccess: unit.RandomAccess}
		b.add(picture{AccessUnit: au, firstUnit: i, lastUnit: i, duration: s.Duration, stamp: stamp{s.PTS + shift, s.Hidden}})
		take()
	}
	b.finish()
	take()
}

// passesSpotChecks reads the first and last packets, and the second and last keyframes. Containers also call the frames
// of a gradual refresh keyframes, and a last packet may be only the end of the stream.
func (x *Index) passesSpotChecks(ctx context.Context, in *demux.Input, firstChecksum uint32) bool {
	isKey := func(u Unit) bool { return u.Key }
	second, last := 1+slices.IndexFunc(x.Units[1:], isKey), len(x.Units)-1
	lastKey := last
	for !x.Units[lastKey].Key {
		lastKey--
	}
	packets := NewPacketReader(ctx, in, x, nil)
	defer packets.Close()
	for _, unit := range []int{0, second, lastKey, last} {
		packet, err := packets.Packet(unit, true)
		if err != nil {
			return false
		}
		isAltered := unit == 0 && checksum(ffmpeg.PacketBytes(packet.Packet)) != firstChecksum
		packet.Free()
		if isAltered {
			return false
		}
	}
	return true
}
