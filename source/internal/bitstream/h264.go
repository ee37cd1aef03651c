package bitstream

import (
	"bytes"
	"math"
)

// NAL unit types, from Table 7-1 of ITU-T H.264.
const (
	h264Slice      = 1
	h264PartitionA = 2
	h264IDR        = 5
	h264SEI        = 6
	h264SPS        = 7
	h264PPS        = 8
	h264Filler     = 12
)

type h264 struct {
	nalStream
	sps map[int]*h264SequenceSet
	pps map[int]h264PictureSet

	order orderCounter
	// frameNum and frameNumOffset are frame_num and FrameNumOffset of the previous picture.
	frameNum, frameNumOffset int64
	// firstField is the previous picture, if that is a field whose second field has not come yet.
	firstField *h264SliceHeader
	hasFields  bool
	// maxOrder is the highest POC since the last random access point. hasGap is set if frame_num has jumped since that
	// point.
	maxOrder int64
	hasGap   bool
	// isJoined is set after a recovery point that does not follow on from the pictures before it. joinOrder is that
	// recovery point's POC.
	joinOrder int64
	isJoined  bool
}

func newH264() *h264 {
	return &h264{maxOrder: math.MinInt64, sps: map[int]*h264SequenceSet{}, pps: map[int]h264PictureSet{}}
}

func (p *h264) IsRegular() bool { return !p.hasFields && len(p.sps) > 0 }

// Configure reads an AVCDecoderConfigurationRecord, or a byte stream.
func (p *h264) Configure(extraData []byte) {
	const lengthAt, firstCountAt = 4, 5
	if isRecord := p.configure(extraData, lengthAt, p.readSet); !isRecord {
		return
	}
	rest := extraData[firstCountAt:]
	for _, countMask := range []byte{0x1F, 0xFF} { // SPSs and then PPSs
		if len(rest) > 0 {
			rest = p.readRecordUnits(rest[1:], int(rest[0]&countMask), p.readSet)
		}
	}
}

func (p *h264) readSet(unit []byte) (key setKey, ok bool) {
	r := nalReader(unit[1:])
	key.nalType = int(unit[0] & 31)
	switch key.nalType {
	case h264SPS:
		sps := readH264SequenceSet(r)
		key.id = sps.id
		if !r.failed {
			p.sps[sps.id] = sps
			p.hasFields = p.hasFields || !sps.frameMBsOnly
		}
	case h264PPS:
		pps := readH264PictureSet(r)
		key.id = pps.id
		if !r.failed {
			p.pps[pps.id] = pps
		}
	default:
		return key, false
	}
	return key, !r.failed
}

func (p *h264) Parse(data []byte, key bool) (au AccessUnit) {
	var (
		first           *h264SliceHeader // the packet's first slice
		recovery        RandomAccess
		isRecoveryPoint bool
		// hasSets is set by a parameter set, and hasKnown by any known NAL unit that is not a slice.
		hasSets, hasKnown bool
	)
	for unit := range nalUnits(data, p.lengthBytes) {
		nalType := int(unit.data[0] & 31)
		switch {
		case unit.data[0]&0x80 != 0 || nalType == 0: // forbidden_zero_bit is set, or the type is unspecified
		case nalType == h264Slice || nalType == h264PartitionA || nalType == h264IDR:
			header := p.readSliceHeader(unit.data)
			if first != nil && header.valid && header.bottomField != first.bottomField { // the packet has both fields
				p.firstField = nil
				au.Disposable = au.Disposable && !header.isReference
				return au
			}
			if first != nil {
				continue
			}
			first = &header
			au = p.picture(first)
			au.Disposable = au.Disposable && !hasSets
			au.StartsOrder = !au.SecondField && (first.isIDR || isRecoveryPoint || key && !first.valid)
			if first.isIDR {
				recovery = Closed
			}
			if key && !au.SecondField {
				au.RandomAccess = recovery
			}
			p.noteJoin(&au)
			if !first.isField {
				return au
			}
		case nalType == h264SEI:
			point, found := p.readSEI(unit.whole())
			recovery = max(recovery, point)
			isRecoveryPoint = isRecoveryPoint || found
			hasKnown = true
		case nalType == h264SPS || nalType == h264PPS:
			if key, ok := p.readSet(unit.whole()); ok {
				p.keep(key, unit.whole())
			}
			hasSets, hasKnown = true, true
		case nalType <= h264Filler:
			hasKnown = true
		}
	}
	if first != nil {
		return au
	}
	return withoutSlices(data, key, hasKnown, hasSets)
}

