package bitstream

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
)

var startCode = []byte{0, 0, 1}

// nalStream is what H.264 and HEVC share: the framing of NAL units, and the parameter sets that packets have carried.
type nalStream struct {
	// lengthBytes is the size of the length before each NAL unit, or 0 if start codes separate the units.
	lengthBytes int
	extraData   []byte
	// recorded holds the parameter sets of a configuration record.
	recorded [][]byte
	// inBand holds the latest parameter set of each type and ID that a packet has carried.
	inBand map[setKey][]byte
	// sets caches the result of ParameterSets. It is nil when it is out of date.
	sets *ParameterSets
}

// setKey sorts parameter sets into the order in which a decoder needs them.
type setKey struct{ nalType, id int }

// isAnnexB tells a byte stream from a configuration record of ISO/IEC 14496-15.
func isAnnexB(data []byte) bool {
	return len(data) < 4 || bytes.HasPrefix(data, startCode) || bytes.HasPrefix(data[1:], startCode)
}

// setReader parses one NAL unit as a parameter set. ok is false if the unit is something else, or is damaged.
type setReader func(unit []byte) (key setKey, ok bool)

// configure resets the stream for new extra data. If the data is an Annex B byte stream, configure reads its parameter
// sets. Otherwise the data is a configuration record with lengthSizeMinusOne at the offset lengthAt. The caller must
// then read the record's parameter sets, because each codec lays them out differently.
func (s *nalStream) configure(extraData []byte, lengthAt int, readSet setReader) (isRecord bool) {
	*s = nalStream{extraData: bytes.Clone(extraData), inBand: map[setKey][]byte{}}
	if !isAnnexB(extraData) && len(extraData) > lengthAt {
		s.lengthBytes = int(extraData[lengthAt]&3) + 1
		return true
	}
	for unit := range nalUnits(extraData, 0) {
		readSet(unit.whole())
	}
	return false
}

// nalUnit is a NAL unit of at least two bytes. In a byte stream the unit is unbounded: its data runs on to the end of
// the packet, because finding its real end would mean scanning a whole slice.
type nalUnit struct {
	data      []byte
	unbounded bool
}

// whole returns exactly the unit's bytes, for which it may have to search for the next start code.
func (u nalUnit) whole() []byte {
	if !u.unbounded {
		return u.data
	}
	data, _, _ := bytes.Cut(u.data, startCode)
	return u.data[:max(len(bytes.TrimRight(data, "\x00")), 2)]
}

// nalUnits yields a packet's NAL units. It stops at a length that exceeds the packet.
func nalUnits(data []byte, lengthBytes int) iter.Seq[nalUnit] {
	return func(yield func(nalUnit) bool) {
		for len(data) > lengthBytes {
			var unit nalUnit
			if lengthBytes == 0 {
				_, data, _ = bytes.Cut(data, startCode)
				unit = nalUnit{data: data, unbounded: true}
			} else {
				size := 0
				for _, b := range data[:lengthBytes] {
					size = size<<8 | int(b)
				}
				data = data[lengthBytes:]
				if size > len(data) {
					return
				}
				unit, data = nalUnit{data: data[:size]}, data[size:]
			}
			if len(unit.data) >= 2 && !yield(unit) {
				return
			}
		}
	}
}

// readRecordUnits reads and keeps count NAL units from a configuration record. A length of two bytes precedes each
// unit.
func (s *nalStream) readRecordUnits(record []byte, count int, readSet setReader) (rest []byte) {
	for ; count > 0 && len(record) >= 2; count-- {
		size := min(int(record[0])<<8|int(record[1]), len(record)-2)
		if size >= 2 {
			unit := record[2:][:size]
			readSet(unit)
			s.recorded = append(s.recorded, bytes.Clone(unit))
		}
		record = record[2+size:]
	}
	return record
}

// keep stores an in-band parameter set.
func (s *nalStream) keep(key setKey, unit []byte) {
	if !bytes.Equal(s.inBand[key], unit) {
		s.inBand[key] = bytes.Clone(unit)
		s.sets = nil
	}
}

// ParameterSets implements [Parser].
func (s *nalStream) ParameterSets() *ParameterSets {
	if s.sets != nil {
		return s.sets
	}
	s.sets = &ParameterSets{ExtraData: s.extraData}
	keys := slices.SortedFunc(maps.Keys(s.inBand), func(a, b setKey) int {
		return cmp.Or(a.nalType-b.nalType, a.id-b.id)
	})
	for _, key := range keys {
		s.sets.Prefix = s.appendFramed(s.sets.Prefix, s.inBand[key])
	}
	return s.sets
}

// appendFramed appends a NAL unit in the stream's own framing: after a start code, or after its length.
func (s *nalStream) appendFramed(to, unit []byte) []byte {
	if s.lengthBytes == 0 {
		return appendNAL(to, unit)
	}
	for shift := 8 * (s.lengthBytes - 1); shift >= 0; shift -= 8 {
		to = append(to, byte(len(unit)>>shift))
	}
	return append(to, unit...)
}

// withoutSlices describes a packet in which no slice was found. hasKnown says whether the packet has any known NAL
// unit, and hasSets whether it has a parameter set. A packet that makes no sense counts as a damaged picture, and so
// does a keyframe that has lost its slices.
func withoutSlices(data []byte, key, hasKnown, hasSets bool) AccessUnit {
	const maxEmptyPacket = 32 // more than an access unit delimiter and an end of stream take
	isOnlyHeaders := hasKnown && !key && (len(data) <= maxEmptyPacket || hasSets)
	return AccessUnit{NoPicture: len(data) == 0 || isOnlyHeaders, StartsOrder: key}
}

// orderCounter derives a full picture order count from its low bits (H.264, section 8.2.1.1; HEVC, section 8.3.1).
type orderCounter struct{ previous int64 }

func (c orderCounter) extend(lsb int64, bits int) int64 {
	span := int64(1) << bits
	previousLSB := c.previous & (span - 1)
	msb := c.previous - previousLSB
	switch {
	case lsb < previousLSB && previousLSB-lsb >= span/2:
		msb += span
	case lsb > previousLSB && lsb-previousLSB > span/2:
		msb -= span
	}
	return msb + lsb
}
