package bitstream

import (
	"math"
)

// NAL unit types, from Table 7-1 of ITU-T H.265.
const (
	hevcRADLN         = 6
	hevcRASLN         = 8
	hevcRASLR         = 9
	hevcBLAWithLP     = 16
	hevcIDRWithRADL   = 19
	hevcIDRNoLP       = 20
	hevcCRA           = 21
	hevcVPS           = 32
	hevcSPS           = 33
	hevcPPS           = 34
	hevcEndOfSequence = 36
	hevcEndOfStream   = 37
	hevcSuffixSEI     = 40
)

type hevc struct {
	nalStream
	sps map[int]hevcSequenceSet
	pps map[int]hevcPictureSet

	order orderCounter
	// afterEnd is set after an end of sequence. skipsRASL is NoRaslOutputFlag of the last IRAP picture.
	afterEnd, skipsRASL bool
	hidesPictures       bool
	// nextOrder is above the POC of every picture since the last IRAP picture. isJoined is set if that IRAP picture's POC
	// fell back, as where a stream that was cut at a CRA picture has been appended to another.
	nextOrder int64
	isJoined  bool
}

func newHEVC() *hevc {
	return &hevc{nextOrder: math.MinInt64, sps: map[int]hevcSequenceSet{}, pps: map[int]hevcPictureSet{}}
}

func (p *hevc) IsRegular() bool { return !p.hidesPictures && len(p.sps) > 0 }

// Configure reads an HEVCDecoderConfigurationRecord, or a byte stream.
func (p *hevc) Configure(extraData []byte) {
	const lengthAt, arraysAt = 21, 23
	if isRecord := p.configure(extraData, lengthAt, p.readSet); !isRecord {
		return
	}
	// Each array has a byte for its type, and two for its count.
	for rest := extraData[min(arraysAt, len(extraData)):]; len(rest) >= 3; {
		rest = p.readRecordUnits(rest[3:], int(rest[1])<<8|int(rest[2]), p.readSet)
	}
}

func hevcType(unit []byte) int  { return int(unit[0] >> 1 & 63) }
func hevcLayer(unit []byte) int { return int(unit[0]&1)<<5 | int(unit[1]>>3) }

func (p *hevc) readSet(unit []byte) (key setKey, ok bool) {
	r := nalReader(unit[2:])
	key.nalType = hevcType(unit)
	switch {
	case hevcLayer(unit) != 0:
		return key, false
	case key.nalType == hevcVPS:
		key.id = int(r.bits(4))
	case key.nalType == hevcSPS:
		sps := readHEVCSequenceSet(r)
		key.id = sps.id
		if !r.failed {
			p.sps[sps.id] = sps
		}
	case key.nalType == hevcPPS:
		pps := readHEVCPictureSet(r)
		key.id = pps.id
		if !r.failed {
			p.pps[pps.id] = pps
			p.hidesPictures = p.hidesPictures || pps.hasOutputFlag
		}
	default:
		return key, false
	}
	return key, !r.failed
}

// endsSequence reports whether a packet's last NAL unit is an end of sequence or of stream, which have no payload.
func (p *hevc) endsSequence(data []byte) bool {
	if len(data) < 4 {
		return false
	}
	tail := data[len(data)-4:]
	isFramed := tail[0] == 0 && (p.lengthBytes == 0 && tail[1] == 1 || p.lengthBytes > 0 && tail[1] == 2)
	return isFramed && tail[3] == 1 && (tail[2] == hevcEndOfSequence<<1 || tail[2] == hevcEndOfStream<<1)
}

func (p *hevc) Parse(data []byte, key bool) AccessUnit {
	defer func() { p.afterEnd = p.afterEnd || p.endsSequence(data) }()
	hasSets, hasKnown := false, false
	for unit := range nalUnits(data, p.lengthBytes) {
		nalType := hevcType(unit.data)
		isDamaged := unit.data[0]&0x80 != 0 || unit.data[1]&7 == 0 // forbidden_zero_bit, nuh_temporal_id_plus1
		switch {
		case isDamaged || hevcLayer(unit.data) != 0: // only the base layer is decoded
		case nalType <= hevcRASLR || nalType >= hevcBLAWithLP && nalType <= hevcCRA:
			au := p.picture(unit.data, key)
			au.Disposable = au.Disposable && !hasSets && !p.endsSequence(data)
			return au
		case nalType >= hevcVPS && nalType <= hevcPPS:
			if key, ok := p.readSet(unit.whole()); ok {
				p.keep(key, unit.whole())
			}
			hasSets, hasKnown = true, true
		case nalType >= hevcVPS && nalType <= hevcSuffixSEI:
			p.afterEnd = p.afterEnd || nalType == hevcEndOfSequence || nalType == hevcEndOfStream
			hasKnown = true
		}
	}
	return withoutSlices(data, key, hasKnown, hasSets)
}

