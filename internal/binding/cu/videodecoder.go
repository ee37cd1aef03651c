package cu

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

// VideoCodec is cudaVideoCodec.
type VideoCodec uint32

// The codecs that are driven directly.
const (
	H264 VideoCodec = 4
	HEVC VideoCodec = 8
	VP9  VideoCodec = 10
)

// Chroma is cudaVideoChromaFormat.
type Chroma uint32

// The chroma formats.
const (
	Monochrome Chroma = iota
	Chroma420
	Chroma422
	Chroma444
)

// VideoKind is what a decoder cannot be reconfigured for.
type VideoKind struct {
	Codec  VideoCodec
	Chroma Chroma
	Depth  int
}

// VideoSize is a coded picture's size, with the surfaces that its DPB and its queue for display need.
type VideoSize struct{ Width, Height, Surfaces int }

// Holds reports whether a decoder that was made for this size can be reconfigured to another.
func (s VideoSize) Holds(other VideoSize) bool {
	return s.Width >= other.Width && s.Height >= other.Height && s.Surfaces >= other.Surfaces
}

// VideoCaps is what the GPU can do with a kind of video.
type VideoCaps struct {
	IsSupported                              bool
	Engines                                  int
	MinWidth, MinHeight, MaxWidth, MaxHeight int
	MaxMacroblocks                           int
}

