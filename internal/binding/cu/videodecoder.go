package cu

import (
	"cmp"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// VideoCodec is cudaVideoCodec.
type VideoCodec uint32

// The codecs for which vidinfer calls NVDEC itself, rather than through FFmpeg.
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

// VideoKind holds the properties of a stream that are fixed when a decoder is created. Reconfigure cannot change them.
type VideoKind struct {
	Codec  VideoCodec
	Chroma Chroma
	Depth  int
}

// VideoSize is the coded size of a stream's pictures, and the number of surfaces that its DPB and display queue need.
type VideoSize struct{ Width, Height, Surfaces int }

// Holds reports whether a decoder whose limit is s can be reconfigured to the other size.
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

// VideoCaps asks the driver only once for each kind, because the query takes 10 ms. CheckDecoder must have succeeded.
func (c *Context) VideoCaps(kind VideoKind) (VideoCaps, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, isKnown := c.videoCaps[kind]; isKnown {
		return known, nil
	}
	caps := decoderCaps{codec: kind.Codec, chroma: kind.Chroma, depthMinus8: uint32(kind.Depth - 8)}
	if err := c.call("cuvidGetDecoderCaps", func() result { return cuvid.DecoderCaps(&caps) }); err != nil {
		return VideoCaps{}, err
	}
	c.videoCaps[kind] = VideoCaps{
		IsSupported: caps.isSupported != 0,
		Engines:     int(caps.engines),
		MinWidth:    int(caps.minWidth), MinHeight: int(caps.minHeight),
		MaxWidth: int(caps.maxWidth), MaxHeight: int(caps.maxHeight),
		MaxMacroblocks: int(caps.maxMacroblocks),
	}
	return c.videoCaps[kind], nil
}

// DecoderCapacity returns the number of NVDEC engines that decode H.264, and the GPU's free memory. CheckDecoder must
// have succeeded.
func (c *Context) DecoderCapacity() (engines, freeBytes int, err error) {
	caps, capsErr := c.VideoCaps(VideoKind{H264, Chroma420, 8})
	memoryErr := c.call("cuMemGetInfo", func() result { return api.MemInfo(&freeBytes, new(int)) })
	return caps.Engines, freeBytes, cmp.Or(capsErr, memoryErr)
}

// VideoDecoder is an NVDEC decoder. All its methods except Close need the context to be current, as it is in the
// callbacks of a [VideoParser].
type VideoDecoder struct {
	context *Context
	handle  uintptr
	stream  *Stream
	copied  *event
}

// surfaceFormat returns the cudaVideoSurfaceFormat that keeps the stream's chroma resolution and bit depth.
func (k VideoKind) surfaceFormat() uint32 {
	const nv12, yuv444, nv16 = 0, 2, 4
	var format uint32
	switch k.Chroma {
	case Chroma444:
		format = yuv444
	case Chroma422:
		format = nv16
	default:
		format = nv12
	}
	if k.Depth > 8 {
		format++ // each 16-bit format follows its 8-bit format
	}
	return format
}

// output returns the size of the output surface, whose sides must be even.
func (s VideoSize) output() (width, height int) {
	return compute.RoundUp(s.Width, 2), compute.RoundUp(s.Height, 2)
}

// NewVideoDecoder creates a decoder for the given size, which can later be reconfigured up to the limit. The decoder
// neither crops nor scales its pictures.
func (c *Context) NewVideoDecoder(kind VideoKind, size, limit VideoSize) (d *VideoDecoder, err error) {
	const preferCUVID = 4
	d = &VideoDecoder{context: c}
	if d.stream, err = c.NewStream(); err != nil {
		return nil, err
	}
	if d.copied, err = c.newEvent(); err != nil {
		d.Close()
		return nil, err
	}
	targetWidth, targetHeight := size.output()
	info := createInfo{
		codec: kind.Codec, chroma: kind.Chroma, depthMinus8: uint64(kind.Depth - 8),
		outputFormat: kind.surfaceFormat(), flags: preferCUVID,
		width: uint64(size.Width), height: uint64(size.Height),
		targetWidth: uint64(targetWidth), targetHeight: uint64(targetHeight),
		maxWidth: uint64(limit.Width), maxHeight: uint64(limit.Height),
		surfaces: uint64(limit.Surfaces), outputSurfaces: 1,
	}
	err = c.call("cuvidCreateDecoder", func() result { return cuvid.CreateDecoder(&d.handle, &info) })
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Reconfigure changes the decoder's size, which must be within the limit that it was created with.
func (d *VideoDecoder) Reconfigure(size VideoSize) error {
	targetWidth, targetHeight := size.output()
	info := reconfigureInfo{
		width: uint32(size.Width), height: uint32(size.Height), surfaces: uint32(size.Surfaces),
		targetWidth: uint32(targetWidth), targetHeight: uint32(targetHeight),
	}
	return cuvid.Reconfigure(d.handle, &info).err("cuvidReconfigureDecoder")
}

// Decode starts decoding a picture, and does not wait for the result.
func (d *VideoDecoder) Decode(params *PictureParams) error {
	return cuvid.DecodePicture(d.handle, params).err("cuvidDecodePicture")
}

// CopyOut copies a decoded picture to device memory, and waits for the copy. The planes of a surface are contiguous, so
// rows counts the rows of all planes together.
func (d *VideoDecoder) CopyOut(slot int, to uintptr, pitch, rowBytes, rows int) (isDamaged bool, err error) {
	const failed, concealed = 8, 9
	var (
		from      uintptr
		fromPitch uint32
		status    decodeStatus
	)
	stream := d.stream.handle
	params := &procParams{isProgressive: 1, stream: stream}
	if err := cuvid.Map(d.handle, int32(slot), &from, &fromPitch, params).err("cuvidMapVideoFrame"); err != nil {
		return false, err
	}
	defer cuvid.Unmap(d.handle, from)
	description := &memcpy2D{
		from:     deviceRows(from, int(fromPitch)),
		to:       deviceRows(to, pitch),
		rowBytes: rowBytes, rows: rows,
	}
	// The wait happens even if the copy fails, so that the stream is idle when the surface is unmapped.
	copyErr := api.Memcpy2D(description, stream).err("cuMemcpy2DAsync")
	recordErr := api.EventRecord(d.copied.handle, stream).err("cuEventRecord")
	waitErr := api.EventSynchronize(d.copied.handle).err("cuEventSynchronize")
	// This call fails on GPUs before Maxwell, whose pictures then count as undamaged.
	cuvid.DecodeStatus(d.handle, int32(slot), &status)
	isDamaged = status.status == failed || status.status == concealed
	return isDamaged, cmp.Or(copyErr, recordErr, waitErr)
}

// Close frees the decoder.
func (d *VideoDecoder) Close() {
	if d.handle != 0 {
		d.context.tryCall(func() result { return cuvid.DestroyDecoder(d.handle) })
	}
	if d.copied != nil {
		d.copied.Free()
	}
	d.stream.Close()
}
