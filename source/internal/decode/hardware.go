package decode

import (
	"fmt"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Backend connects one FFmpeg decoder to a GPU.
type Backend interface {
	// Attach makes a codec context decode on the GPU. Call it before the context is opened.
	Attach(*astiav.CodecContext) error
	// Check may correct a newly decoded frame. If the frame is still wrong, Check says why, and otherwise returns "".
	Check(*astiav.Frame, *astiav.CodecContext) string
	// AttachPlanes gives a frame the planes of a decoded FFmpeg frame that is still on the GPU. The frame then owns the
	// decoded frame, even after a failure.
	AttachPlanes(frame *interop.Frame, decoded *astiav.Frame) (Import, error)
	Close()
}

// Hardware is a kind of GPU decoder.
type Hardware struct {
	Name string
	Kind astiav.HardwareDeviceType
	// IsRequired makes it an error to fall back to software.
	IsRequired bool
	// Direct, if not nil, drives NVDEC without FFmpeg for the codecs that it supports. For other codecs, FFmpeg drives the
	// GPU through a Backend.
	Direct     *CUVID
	NewBackend func() (Backend, error)
	// Cache is nil for hardware whose decoders open quickly.
	Cache *Cache
}

// CodecFor returns the FFmpeg decoder that drives a kind of hardware, or nil.
func CodecFor(id astiav.CodecID, kind astiav.HardwareDeviceType) *astiav.Codec {
	codec := astiav.FindDecoderByName(id.Name())
	isOfKind := func(c astiav.CodecHardwareConfig) bool { return c.HardwareDeviceType() == kind }
	if codec == nil || !slices.ContainsFunc(codec.HardwareConfigs(), isOfKind) {
		return nil
	}
	return codec
}

// Options are for one stream's decoder.
type Options struct {
	// Threads is the thread count of the software decoder that takes over if the GPU cannot decode the stream.
	Threads int
	// IsLive asks for each picture with the least delay.
	IsLive bool
	// SavesMemory makes a new decoder only as large as the stream needs, although fewer streams can then reuse it.
	SavesMemory bool

	// needsNewDecoder rules out an instance that another stream has used.
	needsNewDecoder bool
}

// Open returns a decoder for a stream, whose codec must have a [CodecFor] this hardware. The decoder falls back to
// software if the GPU cannot decode the stream. isWarm is true if the decoder came from the cache, and so need not
// open.
func (h *Hardware) Open(stream *demux.Stream, options Options) (_ Decoder, isWarm bool, err error) {
	d := &hardwareDecoder{hardware: h, stream: stream, options: options, canReplay: true}
	d.gpu, isWarm, err = h.openGPU(stream, options)
	if err != nil {
		if h.IsRequired {
			return nil, false, fmt.Errorf("decoder %s: %w", h.Name, err)
		}
		d.fallback = err.Error()
		d.active = Software(stream, options.Threads, nil)
		return d, false, nil
	}
	d.active = d.gpu
	return d, isWarm, nil
}

func (h *Hardware) openGPU(stream *demux.Stream, options Options) (_ gpuDecoder, isWarm bool, _ error) {
	if h.Direct.takes(stream) {
		d, isWarm, err := h.Direct.open(stream, options)
		if err != nil {
			return nil, false, err
		}
		return d, isWarm, nil
	}
	if idle := takeCodec(h.Cache, stream.DecoderKey, stream); idle != nil {
		return idle, true, nil
	}
	backend, err := h.NewBackend()
	if err != nil {
		return nil, false, err
	}
	codec := CodecFor(stream.Parameters.CodecID(), h.Kind)
	d := &codecDecoder{stream: stream, threads: 1, codec: codec, backend: backend, cache: h.Cache, key: stream.DecoderKey}
	return d, false, nil
}

// IdleCount returns how many of the cache's decoders suit a stream.
func (h *Hardware) IdleCount(stream *demux.Stream) int {
	if h.Direct.takes(stream) {
		return h.Cache.count(likelyFit(stream))
	}
	return h.Cache.count(hasKey(stream.DecoderKey))
}