// noteJoin detects the place where a stream that was cut at an open GOP has been appended to another stream. The POC
// falls there, so a decoder would treat the new stream's pictures as late.
func (p *h264) noteJoin(au *AccessUnit) {
	if !au.HasOrder || au.SecondField {
		return
	}
	if au.RandomAccess != None {
		p.isJoined = au.RandomAccess == Open && p.hasGap && au.Order <= p.maxOrder
		p.joinOrder = au.Order
		p.maxOrder = au.Order
		p.hasGap = false
		au.DiscardsPrior = p.isJoined
	}
	p.isJoined = p.isJoined && au.Order <= p.joinOrder
	au.IsOrphan = p.isJoined && au.Order < p.joinOrder
	p.maxOrder = max(p.maxOrder, au.Order)
}

// picture finds the order of a picture from its first slice, and pairs fields.
func (p *h264) picture(h *h264SliceHeader) AccessUnit {
	before := p.firstField
	p.firstField = nil
	if !h.valid {
		return AccessUnit{}
	}
	au := AccessUnit{
		HasOrder: true, Order: p.orderOf(h), InOrder: h.sps.orderType == 2, Disposable: !h.isReference && !h.isField,
	}
	completesPair := before != nil && before.frameNum == h.frameNum && before.bottomField != h.bottomField
	au.SecondField = h.isField && !h.isIDR && completesPair
	if h.isField && !au.SecondField {
		p.firstField = h
	}
	return au
}

// orderOf computes a picture's POC (section 8.2.1). It does not parse memory_management_control_operation 5, which
// resets the POC. The index detects such a reset, because the POC then repeats or falls.
func (p *h264) orderOf(h *h264SliceHeader) int64 {
	if h.isIDR {
		p.order = orderCounter{}
		p.frameNum, p.frameNumOffset = 0, 0
	}
	// In an intact stream frame_num stays the same, rises by 1, or starts again at 0 or 1.
	p.hasGap = p.hasGap || h.frameNum > 1 && h.frameNum != p.frameNum && h.frameNum != p.frameNum+1
	if h.frameNum < p.frameNum {
		p.frameNumOffset += 1 << h.sps.frameNumBits
	}
	p.frameNum = h.frameNum
	frame := p.frameNumOffset + h.frameNum
	switch h.sps.orderType {
	case 0:
		count := p.order.extend(h.orderLSB, h.sps.orderBits)
		if h.isReference {
			p.order.previous = count
		}
		return count
	case 1:
		return h.sps.expectedOrder(frame, h.isReference) + h.orderDelta
	}
	return frame
}

// readSEI finds a recovery point (section D.1.8), and says what random access it gives. The container's keyframe flag
// is not enough, because it also marks the start of a gradual refresh over many pictures.
func (p *h264) readSEI(unit []byte) (access RandomAccess, found bool) {
	const userDataUnregistered, recoveryPoint = 5, 6
	const noFramesToRecover, exactMatch = 0x80, 0x40
	// Payload sizes do not count emulation prevention bytes.
	messages := bytes.ReplaceAll(unit[1:], []byte{0, 0, 3}, []byte{0, 0})
	// A type or a size is a sum of bytes, all but the last of which are 255.
	number := func() (n int) {
		for len(messages) > 0 {
			b := messages[0]
			messages = messages[1:]
			n += int(b)
			if b != 0xFF {
				break
			}
		}
		return n
	}
	for {
		kind := number()
		size := number()
		if len(messages) == 0 {
			return None, false
		}
		payload := messages[:min(size, len(messages))]
		switch {
		case kind == userDataUnregistered && bytes.Contains(payload, []byte("x264 - core")):
			// FFmpeg works around the known bugs of the x264 build that this message names, so a decoder that starts later needs
			// the message too.
			p.keep(setKey{nalType: h264Filler}, unit)
		case kind != recoveryPoint:
		case messages[0]&noFramesToRecover == 0:
			return None, true
		case messages[0]&exactMatch != 0:
			return Open, true
		default:
			return Inexact, true
		}
		messages = messages[len(payload):]
	}
}