// decoderCaps is CUVIDDECODECAPS.
type decoderCaps struct {
	codec                               VideoCodec
	chroma                              Chroma
	depthPast8                          uint32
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
	flags, depthPast8, _                      uint64
	maxWidth, maxHeight, _                    uint64
	_                                         [4]int16 // the area to keep
	outputFormat, _                           uint32   // and weaving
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

var video struct {
	DecoderCaps    func(caps *decoderCaps) result                                                                `c:"cuvidGetDecoderCaps"`
	CreateDecoder  func(decoder *uintptr, info *createInfo) result                                               `c:"cuvidCreateDecoder"`
	Reconfigure    func(decoder uintptr, info *reconfigureInfo) result                                           `c:"cuvidReconfigureDecoder"`
	DestroyDecoder func(decoder uintptr) result                                                                  `c:"cuvidDestroyDecoder"`
	DecodePicture  func(decoder uintptr, params *PictureParams) result                                           `c:"cuvidDecodePicture"`
	DecodeStatus   func(decoder uintptr, slot int32, s *decodeStatus) result                                     `c:"cuvidGetDecodeStatus"`
	Map            func(decoder uintptr, slot int32, address *uintptr, pitch *uint32, params *procParams) result `c:"cuvidMapVideoFrame64"`
	Unmap          func(decoder, address uintptr) result                                                         `c:"cuvidUnmapVideoFrame64"`

	CreateParser  func(parser *uintptr, params *parserParams) result `c:"cuvidCreateVideoParser"`
	Parse         func(parser uintptr, packet *dataPacket) result    `c:"cuvidParseVideoData"`
	DestroyParser func(parser uintptr) result                        `c:"cuvidDestroyVideoParser"`
}

// CheckDecoder says why NVDEC cannot be used, if it cannot.
var CheckDecoder = sync.OnceValue(func() error {
	if err := load(); err != nil {
		return err
	}
	library, err := dynlib.Open("libnvcuvid.so.1")
	if err != nil {
		return fmt.Errorf("install libnvcuvid1 or libnvidia-decode (in a container, add video to NVIDIA_DRIVER_CAPABILITIES): %w", err)
	}
	return dynlib.Bind(library, &video)
})

// VideoCaps asks the driver once for each kind, since that takes 10 ms. CheckDecoder must have passed.
func (c *Context) VideoCaps(kind VideoKind) (VideoCaps, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, isKnown := c.videoCaps[kind]; isKnown {
		return known, nil
	}
	caps := decoderCaps{codec: kind.Codec, chroma: kind.Chroma, depthPast8: uint32(kind.Depth - 8)}
	if err := c.call("cuvidGetDecoderCaps", func() result { return video.DecoderCaps(&caps) }); err != nil {
		return VideoCaps{}, err
	}
	c.videoCaps[kind] = VideoCaps{
		IsSupported: caps.isSupported != 0, Engines: int(caps.engines), MinWidth: int(caps.minWidth), MinHeight: int(caps.minHeight),
		MaxWidth: int(caps.maxWidth), MaxHeight: int(caps.maxHeight), MaxMacroblocks: int(caps.maxMacroblocks),
	}
	return c.videoCaps[kind], nil
}

// DecoderRoom gives the GPU's engines for H.264, and its free memory. CheckDecoder must have passed.
func (c *Context) DecoderRoom() (engines, freeBytes int, err error) {
	caps, err := c.VideoCaps(VideoKind{H264, Chroma420, 8})
	err = cmp.Or(err, c.call("cuMemGetInfo", func() result { return api.MemInfo(&freeBytes, new(int)) }))
	return caps.Engines, freeBytes, err
}

// VideoDecoder is one of NVDEC's. Its methods but Close are for a parser's callbacks, where the context is current.
type VideoDecoder struct {
	context *Context
	handle  uintptr
	stream  *Stream
	copied  *event
}

// surfaceFormat gives the cudaVideoSurfaceFormat that loses nothing.
func (k VideoKind) surfaceFormat() uint32 {
	format := map[Chroma]uint32{Chroma420: 0, Chroma444: 2, Chroma422: 4}[k.Chroma]
	if k.Depth > 8 {
		format++
	}
	return format
}

// even is the side of an output surface.
func even(side int) int { return (side + 1) &^ 1 }

// NewVideoDecoder makes one for a size, which can be reconfigured up to a limit. Its pictures are neither cropped nor scaled.
func (c *Context) NewVideoDecoder(kind VideoKind, size, limit VideoSize) (d *VideoDecoder, err error) {
	const preferCUVID = 4
	d = &VideoDecoder{context: c}
	if d.stream, err = c.NewStream(); err != nil {
		return nil, err
	}
	info := createInfo{
		codec: kind.Codec, chroma: kind.Chroma, depthPast8: uint64(kind.Depth - 8), outputFormat: kind.surfaceFormat(), flags: preferCUVID,
		width: uint64(size.Width), height: uint64(size.Height), targetWidth: uint64(even(size.Width)), targetHeight: uint64(even(size.Height)),
		maxWidth: uint64(limit.Width), maxHeight: uint64(limit.Height), surfaces: uint64(limit.Surfaces), outputSurfaces: 1,
	}
	if d.copied, err = c.newEvent(); err == nil {
		err = c.call("cuvidCreateDecoder", func() result { return video.CreateDecoder(&d.handle, &info) })
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Reconfigure takes a size within the decoder's limit.
func (d *VideoDecoder) Reconfigure(size VideoSize) error {
	info := reconfigureInfo{
		width: uint32(size.Width), height: uint32(size.Height), surfaces: uint32(size.Surfaces),
		targetWidth: uint32(even(size.Width)), targetHeight: uint32(even(size.Height)),
	}
	return video.Reconfigure(d.handle, &info).err("cuvidReconfigureDecoder")
}

// Decode starts on a picture, and does not wait for it.
func (d *VideoDecoder) Decode(params *PictureParams) error {
	return video.DecodePicture(d.handle, params).err("cuvidDecodePicture")
}

// CopyOut copies the rows of all a decoded picture's planes to device memory, and waits for that.
func (d *VideoDecoder) CopyOut(slot int, to uintptr, pitch, rowBytes, rows int) (isDamaged bool, err error) {
	const failed, concealed = 8, 9
	var (
		from      uintptr
		fromPitch uint32
		status    decodeStatus
	)
	stream := d.stream.handle
	if err := video.Map(d.handle, int32(slot), &from, &fromPitch, &procParams{isProgressive: 1, stream: stream}).err("cuvidMapVideoFrame"); err != nil {
		return false, err
	}
	defer video.Unmap(d.handle, from)
	err = cmp.Or(
		api.Memcpy2D(&memcpy2D{
			from: memcpy2DSide{memoryType: memoryTypeDevice, address: from, pitch: int(fromPitch)},
			to:   memcpy2DSide{memoryType: memoryTypeDevice, address: to, pitch: pitch}, rowBytes: rowBytes, rows: rows,
		}, stream).err("cuMemcpy2DAsync"),
		api.EventRecord(d.copied.handle, stream).err("cuEventRecord"),
		api.EventSynchronize(d.copied.handle).err("cuEventSynchronize"),
	)
	// GPUs before Maxwell give no status.
	video.DecodeStatus(d.handle, int32(slot), &status)
	return status.status == failed || status.status == concealed, err
}

// Close frees the decoder.
func (d *VideoDecoder) Close() {
	if d.handle != 0 {
		d.context.free(func() result { return video.DestroyDecoder(d.handle) })
	}
	if d.copied != nil {
		d.copied.Free()
	}
	d.stream.Close()
}

// Read copies device memory that is complete to the host.
func (c *Context) Read(to []byte, from uintptr) error {
	return c.call("cuMemcpyDtoH", func() result { return api.MemcpyDtoHNow(&to[0], from, len(to)) })
}
