// Package bitstream reads the headers of coded pictures, to tell without decoding where decoding can start, which
// pictures no other refers to, and the order in which pictures are shown.
package bitstream

import "bytes"

// RandomAccess says whether decoding can start at an access unit.
type RandomAccess uint8

// The kinds of random access point.
const (
	None RandomAccess = iota
	// Inexact is a keyframe whose pictures may differ a little when decoding starts there.
	Inexact
	// Open is a CRA picture, a recovery point or an MPEG I-picture. Its leading pictures need the GOP before.
	Open
	// Closed is an IDR picture or the like. No later picture needs anything before it.
	Closed
)

// IsExact reports whether decoding from such a point gives the same pictures as decoding through it.
func (r RandomAccess) IsExact() bool { return r >= Open }

// AccessUnit is what the headers in one packet tell.
type AccessUnit struct {
	// Order places the picture among those since the last that StartsOrder. It is H.264's picture order count, or the
	// like, and counts only if HasOrder. A picture whose header is damaged has none.
	Order    int64
	HasOrder bool
	// StartsOrder is set if every earlier picture is shown before this one and all later ones.
	StartsOrder bool
	// InOrder is set if the stream shows its pictures as it decodes them.
	InOrder bool

	RandomAccess RandomAccess
	// NoPicture is set if the decoder gives nothing for the packet. SecondField is set if it completes the last frame.
	NoPicture, SecondField bool
	// Disposable is set for a non-reference picture without parameter sets. No other packet needs it.
	Disposable bool
	// IsOrphan is set for a leading picture whose references were lost where two streams were joined.
	IsOrphan bool
	// DiscardsPrior is set if a decoder would throw away the pictures that it has yet to give, unless it is drained first.
	DiscardsPrior bool
}

// Headers is what a decoder needs to start in the middle of a stream. It is never changed.
type Headers struct {
	// ExtraData is the container's configuration record, if the codec can take one again.
	ExtraData []byte
	// Prefix goes before the packet's own bytes. It holds the parameter sets that earlier packets carried.
	Prefix []byte
}

// Parser reads one stream's packets, in decoding order.
type Parser interface {
	// Parse takes a packet, and whether its container calls it a keyframe.
	Parse(data []byte, key bool) AccessUnit
	// Configure takes a configuration record that comes with the next packet.
	Configure(extraData []byte)
	// Headers returns what is needed to start at the last packet. The pointer stays the same until that changes.
	Headers() *Headers
	// IsRegular is false if the stream, as far as it has been seen, may have packets that are not one whole frame.
	IsRegular() bool
}

// keyframeCodecs show each packet as one picture, in order, and need nothing from before a keyframe.
var keyframeCodecs = map[string]bool{
	"av1": true, "ffv1": true, "png": true, "flv1": true, "h263": true, "msmpeg4v2": true, "msmpeg4v3": true,
}

// NewParser takes FFmpeg's name for a codec. It returns nil if the codec's packets cannot be matched to its pictures.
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
	if len(data) == 0 { // the last picture stays on show
		return AccessUnit{NoPicture: true, Disposable: true}
	}
	unit := AccessUnit{InOrder: true, NoPicture: k.isHidden(data)}
	if key {
		unit.RandomAccess = Closed
	}
	return unit
}

func (keyframeParser) Configure([]byte)  {}
func (keyframeParser) Headers() *Headers { return nil }
func (k keyframeParser) IsRegular() bool { return k.regular }

// isHiddenVP8 reads show_frame in the frame tag (RFC 6386, section 9.1). An alternate reference frame has a packet of its own.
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
