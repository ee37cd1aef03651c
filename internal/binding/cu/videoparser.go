package cu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// VideoFormat is the start of CUVIDEOFORMAT.
type VideoFormat struct {
	Codec                   VideoCodec
	_                       [2]uint32 // the frame rate
	IsProgressive           bool
	LumaPast8, ChromaPast8  uint8
	MinSurfaces             uint8
	CodedWidth, CodedHeight uint32
	_                       [4]int32 // the crop
	Chroma                  Chroma
}

// PictureParams is the start of CUVIDPICPARAMS.
type PictureParams struct {
	WidthInMacroblocks, HeightInMacroblocks int32
	// Slot is the surface that the picture is decoded to.
	Slot          int32
	_, _          int32
	IsSecondField int32
}

// DisplayInfo is the start of CUVIDPARSERDISPINFO.
type DisplayInfo struct{ Slot, IsProgressive, IsTopFieldFirst int32 }

// VideoListener hears what a parser finds, on the goroutine that feeds it.
type VideoListener interface {
	// OnSequence returns how many surfaces the parser is to use, or 0 to refuse the sequence.
	OnSequence(*VideoFormat) int
	// OnDecode comes in decoding order, and OnDisplay in the order shown. After OnDisplay the slot may be decoded to again.
	OnDecode(*PictureParams)
	OnDisplay(*DisplayInfo)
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

// listeners holds each parser's by number, since the driver may not keep a pointer of Go's.
var (
	listeners    sync.Map
	lastListener atomic.Uintptr
)

func listener(number uintptr) VideoListener {
	found, _ := listeners.Load(number)
	return found.(VideoListener)
}

// callbacks are made once, since they are never freed.
var callbacks = sync.OnceValue(func() parserParams {
	return parserParams{
		onSequence: purego.NewCallback(func(number uintptr, format *VideoFormat) int { return listener(number).OnSequence(format) }),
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

// VideoParser turns a byte stream into NVDEC's picture parameters, and keeps its DPB.
type VideoParser struct {
	context          *Context
	handle, listener uintptr
	flags            uint64
}

// NewVideoParser returns one that displays each picture so many pictures late, so that those can be decoding meanwhile.
func (c *Context) NewVideoParser(codec VideoCodec, displayDelay int, l VideoListener) (*VideoParser, error) {
	const endOfPicture, anyDamage = 8, 100
	p := &VideoParser{context: c, listener: lastListener.Add(1)}
	if codec != VP9 { // otherwise a picture ends only when the next begins
		p.flags = endOfPicture
	}
	params := callbacks()
	params.codec, params.surfaces, params.listener = codec, 1, p.listener
	params.displayDelay, params.errorThreshold = uint32(displayDelay), anyDamage
	if err := video.CreateParser(&p.handle, &params).err("cuvidCreateVideoParser"); err != nil {
		return nil, err
	}
	listeners.Store(p.listener, l)
	return p, nil
}

// Parse takes one access unit, with start codes where the codec has them.
func (p *VideoParser) Parse(data []byte) error {
	var pinner runtime.Pinner
	pinner.Pin(unsafe.SliceData(data))
	defer pinner.Unpin()
	return p.parse(&dataPacket{flags: p.flags, size: uint64(len(data)), data: unsafe.SliceData(data)})
}

// End displays the pictures that are left.
func (p *VideoParser) End() error {
	const endOfStream = 1
	return p.parse(&dataPacket{flags: endOfStream})
}

func (p *VideoParser) parse(packet *dataPacket) error {
	return p.context.call("cuvidParseVideoData", func() result { return video.Parse(p.handle, packet) })
}

// Close frees the parser.
func (p *VideoParser) Close() {
	video.DestroyParser(p.handle)
	listeners.Delete(p.listener)
}
