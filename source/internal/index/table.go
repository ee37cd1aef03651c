package index

import (
	"context"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// FromTable builds an index from a container's sample table. It returns nil unless the table matches the stream's
// frames exactly, which it checks by reading a few packets. The demuxer stays at its start.
func FromTable(ctx context.Context, in *demux.Input, d *demux.Demuxer) *Index {
	samples := d.Samples()
	first, err := d.Peek()
	if len(samples) == 0 || err != nil {
		return nil
	}
	x := &Index{Stream: d.Stream, Method: Tabled, needsDemuxer: d.SeeksExactly()}
	x.Units = make([]Unit, 0, len(samples))
	x.frames = make([]storedFrame, 0, len(samples))
	parser := parserFor(d.Stream)
	au := parser.Parse(ffmpeg.PacketBytes(first), samples[0].Key)
	// A closed GOP of at most two pictures cannot be reordered. To rely on that, the keyframes must prove to be closed.
	minAccess := bitstream.Open
	if d.Stream.Reorders() && longestGOP(samples) <= 2 {
		au.InOrder = true
		minAccess = bitstream.Closed
	}
	if !parser.IsRegular() || au.RandomAccess < minAccess || ffmpeg.HasSideData(first) {
		return nil
	}
	if !isRegular(samples, d.Stream, au) {
		return nil
	}
	// An image sequence's samples have no positions to check.
	hasPositions := !d.SeeksExactly()
	isAsListed := first.Pos() == samples[0].Position && int64(first.Size()) == samples[0].End-samples[0].Position
	if hasPositions && !isAsListed {
		return nil
	}
	x.fill(samples, first.Pts()-samples[0].PTS, parser.ParameterSets(), minAccess)
	if x.Len() == 0 {
		return nil
	}
	if hasPositions && !x.passesSpotChecks(ctx, in, checksum(ffmpeg.PacketBytes(first))) {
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

// isRegular reports whether every sample is one frame, and the timestamps give the true display order. first describes
// the first sample.
func isRegular(samples []demux.Sample, stream *demux.Stream, first bitstream.AccessUnit) bool {
	// An MPEG-4 not-coded VOP gives no frame. It is smaller than any coded picture.
	const maxUncodedBytes = 8
	usualStep := (samples[len(samples)-1].DTS - samples[0].DTS) / int64(max(len(samples)-1, 1))
	latest, latestBeforeKey := int64(math.MinInt64), int64(math.MinInt64)
	reorders := false
	for i, s := range samples {
		if s.Key {
			latestBeforeKey = latest
		}
		size := s.End - s.Position
		// Where files with overlapping times were joined, the muxer has squeezed the decoding times to keep them rising.
		isSqueezed := i > 0 && 8*(s.DTS-samples[i-1].DTS) < max(usualStep, 1)
		isUncoded := s.Position >= 0 && (size == 0 || stream.Codec == "mpeg4" && size <= maxUncodedBytes)
		recent := samples[max(i-maxReorder, 0):i]
		isRepeated := slices.ContainsFunc(recent, func(other demux.Sample) bool { return other.PTS == s.PTS })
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
	// If a stream may have B-frames but its timestamps show no reordering, the timestamps may be only decoding times.
	return !stream.Reorders() || first.InOrder
}

// decodesInStep reports whether the decoding times equal the sorted presentation times, apart from a constant delay.
// Encoders write them that way. If a recorder has inserted a pause in decoding order, the timestamps no longer give the
// display order.
func decodesInStep(samples []demux.Sample) bool {
	// margin is the samples to ignore at each end, where a cut may have left pictures out. It is also the longest delay
	// that encoders use.
	const margin = 4
	shown := make([]int64, len(samples))
	minStep := int64(math.MaxInt64)
	for i, s := range samples {
		shown[i] = s.PTS
		if i > 0 {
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

// fill adds a unit and a frame for each sample. shift is added to every PTS, and each keyframe is presumed to give the
// random access in access.
func (x *Index) fill(
	samples []demux.Sample, shift int64, sets *bitstream.ParameterSets, access bitstream.RandomAccess,
) {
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
			x.addUnit(unit, sets)
		} else {
			x.addUnit(unit, nil)
		}
		au := bitstream.AccessUnit{Order: s.PTS, HasOrder: true, StartsOrder: s.Key, RandomAccess: unit.RandomAccess}
		b.add(picture{
			AccessUnit: au, firstUnit: i, lastUnit: i, duration: s.Duration, stamp: stamp{s.PTS + shift, s.Hidden},
		})
		take()
	}
	b.finish()
	take()
}

// passesSpotChecks checks the table against the first and last packets, and the second and last keyframes. Containers
// also mark the frames of a gradual refresh as keyframes, and a last packet may hold only an end of stream.
func (x *Index) passesSpotChecks(ctx context.Context, in *demux.Input, firstChecksum uint32) bool {
	isKey := func(u Unit) bool { return u.Key }
	second := 1 + slices.IndexFunc(x.Units[1:], isKey)
	last := len(x.Units) - 1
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
