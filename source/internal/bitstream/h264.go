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
	// frameNum and frameNumOffset are the last picture's, for order counts of type 1.
	frameNum, frameNumOffset int64
	// firstField is the last picture, if that is a field without its pair.
	firstField *h264Header
	hasFields  bool
	// maxOrder is the highest since the last random access point, and hasGap is set if frame numbers have jumped since.
	maxOrder int64
	hasGap   bool
	// joinOrder, if isJoined, is that of a recovery point that does not follow on from the pictures before it.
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
	switch key.nalType = int(unit[0] & 31); key.nalType {
	case h264SPS:
		sps := readH264SequenceSet(r)
		if key.id = sps.id; !r.failed {
			p.sps[sps.id] = sps
			p.hasFields = p.hasFields || !sps.frameMBsOnly
		}
	case h264PPS:
		pps := readH264PictureSet(r)
		if key.id = pps.id; !r.failed {
			p.pps[pps.id] = pps
		}
	default:
		return key, false
	}
	return key, !r.failed
}

func (p *h264) Parse(data []byte, key bool) (au AccessUnit) {
	var (
		first             *h264Header
		recovery          RandomAccess
		hasSets, hasKnown bool
		isRecoveryPoint   bool
	)
	for unit := range nalUnits(data, p.lengthBytes) {
		nalType := int(unit.data[0] & 31)
		switch {
		case unit.data[0]&0x80 != 0 || nalType == 0: // forbidden_zero_bit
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
			recovery, isRecoveryPoint, hasKnown = max(recovery, point), isRecoveryPoint || found, true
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
	// A packet that makes no sense is taken for a picture that has been damaged. So is a keyframe that has lost its slices.
	isTiny := len(data) <= maxEmptyPacket
	return AccessUnit{NoPicture: len(data) == 0 || hasKnown && !key && (isTiny || hasSets), StartsOrder: key}
}

// noteJoin finds where a stream that was cut at an open GOP follows another. A decoder would take its pictures for late ones.
func (p *h264) noteJoin(au *AccessUnit) {
	if !au.HasOrder || au.SecondField {
		return
	}
	if au.RandomAccess != None {
		p.isJoined, p.joinOrder = au.RandomAccess == Open && p.hasGap && au.Order <= p.maxOrder, au.Order
		au.DiscardsPrior, p.maxOrder, p.hasGap = p.isJoined, au.Order, false
	}
	p.isJoined = p.isJoined && au.Order <= p.joinOrder
	au.IsOrphan, p.maxOrder = p.isJoined && au.Order < p.joinOrder, max(p.maxOrder, au.Order)
}

// maxEmptyPacket is more than a delimiter and an end of stream take.
const maxEmptyPacket = 32

// picture finds the order of a picture from its first slice, and pairs fields.
func (p *h264) picture(h *h264Header) AccessUnit {
	before := p.firstField
	p.firstField = nil
	if !h.valid {
		return AccessUnit{}
	}
	au := AccessUnit{HasOrder: true, Order: p.orderOf(h), InOrder: h.sps.orderType == 2, Disposable: !h.isReference && !h.isField}
	au.SecondField = h.isField && !h.isIDR && before != nil && before.frameNum == h.frameNum && before.bottomField != h.bottomField
	if h.isField && !au.SecondField {
		p.firstField = h
	}
	return au
}

// orderOf follows section 8.2.1. A memory_management_control_operation of 5 is not read: the count that it restarts
// shows itself by repeating or falling.
func (p *h264) orderOf(h *h264Header) int64 {
	if h.isIDR {
		p.order, p.frameNum, p.frameNumOffset = orderCounter{}, 0, 0
	}
	// A sound stream's numbers may start again, at 0 or 1.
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

// readSEI finds a recovery point (section D.1.8), and says what random access it gives. Containers also mark as
// keyframes those that take many pictures to refresh.
func (p *h264) readSEI(unit []byte) (access RandomAccess, found bool) {
	const userDataUnregistered, recoveryPoint = 5, 6
	const noFramesToRecover, exactMatch = 0x80, 0x40
	messages := bytes.ReplaceAll(unit[1:], []byte{0, 0, 3}, []byte{0, 0}) // sizes do not count the escapes
	// A type or a size is a sum of bytes, all but the last of which are 255.
	number := func() (n int) {
		for more := true; more && len(messages) > 0; messages = messages[1:] {
			n, more = n+int(messages[0]), messages[0] == 0xFF
		}
		return n
	}
	for kind, size := number(), number(); len(messages) > 0; kind, size = number(), number() {
		payload := messages[:min(size, len(messages))]
		switch {
		case kind == userDataUnregistered && bytes.Contains(payload, []byte("x264 - core")):
			// FFmpeg follows the known faults of the x264 build that this names.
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
	return None, false
}
