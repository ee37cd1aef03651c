package cu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// VideoFormat is the leading fields of CUVIDEOFORMAT.
type VideoFormat struct {
	Codec                              VideoCodec
	_                                  [2]uint32 // the frame rate
	IsProgressive                      bool
	LumaDepthMinus8, ChromaDepthMinus8 uint8
	MinSurfaces                        uint8
	CodedWidth, CodedHeight            uint32
	_                                  [4]int32 // the crop
	Chroma                             Chroma
}

// PictureParams is the leading fields of CUVIDPICPARAMS. Only a pointer from the parser may be passed to
// [VideoDecoder.Decode], because a copy would lack the other fields.
type PictureParams struct {
	WidthInMacroblocks, HeightInMacroblocks int32
	// Slot is the surface that the picture is decoded to.
	Slot          int32
	_, _          int32
	IsSecondField int32
}

// DisplayInfo is the leading fields of CUVIDPARSERDISPINFO.
type DisplayInfo struct{ Slot, IsProgressive, IsTopFieldFirst int32 }

// VideoListener receives a parser's callbacks, on the goroutine that calls Parse or End.
type VideoListener interface {
	// OnSequence returns how many surfaces the parser is to use, or 0 to refuse the sequence.
	OnSequence(*VideoFormat) int
	// OnDecode is called for each picture, in decoding order.
	OnDecode(*PictureParams)
	// OnDisplay is called in display order. Once it returns, the picture's slot may be reused.
	OnDisplay(*DisplayInfo)
}

// listeners maps a number to each parser's VideoListener. The driver is given the number, because C must not keep a Go
// pointer.
var (
	listeners    sync.Map
	lastListener atomic.Uintptr
)

func listener(number uintptr) VideoListener {
	found, _ := listeners.Load(number)
	return found.(VideoListener)
}

// callbacks returns parser parameters with only the callbacks set. purego never frees a callback, so all parsers share
// these three.
var callbacks = sync.OnceValue(func() parserParams {
	return parserParams{
		onSequence: purego.NewCallback(func(number uintptr, format *VideoFormat) int {
			return listener(number).OnSequence(format)
		}),
		onDecode: purego.NewCallback(func(number uintptr, params *PictureParams) int {
			listener(number).OnDecode(params)
			return 1
		}),
		onDisplay: purego.NewCallback(func(number uintptr, info *DisplayInfo) int {
			listener(number).OnDisplay(info)
			return 1
		}),
	}
})

// VideoParser turns a bitstream into NVDEC's picture parameters, and manages the DPB.
type VideoParser struct {
	context          *Context
	handle, listener uintptr
	flags            uint64
}

// NewVideoParser returns a parser that holds displayDelay pictures back from display, so that NVDEC can decode later
// pictures while an earlier picture is copied out.
func (c *Context) NewVideoParser(codec VideoCodec, displayDelay int, l VideoListener) (*VideoParser, error) {
	const endOfPicture, anyDamage = 8, 100
	p := &VideoParser{context: c, listener: lastListener.Add(1)}
	if codec != VP9 {
		// Without this flag, the parser ends a picture only when the next picture begins.
		p.flags = endOfPicture
	}
	params := callbacks()
	params.codec = codec
	params.surfaces = 1 // OnSequence gives the real number
	params.listener = p.listener
	params.displayDelay = uint32(displayDelay)
	params.errorThreshold = anyDamage
	if err := cuvid.CreateParser(&p.handle, &params).err("cuvidCreateVideoParser"); err != nil {
		return nil, err
	}
	listeners.Store(p.listener, l)
	return p, nil
}

// Parse takes one access unit. H.264 and HEVC must be in Annex B form.
func (p *VideoParser) Parse(data []byte) error {
	var pinner runtime.Pinner
	pinner.Pin(unsafe.SliceData(data))
	defer pinner.Unpin()
	return p.parse(&dataPacket{flags: p.flags, size: uint64(len(data)), data: unsafe.SliceData(data)})
}

// End marks the end of the stream, which displays the remaining pictures.
func (p *VideoParser) End() error {
	const endOfStream = 1
	return p.parse(&dataPacket{flags: endOfStream})
}

func (p *VideoParser) parse(packet *dataPacket) error {
	return p.context.call("cuvidParseVideoData", func() result { return cuvid.Parse(p.handle, packet) })
}

// Close frees the parser.
func (p *VideoParser) Close() {
	cuvid.DestroyParser(p.handle)
	listeners.Delete(p.listener)
}
