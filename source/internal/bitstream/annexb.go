package bitstream

// ByteStreamer is a [Parser] that can frame its packets as the byte stream of Annex B, which hardware parsers take. Those of
// H.264 and HEVC are.
type ByteStreamer interface {
	// AppendParameterSets appends those of the configuration record, and then those that packets have carried.
	AppendParameterSets(to []byte) []byte
	// AppendPacket appends a packet's NAL units.
	AppendPacket(to, packet []byte) []byte
}

func appendNAL(to, unit []byte) []byte { return append(append(append(to, 0), startCode...), unit...) }

// AppendParameterSets implements [ByteStreamer].
func (s *nalStream) AppendParameterSets(to []byte) []byte {
	if s.lengthBytes == 0 {
		to = append(to, s.extraData...)
	}
	for _, unit := range s.recorded {
		to = appendNAL(to, unit)
	}
	return s.AppendPacket(to, s.Headers().Prefix)
}

// AppendPacket implements [ByteStreamer].
func (s *nalStream) AppendPacket(to, packet []byte) []byte {
	if s.lengthBytes == 0 {
		return append(to, packet...)
	}
	for unit := range nalUnits(packet, s.lengthBytes) {
		to = appendNAL(to, unit.data)
	}
	return to
}
