// Package ffmpeg binds the parts of FFmpeg that go-astiav lacks, and has a small encoder and muxer.
package ffmpeg

// #cgo pkg-config: libavcodec libavformat libavutil
// #include <libavcodec/avcodec.h>
// #include <libavformat/avformat.h>
import "C"

import (
	"syscall"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// ErrNoMemory is AVERROR(ENOMEM).
const ErrNoMemory = astiav.Error(-int(syscall.ENOMEM))

// Version returns FFmpeg's version.
func Version() string { return C.GoString(C.av_version_info()) }

// Options builds a dictionary from keys and values. The caller must free the dictionary.
func Options(options map[string]string) *astiav.Dictionary {
	dictionary := astiav.NewDictionary()
	for key, value := range options {
		_ = dictionary.Set(key, value, 0) // fails only when memory runs out
	}
	return dictionary
}

// Rational returns the nearest fraction to a frame rate, such as 30000/1001.
func Rational(rate float64) astiav.Rational { return goRational(C.av_d2q(C.double(rate), 1<<24)) }

func goRational(r C.AVRational) astiav.Rational { return astiav.NewRational(int(r.num), int(r.den)) }

func cRational(r astiav.Rational) C.AVRational { return C.AVRational{C.int(r.Num()), C.int(r.Den())} }

func asError(status C.int) error {
	if status < 0 {
		return astiav.Error(status)
	}
	return nil
}

// go-astiav does not export the C pointer of a FormatContext, a Stream or a Packet. The pointer is the only field of
// each, and a test checks that it stays so.

func cFormat(f *astiav.FormatContext) *C.AVFormatContext {
	return *(**C.AVFormatContext)(unsafe.Pointer(f))
}
func cStream(s *astiav.Stream) *C.AVStream            { return *(**C.AVStream)(unsafe.Pointer(s)) }
func cPacket(p *astiav.Packet) *C.AVPacket            { return *(**C.AVPacket)(unsafe.Pointer(p)) }
func cCodec(c *astiav.CodecContext) *C.AVCodecContext { return (*C.AVCodecContext)(c.UnsafePointer()) }
func cFrame(f *astiav.Frame) *C.AVFrame               { return (*C.AVFrame)(f.UnsafePointer()) }
