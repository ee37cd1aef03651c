package cu

import (
	"fmt"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// cuvid holds the functions of libnvcuvid, which drives NVDEC.
var cuvid struct {
	DecoderCaps    func(caps *decoderCaps) result                      `c:"cuvidGetDecoderCaps"`
	CreateDecoder  func(decoder *uintptr, info *createInfo) result     `c:"cuvidCreateDecoder"`
	Reconfigure    func(decoder uintptr, info *reconfigureInfo) result `c:"cuvidReconfigureDecoder"`
	DestroyDecoder func(decoder uintptr) result                        `c:"cuvidDestroyDecoder"`
	DecodePicture  func(decoder uintptr, params *PictureParams) result `c:"cuvidDecodePicture"`

	DecodeStatus func(decoder uintptr, slot int32, s *decodeStatus) result `c:"cuvidGetDecodeStatus"`
	Map          func(decoder uintptr, slot int32, address *uintptr, pitch *uint32,
		params *procParams) result `c:"cuvidMapVideoFrame64"`
	Unmap func(decoder, address uintptr) result `c:"cuvidUnmapVideoFrame64"`

	CreateParser  func(parser *uintptr, params *parserParams) result `c:"cuvidCreateVideoParser"`
	Parse         func(parser uintptr, packet *dataPacket) result    `c:"cuvidParseVideoData"`
	DestroyParser func(parser uintptr) result                        `c:"cuvidDestroyVideoParser"`
}

// CheckDecoder loads NVDEC's library, and returns the reason if NVDEC cannot be used.
var CheckDecoder = sync.OnceValue(func() error {
	if err := load(); err != nil {
		return err
	}
	library, err := dynlib.Open("libnvcuvid.so.1")
	if err != nil {
		return fmt.Errorf("install libnvcuvid1 or libnvidia-decode "+
			"(in a container, add video to NVIDIA_DRIVER_CAPABILITIES): %w", err)
	}
	return dynlib.Bind(library, &cuvid)
})

// decoderCaps is CUVIDDECODECAPS.
type decoderCaps struct {
	codec                               VideoCodec
	chroma                              Chroma
	depthMinus8                         uint32
	_                                   [3]uint32
	isSupported, engines                uint8
	_                                   uint16
	maxWidth, maxHeight, maxMacroblocks uint32
	minWidth, minHeight                 uint16
	_                                   [11]uint32
}

// createInfo is CUVIDDECODECREATEINFO.
type createInfo struct {
	width, height, surfaces                   uint64
	codec                                     VideoCodec
	chroma                                    Chroma
	flags, depthMinus8, _                     uint64
	maxWidth, maxHeight, _                    uint64
	_                                         [4]int16 // display_area
	outputFormat, _                           uint32   // DeinterlaceMode stays 0, which weaves the fields
	targetWidth, targetHeight, outputSurfaces uint64
	_                                         [7]uint64
}

// reconfigureInfo is CUVIDRECONFIGUREDECODERINFO.
type reconfigureInfo struct {
	width, height, targetWidth, targetHeight, surfaces uint32
	_                                                  [27]uint32
}

// procParams is CUVIDPROCPARAMS.
type procParams struct {
	isProgressive int32
	_             [13]uint32
	stream        uintptr
	_             [25]uint64
}

// decodeStatus is CUVIDGETDECODESTATUS.
type decodeStatus struct {
	status uint32
	_      [31]uint32
	_      [8]uint64
}

// parserParams is CUVIDPARSERPARAMS.
type parserParams struct {
	codec                           VideoCodec
	surfaces, _                     uint32
	errorThreshold, displayDelay    uint32
	_                               [5]uint32
	listener                        uintptr
	onSequence, onDecode, onDisplay uintptr
	_                               [8]uintptr
}

// dataPacket is CUVIDSOURCEDATAPACKET.
type dataPacket struct {
	flags, size uint64
	data        *byte
	_           int64
}
