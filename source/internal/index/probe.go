package index

import (
	"errors"
	"io"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
)

// maxProbePackets and maxProbeBytes bound the probe run at a stream's start. Later pictures are assumed to decode.
const maxProbePackets, maxProbeBytes = 300, 64 << 20

// Probe decodes some packets on a fresh decoder. It returns the units whose pictures came out, and whether any packet
// failed.
type Probe func(packets []Packet) (decoded map[int]bool, failed bool)

// canProbeStart reports whether enough has been read to probe the stream's start: a random access point, and any
// leading pictures that it has.
func (s *Scanner) canProbeStart() bool {
	point := slices.IndexFunc(s.window, func(u scanned) bool { return u.packet.RandomAccess.IsExact() })
	if len(s.window) >= maxProbePackets || s.bytes >= maxProbeBytes {
		return true
	}
	if point < 0 {
		return false
	}
	entry, last := s.window[point].picture, s.window[len(s.window)-1].picture
	isShownLater := last.StartsOrder || last.HasOrder && last.Order > entry.Order
	isTrailing := point < len(s.window)-1 && !last.SecondField && isShownLater
	return entry.RandomAccess == bitstream.Closed || isTrailing
}

// probeStart finds which of the first pictures decode, in a stream that was cut from a longer stream. It has to decode
// them, because the headers cannot tell: decoders differ too much by codec and by stream.
func (s *Scanner) probeStart() {
	s.started = true
	uncertain := s.uncertain()
	if uncertain == nil {
		return
	}
	decoded, failed := s.probe(s.packets(0))
	// The pictures that damage takes with it keep their numbers, and are reported when they are read.
	if failed && !decoded[0] && s.startsWithBrokenKeyframe() {
		return
	}
	// MPEG-4's decoder predicts from grey where a reference is missing, and does not say so.
	if s.demuxer.Stream.Codec == "mpeg4" && uncertain[0] == 0 && len(uncertain) < len(s.window) {
		for _, unit := range uncertain {
			delete(decoded, unit)
		}
	}
	// Time counts from the first picture even if that picture is lost to damage. A broadcast is the exception, because it
	// may have been cut anywhere.
	first := s.window[0].picture
	if failed && !first.isHidden && !s.demuxer.Stream.IsBroadcast && !decoded[0] {
		s.builder.clock.origin = first.pts
	}
	for i := range s.window {
		s.window[i].picture.isUndecodable = !decoded[i]
	}
}

// startsWithBrokenKeyframe tells damage from a cut, for a stream whose first packet does not decode. A cut leaves a
// sound picture that is not a keyframe. FFmpeg clears the keyframe flag of a packet whose headers it cannot read.
func (s *Scanner) startsWithBrokenKeyframe() bool {
	first := s.window[0]
	if stream := s.demuxer.Stream; stream.IsBroadcast || stream.IsUntimed {
		return false // such a stream may have been cut inside a packet
	}
	// After a cut, no header can be read until the stream repeats its parameter sets, unless the container has them.
	firstSound := slices.IndexFunc(s.window, func(u scanned) bool { return u.picture.HasOrder })
	hasParameterSets := len(s.demuxer.Stream.Parameters.ExtraData()) > 0
	hasBrokenHeaders := firstSound == 1 || firstSound > 1 && hasParameterSets
	return hasBrokenHeaders || first.packet.Flags().Has(astiav.PacketFlagKey)
}

// uncertain returns the units of the visible pictures that may lack their references. Those are the pictures before the
// first random access point, and its leading pictures if it starts an open GOP.
func (s *Scanner) uncertain() (units []int) {
	var entry *picture
	for i := range s.window {
		p := &s.window[i].picture
		if entry == nil && p.RandomAccess.IsExact() {
			entry = p
		}
		isLeading := entry != nil && entry.RandomAccess == bitstream.Open && !p.StartsOrder && p.Order < entry.Order
		if (entry == nil || isLeading) && !p.NoPicture && !p.isHidden {
			units = append(units, i)
		}
	}
	return units
}

// probeIfLast takes a packet that may be incomplete, which has just been read. If it is the file's last packet and does
// not decode, its picture is left out.
func (s *Scanner) probeIfLast() {
	if _, err := s.demuxer.Peek(); !errors.Is(err, io.EOF) || !s.started {
		return
	}
	last := &s.window[len(s.window)-1].picture
	if entry := s.builder.entry; entry >= s.first {
		decoded, _ := s.probe(s.packets(entry))
		last.NoPicture = last.NoPicture || !decoded[last.firstUnit]
	}
}

func (s *Scanner) packets(from int) (packets []Packet) {
	for _, u := range s.window[from-s.first:] {
		packets = append(packets, u.packet)
	}
	return packets
}
