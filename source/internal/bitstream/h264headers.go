package bitstream

import "slices"

// h264SequenceSet is the start of an SPS (section 7.3.2.1.1 of ITU-T H.264).
type h264SequenceSet struct {
	id                                 int
	separatePlanes, frameMBsOnly       bool
	frameNumBits, orderType, orderBits int
	// These fields are for pic_order_cnt_type 1.
	deltaAlwaysZero    bool
	nonReferenceOffset int64
	cycle              []int64
}

var h264HighProfiles = []int64{100, 110, 122, 244, 44, 83, 86, 118, 128, 138, 139, 134, 135, 144}

func readH264SequenceSet(r *bitReader) *h264SequenceSet {
	profile := r.bits(8)
	r.bits(16) // constraint flags and level_idc
	s := &h264SequenceSet{id: r.upTo(31)}
	if slices.Contains(h264HighProfiles, profile) {
		scalingLists := 8
		if chromaFormat := r.upTo(3); chromaFormat == 3 {
			s.separatePlanes = r.flag()
			scalingLists = 12
		}
		r.unsigned() // bit_depth_luma_minus8
		r.unsigned() // bit_depth_chroma_minus8
		r.flag()     // qpprime_y_zero_transform_bypass_flag
		if hasScalingMatrix := r.flag(); hasScalingMatrix {
			skipScalingLists(r, scalingLists)
		}
	}
	s.frameNumBits = r.upTo(12) + 4
	s.orderType = r.upTo(2)
	switch s.orderType {
	case 0:
		s.orderBits = r.upTo(12) + 4
	case 1:
		s.deltaAlwaysZero = r.flag()
		s.nonReferenceOffset = r.signed()
		r.signed() // offset_for_top_to_bottom_field
		for range r.upTo(255) {
			s.cycle = append(s.cycle, r.signed())
		}
	}
	r.unsigned() // max_num_ref_frames
	r.flag()     // gaps_in_frame_num_value_allowed_flag
	r.unsigned() // pic_width_in_mbs_minus1
	r.unsigned() // pic_height_in_map_units_minus1
	s.frameMBsOnly = r.flag()
	return s
}

// skipScalingLists follows section 7.3.2.1.1.1.
func skipScalingLists(r *bitReader, count int) {
	const smallLists = 6
	for list := range count {
		if isPresent := r.flag(); !isPresent {
			continue
		}
		size := 64
		if list < smallLists {
			size = 16
		}
		for scale := int64(8); size > 0 && scale != 0; size-- {
			scale = (scale + r.signed()) & 0xFF
		}
	}
}

// expectedOrder is expectedPicOrderCnt of section 8.2.1.2.
func (s *h264SequenceSet) expectedOrder(frame int64, isReference bool) (order int64) {
	if !isReference {
		frame--
		order = s.nonReferenceOffset
	}
	length := int64(len(s.cycle))
	if frame <= 0 || length == 0 {
		return order
	}
	for i, offset := range s.cycle {
		order += offset * ((frame - 1) / length)
		if int64(i) <= (frame-1)%length {
			order += offset
		}
	}
	return order
}

// h264PictureSet is the start of a PPS (section 7.3.2.2).
type h264PictureSet struct{ id, sps int }

func readH264PictureSet(r *bitReader) h264PictureSet {
	id := r.upTo(255)
	sps := r.upTo(31)
	return h264PictureSet{id: id, sps: sps}
}

// h264SliceHeader is the start of a slice header (section 7.3.3). If valid is false, only isIDR and isReference can be
// trusted.
type h264SliceHeader struct {
	valid, isIDR, isReference bool
	isField, bottomField      bool
	sps                       *h264SequenceSet
	frameNum                  int64
	orderLSB, orderDelta      int64
}

func (p *h264) readSliceHeader(unit []byte) h264SliceHeader {
	h := h264SliceHeader{isIDR: unit[0]&31 == h264IDR, isReference: unit[0]>>5 != 0}
	r := nalReader(unit[1:])
	r.unsigned() // first_mb_in_slice
	r.upTo(9)    // slice_type
	pps, known := p.pps[r.upTo(255)]
	h.sps = p.sps[pps.sps]
	if !known || h.sps == nil {
		return h
	}
	if h.sps.separatePlanes {
		r.bits(2) // colour_plane_id
	}
	h.frameNum = r.bits(h.sps.frameNumBits)
	if !h.sps.frameMBsOnly {
		h.isField = r.flag()
	}
	if h.isField {
		h.bottomField = r.flag()
	}
	if h.isIDR {
		r.unsigned() // idr_pic_id
	}
	if h.sps.orderType == 0 {
		h.orderLSB = r.bits(h.sps.orderBits)
	} else if h.sps.orderType == 1 && !h.sps.deltaAlwaysZero {
		h.orderDelta = r.signed()
	}
	h.valid = !r.failed
	return h
}
