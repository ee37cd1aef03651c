// Package bitstream parses the headers of coded pictures. Without decoding, it finds the random access points, the
// non-reference pictures, and the display order.
package bitstream

import "bytes"

// RandomAccess says whether decoding can start at an access unit.
type RandomAccess uint8

// The kinds of random access point.
const (
	None RandomAccess = iota
	// Inexact is a keyframe at which decoding can start, but then gives slightly different pictures.
	Inexact
	// Open starts an open GOP: a CRA picture, a recovery point or an MPEG I-picture. Its leading pictures refer to the
	// previous GOP.
	Open
	// Closed starts a closed GOP: an IDR picture or its equivalent. No later picture refers to anything before it.
	Closed
)

// IsExact reports whether decoding from this point gives the same pictures as decoding from the stream's start.
func (r RandomAccess) IsExact() bool { return r >= Open }

// AccessUnit is what the headers in one packet tell.
type AccessUnit struct {
	// Order is the picture order count (POC) of H.264 and HEVC, or its equivalent. It gives the display order among the
	// pictures since the last with StartsOrder. It is valid only if HasOrder, which a picture with a damaged header lacks.
	Order    int64
	HasOrder bool
	// StartsOrder is set if every earlier picture in decoding order is shown before this picture and all later pictures.
	StartsOrder bool
	// InOrder is set if the stream's display order is its decoding order.
	InOrder bool

	RandomAccess RandomAccess
	// NoPicture is set if the decoder outputs nothing for the packet. SecondField is set if the packet completes the
	// previous packet's frame.
	NoPicture, SecondField bool
	// Disposable is set for a non-reference picture without parameter sets. No other packet depends on it.
	Disposable bool
	// IsOrphan is set for a leading picture whose references were lost where two streams were joined.
	IsOrphan bool
	// DiscardsPrior is set if this packet makes a decoder discard the pictures that it has not output yet. The decoder
	// must be drained first.
	DiscardsPrior bool
}

// ParameterSets is what a decoder needs to start in the middle of a stream. It is immutable.
type ParameterSets struct {
	// ExtraData is the container's configuration record, for the codecs whose decoders accept it again in mid-stream.
	ExtraData []byte
	// Prefix goes before the packet's own bytes. It holds the parameter sets that earlier packets carried.
	Prefix []byte
}

// Parser reads one stream's packets, in decoding order.
type Parser interface {
	// Parse reads the headers of the next packet. key says whether the container marks the packet as a keyframe.
	Parse(data []byte, key bool) AccessUnit
	// Configure reads a configuration record that applies from the next packet on.
	Configure(extraData []byte)
	// ParameterSets returns what a decoder needs to start at the latest packet. The pointer stays the same until the
	// parameter sets change.
	ParameterSets() *ParameterSets
	// IsRegular is false if the stream so far shows that a packet may not be exactly one frame, as with field pictures and
	// hidden frames.
	IsRegular() bool
}

// keyframeCodecs lists the codecs that have one picture for each packet, do not reorder, and refer to nothing before a
// keyframe.
var keyframeCodecs = map[string]bool{
	"av1": true, "ffv1": true, "png": true, "flv1": true, "h263": true, "msmpeg4v2": true, "msmpeg4v3": true,
}

// NewParser returns a parser for the codec with the given FFmpeg name. It returns nil if the codec's packets cannot be
// matched to its pictures.
func NewParser(codec string, intraOnly bool, extraData []byte) Parser {
	var p Parser
	switch {
	case codec == "h264":
		p = newH264()
	case codec == "hevc":
		p = newHEVC()
	case codec == "mpeg1video" || codec == "mpeg2video":
		p = new(mpeg2)
	case codec == "mpeg4":
		p = new(mpeg4)
	case codec == "vp8":
		p = keyframeParser{isHidden: isHiddenVP8}
	case codec == "vp9":
		p = keyframeParser{isHidden: isHiddenVP9, regular: true}
	case intraOnly || keyframeCodecs[codec]:
		p = keyframeParser{isHidden: func([]byte) bool { return false }, regular: true}
	default:
		return nil
	}
	p.Configure(bytes.Clone(extraData))
	return p
}

// keyframeParser serves the codecs that neither reorder pictures nor have parameter sets.
type keyframeParser struct {
	isHidden func([]byte) bool
	regular  bool
}

func (k keyframeParser) Parse(data []byte, key bool) AccessUnit {
	if len(data) == 0 { // an empty packet keeps the previous picture on show
		return AccessUnit{NoPicture: true, Disposable: true}
	}
	unit := AccessUnit{InOrder: true, NoPicture: k.isHidden(data)}
	if key {
		unit.RandomAccess = Closed
	}
	return unit
}

func (keyframeParser) Configure([]byte)              {}
func (keyframeParser) ParameterSets() *ParameterSets { return nil }
func (k keyframeParser) IsRegular() bool             { return k.regular }

// isHiddenVP8 reads show_frame in the frame tag (RFC 6386, section 9.1). An alternate reference frame has a packet of
// its own.
func isHiddenVP8(data []byte) bool { return data[0]&0x10 == 0 }

// isHiddenVP9 reads show_frame in the uncompressed header (VP9 Bitstream Specification, section 6.2). Most encoders
// join a hidden frame to the next in a superframe (Annex B), which shows one picture.
func isHiddenVP9(data []byte) bool {
	const superframeMask, superframeMarker, frameMarker = 0xE0, 0xC0, 2
	r := bitReader{data: data}
	if data[len(data)-1]&superframeMask == superframeMarker || r.bits(2) != frameMarker {
		return false
	}
	if r.bits(2) == 3 { // profile 3 has a reserved bit
		r.bits(1)
	}
	if showExistingFrame := r.flag(); showExistingFrame {
		return false
	}
	r.bits(1) // frame_type
	return !r.flag()
}
