// Package ffmpeg holds what go-astiav lacks, and a small encoder.
package ffmpeg

// #cgo pkg-config: libavcodec libavformat libavutil
// #include "notes.h"
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/redact"
)

// ErrNoMemory is AVERROR(ENOMEM).
const ErrNoMemory = astiav.Error(-int(syscall.ENOMEM))

// Notes collects the errors that FFmpeg logs for one demuxer or decoder. They say far more than its error codes.
type Notes struct{ c *C.Notes }

// CaptureLog stops FFmpeg from printing, for the whole process, and sends its errors to Notes instead.
var CaptureLog = sync.OnceFunc(func() { C.notes_capture_log() })

func newNotes(opaque *unsafe.Pointer) Notes {
	CaptureLog()
	n := Notes{C.notes_new()}
	*opaque = unsafe.Pointer(n.c)
	return n
}

// WatchFormat starts collecting for a demuxer.
func WatchFormat(format *astiav.FormatContext) Notes {
	return newNotes(&cFormat(format).opaque)
}

// WatchCodec starts collecting for a codec that is not open yet.
func WatchCodec(codec *astiav.CodecContext) Notes { return newNotes(&cCodec(codec).opaque) }

// During also collects all that is logged by a call, since what protocols log cannot be traced to their demuxer.
func (n Notes) During(call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.notes_listen(n.c)
	defer C.notes_listen(nil)
	return call()
}

// Take returns the first error logged since the last call, or "".
func (n Notes) Take() string {
	var message [len(n.c.message)]C.char
	C.notes_take_message(n.c, &message[0])
	return printable(&message)
}

func printable(message *[256]C.char) string {
	text := C.GoString(&message[0])
	if len(text) == len(message)-1 { // a URL that is cut short could not be told from its password
		text = text[:strings.LastIndexByte(text, ' ')+1]
	}
	// Messages can quote the file, whose bytes must not reach a terminal as they are.
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.Trim(redact.Text(text), " .\n"))
}

// Explain adds the logged cause, if there is one, to an error.
func (n Notes) Explain(err error) error { return explain(n.Take(), err) }

func explain(message string, err error) error {
	if message != "" {
		return fmt.Errorf("%s: %w", strings.TrimSuffix(message, ": "+err.Error()), err)
	}
	return err
}

// HasLogged reports whether any error has ever been logged.
func (n Notes) HasLogged() bool { return n.c.has_logged != 0 }

// HardwareRefused reports whether a decoder set up for hardware has had to take a software format.
func (n Notes) HardwareRefused() bool { return n.c.hardware_refused != 0 }

// Free must come after the freeing of what is watched.
func (n Notes) Free() { C.notes_free(n.c) }

// go-astiav's FormatContext, Stream and Packet hold their C pointer as their only field, which a test pins.

func cFormat(f *astiav.FormatContext) *C.AVFormatContext {
	return *(**C.AVFormatContext)(unsafe.Pointer(f))
}
func cStream(s *astiav.Stream) *C.AVStream            { return *(**C.AVStream)(unsafe.Pointer(s)) }
func cPacket(p *astiav.Packet) *C.AVPacket            { return *(**C.AVPacket)(unsafe.Pointer(p)) }
func cCodec(c *astiav.CodecContext) *C.AVCodecContext { return (*C.AVCodecContext)(c.UnsafePointer()) }
func cFrame(f *astiav.Frame) *C.AVFrame               { return (*C.AVFrame)(f.UnsafePointer()) }
