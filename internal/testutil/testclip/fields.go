package testclip

import (
	"bytes"
	"math/bits"
	"testing"
)

// FieldCoded returns the path of an H.264 elementary stream at 25 frames a second. From the frame firstFieldCoded on,
// each frame is coded as two field pictures (PAFF), which no encoder in FFmpeg can do. Each P picture replaces one
// macroblock of its reference, so a picture is right only if its GOP has been decoded from the start.
func FieldCoded(tb testing.TB, frames, gop, firstFieldCoded int) string {
	tb.Helper()
	var stream []byte
	for number := range frames {
		p := h264Picture{frameNum: number % gop, seed: 2 * number, isField: number >= firstFieldCoded}
		if p.frameNum == 0 {
			stream = append(stream, parameterSets()...)
		}
		stream = append(stream, p.slice()...)
		if p.isField {
			p.isBottom = true
			p.seed++
			stream = append(stream, p.slice()...)
		}
	}
	return Edit(tb, "fields.h264", func([]byte) []byte { return stream })
}

const (
	// The picture is 96x64.
	macroblocksAcross, macroblocksDown = 6, 4
	frameNumBits, orderBits            = 8, 10
)

// nalWriter writes the syntax elements of ITU-T H.264, section 7.2.
type nalWriter struct {
	data []byte
	bits int
}

// u writes a value in count bits.
func (w *nalWriter) u(count, value int) {
	for shift := count - 1; shift >= 0; shift-- {
		if w.bits%8 == 0 {
			w.data = append(w.data, 0)
		}
		w.data[len(w.data)-1] |= byte(value>>shift&1) << (7 - w.bits%8)
		w.bits++
	}
}

// ue writes unsigned Exp-Golomb codes.
func (w *nalWriter) ue(values ...int) {
	for _, value := range values {
		w.u(2*bits.Len(uint(value+1))-1, value+1)
	}
}

func (w *nalWriter) flag(isSet bool) {
	bit := 0
	if isSet {
		bit = 1
	}
	w.u(1, bit)
}

func (w *nalWriter) align() { w.u(-w.bits&7, 0) }

// The values of nal_unit_type, from table 7-1.
const nalSlice, nalIDR, nalSPS, nalPPS = 1, 5, 7, 8

// unit returns what has been written as a reference NAL unit, with a start code and emulation prevention bytes.
func (w *nalWriter) unit(nalType byte) []byte {
	w.u(1, 1)
	unit := []byte{0, 0, 0, 1, 0x60 | nalType}
	for _, b := range w.data {
		if b <= 3 && bytes.HasSuffix(unit, []byte{0, 0}) {
			unit = append(unit, 3)
		}
		unit = append(unit, b)
	}
	return unit
}

func parameterSets() []byte {
	var sps, pps nalWriter
	sps.u(24, 77<<16|30)                             // Main profile, level 3
	sps.ue(0, frameNumBits-4, 0, orderBits-4, 2)     // id, frame numbers, order counts, reference frames
	sps.u(1, 0)                                      // no gaps in frame numbers
	sps.ue(macroblocksAcross-1, macroblocksDown/2-1) // the height is in pairs of macroblocks
	sps.u(5, 0b00101)                                // fields, no MBAFF, direct_8x8_inference, no cropping, VUI
	sps.u(5, 0b00001)                                // only the timing follows
	sps.u(32, 1)
	sps.u(32, 50)
	sps.u(5, 0b10000) // a fixed rate

	pps.ue(0, 0)    // the IDs of the PPS and the SPS
	pps.u(2, 0)     // CAVLC
	pps.ue(0, 0, 0) // one slice group, and one reference in each list
	pps.u(3, 0)     // no weighted prediction
	pps.ue(0, 0, 0) // quantisers
	pps.u(3, 0b100) // slices control the deblocking filter
	return append(sps.unit(nalSPS), pps.unit(nalPPS)...)
}

type h264Picture struct {
	frameNum, seed    int
	isField, isBottom bool
}

func (p h264Picture) slice() []byte {
	const sliceP, sliceI, pcmInI, pcmInP = 5, 7, 25, 30
	var w nalWriter
	count := macroblocksAcross * macroblocksDown
	if p.isField {
		count /= 2
	}
	if p.frameNum > 0 {
		p.writeHeader(&w, sliceP)
		changed := p.seed / 2 % (count - 1)
		w.ue(changed, pcmInP)
		p.writeSamples(&w, changed)
		w.ue(count - changed - 1)
		return w.unit(nalSlice)
	}
	p.writeHeader(&w, sliceI)
	for macroblock := range count {
		w.ue(pcmInI)
		p.writeSamples(&w, macroblock)
	}
	if p.isBottom {
		return w.unit(nalSlice)
	}
	return w.unit(nalIDR)
}

func (p h264Picture) writeHeader(w *nalWriter, sliceType int) {
	isIDR := p.frameNum == 0 && !p.isBottom
	w.ue(0, sliceType, 0)
	w.u(frameNumBits, p.frameNum)
	w.flag(p.isField)
	if p.isField {
		w.flag(p.isBottom)
	}
	if isIDR {
		w.ue(p.seed) // idr_pic_id
	}
	order := 2 * p.frameNum
	if p.isBottom {
		order++
	}
	w.u(orderBits, order)
	if p.frameNum > 0 || isIDR {
		w.u(2, 0) // the default references, or for an IDR picture the default marking
	}
	if !isIDR {
		w.u(1, 0) // sliding-window marking
	}
	w.ue(0, 1) // no change of quantiser, and no deblocking
}

func (p h264Picture) writeSamples(w *nalWriter, macroblock int) {
	const samples = 16 * 16 * 3 / 2
	w.align()
	for i := range samples {
		w.u(8, 32+(7*p.seed+13*macroblock+i/16)%192)
	}
}
