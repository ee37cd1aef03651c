package bitstream

import (
	"bytes"
	"iter"
	"math/bits"
	"regexp"
)

// startCodes yields the offset of each start code, and the byte after it.
func startCodes(data []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for from := 0; ; {
			offset := bytes.Index(data[from:], startCode)
			if offset < 0 {
				return
			}
			at := from + offset
			from = at + len(startCode)
			if from >= len(data) || !yield(at, data[from]) {
				return
			}
		}
	}
}

// mpegStream is what MPEG-1, MPEG-2 and MPEG-4 part 2 share. A B-picture is shown before the latest I- or P-picture,
// and no picture refers to a B-picture.
type mpegStream struct {
	// anchors is the order of the latest I- or P-picture, plus the number of B-pictures since.
	anchors int64
	// sequence holds the latest sequence header. isRepeated is set if the latest packet carried a sequence header itself.
	sequence   *ParameterSets
	isRepeated bool
	// isIntra is set if the latest picture is an I-picture. Only an I-picture is given the sequence header, because a
	// decoder that starts at any other picture would make up its references.
	isIntra bool
}

func (s *mpegStream) keep(header []byte) {
	if s.sequence == nil || !bytes.Equal(s.sequence.Prefix, header) {
		s.sequence = &ParameterSets{Prefix: bytes.Clone(header)}
	}
	s.isRepeated = true
}

// ParameterSets implements [Parser].
func (s *mpegStream) ParameterSets() *ParameterSets {
	if s.isRepeated || !s.isIntra {
		return nil
	}
	return s.sequence
}

// picture describes the next picture from its type. The order steps far enough between I- and P-pictures to fit any run
// of B-pictures.
func (s *mpegStream) picture(isIntra, isB, key bool) AccessUnit {
	const step = 1 << 24
	s.isIntra = isIntra
	s.anchors++
	if isB {
		return AccessUnit{HasOrder: true, Order: s.anchors - step/2, Disposable: !s.isRepeated}
	}
	s.anchors += step - s.anchors%step
	au := AccessUnit{HasOrder: true, Order: s.anchors, StartsOrder: true}
	if isIntra && key {
		au.RandomAccess = Open
	}
	return au
}

// mpeg2 reads ITU-T H.262, and MPEG-1.
type mpeg2 struct{ mpegStream }

func (*mpeg2) IsRegular() bool              { return true }
func (p *mpeg2) Configure(extraData []byte) { p.Parse(extraData, false) }

func (p *mpeg2) Parse(data []byte, key bool) AccessUnit {
	// The start codes of Table 6-1, and picture_coding_type of Table 6-12.
	const picture, sequenceHeader, sequenceEnd, group = 0x00, 0xB3, 0xB7, 0xB8
	const typeI, typeB = 1, 3
	headerAt, endsSequence := -1, false
	p.isRepeated = false
	for at, code := range startCodes(data) {
		if headerAt >= 0 && (code == picture || code == group) {
			p.keep(data[headerAt:at])
			headerAt = -1
		}
		switch code {
		case sequenceHeader:
			headerAt = at
		case sequenceEnd:
			endsSequence = true
		case picture:
			r := bitReader{data: data[at+4:]}
			r.bits(10) // temporal_reference
			kind := r.bits(3)
			return p.picture(kind == typeI, kind == typeB, key)
		}
	}
	if headerAt >= 0 {
		p.keep(data[headerAt:])
	}
	return AccessUnit{NoPicture: len(data) == 0 || p.isRepeated || endsSequence, StartsOrder: key}
}

// mpeg4 reads ISO/IEC 14496-2.
type mpeg4 struct {
	mpegStream
	// timeBits is the size of vop_time_increment, or 0 before the first video object layer.
	timeBits int
}

func (*mpeg4) IsRegular() bool              { return true }
func (p *mpeg4) Configure(extraData []byte) { p.Parse(extraData, false) }

// packedMark matches the user data by which DivX and Xvid announce a packed bitstream, in which a B-picture shares a
// packet with another picture.
var packedMark = regexp.MustCompile(`DivX\d+(Build|b)\d+p`)

// IsPacked reports whether MPEG-4 headers announce a packed bitstream.
func IsPacked(headers []byte) bool { return packedMark.Match(headers[:min(len(headers), 512)]) }

func (p *mpeg4) Parse(data []byte, key bool) AccessUnit {
	// The start codes of Table 6-3, and vop_coding_type of Table 6-20.
	const firstLayer, lastLayer, group, plane = 0x20, 0x2F, 0xB3, 0xB6
	const typeI, typeB = 0, 2
	hasLayer := false
	p.isRepeated = false
	for at, code := range startCodes(data) {
		r := &bitReader{data: data[at+4:]}
		if hasLayer && (code == group || code == plane) {
			p.keep(data[:at])
			hasLayer = false
		}
		switch {
		case code >= firstLayer && code <= lastLayer:
			p.timeBits = readTimeBits(r)
			hasLayer = true
		case code == plane:
			kind := r.bits(2)
			for r.flag() { //nolint:revive // modulo_time_base
			}
			r.bits(1 + p.timeBits + 1) // vop_time_increment, between markers
			if isCoded := r.flag(); !isCoded && p.timeBits > 0 {
				return AccessUnit{NoPicture: true}
			}
			return p.picture(kind == typeI, kind == typeB, key)
		}
	}
	if hasLayer {
		p.keep(data)
	}
	return AccessUnit{NoPicture: len(data) <= 1 || p.isRepeated, StartsOrder: key}
}

// readTimeBits reads a video object layer up to vop_time_increment_resolution (section 6.2.3). It returns the size of
// vop_time_increment in bits, or 0 for a damaged header.
func readTimeBits(r *bitReader) int {
	const extendedAspect, grayscaleShape, vbvBits = 15, 3, 79
	r.bits(1 + 8) // random_accessible_vol and video_object_type_indication
	version := int64(1)
	if hasIdentifier := r.flag(); hasIdentifier {
		version = r.bits(4)
		r.bits(3) // video_object_layer_priority
	}
	if r.bits(4) == extendedAspect {
		r.bits(16)
	}
	if hasControl := r.flag(); hasControl {
		r.bits(2 + 1) // chroma_format and low_delay
		if hasVBV := r.flag(); hasVBV {
			r.bits(vbvBits)
		}
	}
	if r.bits(2) == grayscaleShape && version != 1 {
		r.bits(4)
	}
	r.flag() // marker_bit
	resolution := r.bits(16)
	if r.failed || resolution == 0 {
		return 0
	}
	return max(bits.Len64(uint64(resolution-1)), 1)
}
