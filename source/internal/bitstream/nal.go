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
	// lengthBytes is the size of the length before each NAL unit, or 0 where start codes part them.
	lengthBytes int
	extraData   []byte
	// recorded holds the parameter sets of a configuration record.
	recorded [][]byte
	inBand   map[setKey][]byte
	// headers is nil when it is out of date.
	headers *Headers
}

// setKey sorts parameter sets into the order in which a decoder needs them.
type setKey struct{ nalType, id int }

// isAnnexB tells a byte stream from a configuration record of ISO/IEC 14496-15.
func isAnnexB(data []byte) bool {
	return len(data) < 4 || bytes.HasPrefix(data, startCode) || bytes.HasPrefix(data[1:], startCode)
}

// setReader is a codec's parser of one parameter set.
type setReader func(unit []byte) (key setKey, ok bool)

// configure takes a byte stream, whose parameter sets it reads, or a record that has lengthSizeMinusOne at that offset. A
// record's sets are left to the caller, since each codec lays them out in its own way.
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

// nalUnit is one of two bytes or more. After a start code, it runs on to the packet's end, since finding its own would
// mean reading all of a slice.
type nalUnit struct {
	data      []byte
	unbounded bool
}

func (u nalUnit) whole() []byte {
	if !u.unbounded {
		return u.data
	}
	data, _, _ := bytes.Cut(u.data, startCode)
	return u.data[:max(len(bytes.TrimRight(data, "\x00")), 2)]
}

// nalUnits stops at a length that cannot be.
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
				if data = data[lengthBytes:]; size > len(data) {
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

// readRecordUnits reads and keeps so many NAL units from a configuration record, each after a length of two bytes.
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

// keep notes a parameter set from a packet.
func (s *nalStream) keep(key setKey, unit []byte) {
	if !bytes.Equal(s.inBand[key], unit) {
		s.inBand[key] = bytes.Clone(unit)
		s.headers = nil
	}
}

// Headers implements [Parser].
func (s *nalStream) Headers() *Headers {
	if s.headers != nil {
		return s.headers
	}
	s.headers = &Headers{ExtraData: s.extraData}
	keys := slices.SortedFunc(maps.Keys(s.inBand), func(a, b setKey) int { return cmp.Or(a.nalType-b.nalType, a.id-b.id) })
	for _, key := range keys {
		s.headers.Prefix = s.frame(s.headers.Prefix, s.inBand[key])
	}
	return s.headers
}

func (s *nalStream) frame(to, unit []byte) []byte {
	if s.lengthBytes == 0 {
		to = append(append(to, 0), startCode...)
	}
	for shift := 8 * (s.lengthBytes - 1); shift >= 0; shift -= 8 {
		to = append(to, byte(len(unit)>>shift))
	}
	return append(to, unit...)
}

// orderCounter extends the low bits of picture order counts (H.264, section 8.2.1.1; HEVC, section 8.3.1).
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