// picture reads the start of a slice segment header (section 7.3.6.1).
func (p *hevc) picture(unit []byte, key bool) (au AccessUnit) {
	nalType := hevcType(unit)
	temporalID := int(unit[1]&7) - 1
	isIRAP := nalType >= hevcBLAWithLP
	isIDR := nalType == hevcIDRWithRADL || nalType == hevcIDRNoLP
	isRASL := nalType == hevcRASLN || nalType == hevcRASLR
	r := nalReader(unit[2:])
	isFirstSegment := r.flag()
	if isIRAP {
		p.skipsRASL = nalType != hevcCRA || p.afterEnd
		p.afterEnd = false
		noOutputOfPriorPictures := r.flag()
		au.StartsOrder = true
		au.DiscardsPrior = p.skipsRASL && (noOutputOfPriorPictures || nalType == hevcCRA)
		if key && isIDR {
			au.RandomAccess = Closed
		} else if key {
			au.RandomAccess = Open
		}
	}
	au.NoPicture = p.skipsRASL && isRASL
	pps, hasPPS := p.pps[r.upTo(63)]
	sps, hasSPS := p.sps[pps.sps]
	if !isFirstSegment || !hasPPS || !hasSPS {
		au.StartsOrder = au.StartsOrder || key
		return au
	}
	r.bits(pps.extraHeaderBits)
	r.upTo(2) // slice_type
	isHidden := false
	if pps.hasOutputFlag {
		isHidden = !r.flag() // pic_output_flag
	}
	if sps.separatePlanes {
		r.bits(2) // colour_plane_id
	}
	if !isIDR {
		au.Order = r.bits(sps.orderBits)
	}
	if r.failed {
		return au
	}
	if !isIRAP || !p.skipsRASL {
		au.Order = p.order.extend(au.Order, sps.orderBits)
	}
	if isIRAP {
		p.isJoined = !p.skipsRASL && au.Order < p.nextOrder
		p.nextOrder = au.Order
		au.DiscardsPrior = au.DiscardsPrior || p.isJoined
	}
	p.nextOrder = max(p.nextOrder, au.Order+1)
	au.IsOrphan = p.isJoined && isRASL
	isSubLayerNonReference := !isIRAP && nalType%2 == 0
	if temporalID == 0 && !isSubLayerNonReference && (isIRAP || nalType < hevcRADLN) {
		p.order.previous = au.Order
	}
	au.HasOrder = true
	au.InOrder = sps.maxReorder == 0
	au.NoPicture = au.NoPicture || isHidden
	au.Disposable = isSubLayerNonReference && temporalID == sps.maxTemporalID
	return au
}

// hevcSequenceSet is the start of an SPS (section 7.3.2.2.1).
type hevcSequenceSet struct {
	id, maxTemporalID, orderBits, maxReorder int
	separatePlanes                           bool
}

func readHEVCSequenceSet(r *bitReader) (s hevcSequenceSet) {
	r.bits(4) // sps_video_parameter_set_id
	s.maxTemporalID = int(r.bits(3))
	r.flag() // sps_temporal_id_nesting_flag
	skipProfileTierLevel(r, s.maxTemporalID)
	s.id = r.upTo(15)
	if chromaFormat := r.upTo(3); chromaFormat == 3 {
		s.separatePlanes = r.flag()
	}
	r.unsigned() // pic_width_in_luma_samples
	r.unsigned() // pic_height_in_luma_samples
	if hasConformanceWindow := r.flag(); hasConformanceWindow {
		for range 4 {
			r.unsigned()
		}
	}
	r.unsigned() // bit_depth_luma_minus8
	r.unsigned() // bit_depth_chroma_minus8
	s.orderBits = r.upTo(12) + 4
	subLayers := 1
	if hasEachSubLayer := r.flag(); hasEachSubLayer {
		subLayers += s.maxTemporalID
	}
	for range subLayers {
		r.unsigned() // sps_max_dec_pic_buffering_minus1
		s.maxReorder = r.upTo(16)
		r.unsigned() // sps_max_latency_increase_plus1
	}
	return s
}

// skipProfileTierLevel follows section 7.3.3.
func skipProfileTierLevel(r *bitReader, subLayers int) {
	const profileBits, levelBits, maxSubLayers = 88, 8, 8
	r.bits(profileBits + levelBits)
	subLayerBits := 0
	for range subLayers {
		if hasProfile := r.flag(); hasProfile {
			subLayerBits += profileBits
		}
		if hasLevel := r.flag(); hasLevel {
			subLayerBits += levelBits
		}
	}
	if subLayers > 0 {
		r.bits(2 * (maxSubLayers - subLayers))
	}
	r.bits(subLayerBits)
}

// hevcPictureSet is the start of a PPS (section 7.3.2.3.1).
type hevcPictureSet struct {
	id, sps, extraHeaderBits int
	hasOutputFlag            bool
}

func readHEVCPictureSet(r *bitReader) (s hevcPictureSet) {
	s.id = r.upTo(63)
	s.sps = r.upTo(15)
	r.flag() // dependent_slice_segments_enabled_flag
	s.hasOutputFlag = r.flag()
	s.extraHeaderBits = int(r.bits(3))
	return s
}
