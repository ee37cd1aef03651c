package bitstream

// ByteStreamer is a [Parser] that can rewrite its packets as an Annex B byte stream, which hardware parsers need. The
// H.264 and HEVC parsers implement it.
type ByteStreamer interface {
	// AppendParameterSets appends the parameter sets of the configuration record, and then the in-band parameter sets.
	AppendParameterSets(to []byte) []byte
	// AppendPacket appends a packet's NAL units.
	AppendPacket(to, packet []byte) []byte
}

func appendNAL(to, unit []byte) []byte {
	to = append(to, 0) // zero_byte
	to = append(to, startCode...)
	return append(to, unit...)
}

// AppendParameterSets implements [ByteStreamer].
func (s *nalStream) AppendParameterSets(to []byte) []byte {
	if s.lengthBytes == 0 {
		to = append(to, s.extraData...)
	}
	for _, unit := range s.recorded {
		to = appendNAL(to, unit)
	}
	return s.AppendPacket(to, s.ParameterSets().Prefix)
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
