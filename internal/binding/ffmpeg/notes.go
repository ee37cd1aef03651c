package ffmpeg

// #include "notes.h"
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/redact"
)

// Notes collects the errors that FFmpeg logs for one demuxer or decoder. The logged messages say far more than FFmpeg's
// error codes do.
type Notes struct{ c *C.Notes }

// CaptureLog stops FFmpeg from printing, for the whole process, and sends its errors to Notes instead.
var CaptureLog = sync.OnceFunc(func() { C.notes_capture_log() })

func newNotes(opaque *unsafe.Pointer) Notes {
	CaptureLog()
	n := Notes{C.notes_new()}
	*opaque = unsafe.Pointer(n.c)
	return n
}

// WatchFormat starts collecting the errors of a demuxer.
func WatchFormat(format *astiav.FormatContext) Notes {
	return newNotes(&cFormat(format).opaque)
}

// WatchCodec starts collecting the errors of a codec that is not open yet.
func WatchCodec(codec *astiav.CodecContext) Notes { return newNotes(&cCodec(codec).opaque) }

// During runs a call, and collects the errors that are logged on its thread, whatever logs them. A protocol's messages
// cannot be traced to their demuxer in any other way.
func (n Notes) During(call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.notes_set_for_thread(n.c)
	defer C.notes_set_for_thread(nil)
	return call()
}

// Take returns the first error that was logged since the previous Take, or "".
func (n Notes) Take() string {
	var message [len(n.c.message)]C.char
	C.notes_take_message(n.c, &message[0])
	return printable(&message)
}

func printable(message *[256]C.char) string {
	text := C.GoString(&message[0])
	if len(text) == len(message)-1 {
		// The last word of a truncated message is dropped. It may be part of a URL, whose password could not be recognised.
		text = text[:strings.LastIndexByte(text, ' ')+1]
	}
	// A message can quote bytes of the input, which must not reach a terminal as control codes.
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, strings.Trim(redact.Text(text), " .\n"))
}

// Explain puts the logged cause, if there is any, in front of an error.
func (n Notes) Explain(err error) error {
	message := n.Take()
	if message == "" {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimSuffix(message, ": "+err.Error()), err)
}

// HasLogged reports whether any error has ever been logged.
func (n Notes) HasLogged() bool { return n.c.has_logged != 0 }

// TakeSkippedSlice reports whether an HEVC decoder has skipped an undecodable slice since the previous call.
func (n Notes) TakeSkippedSlice() bool { return bool(C.notes_take_skipped_slice(n.c)) }

// HardwareRefused reports whether a decoder that was set up for hardware has fallen back to a software pixel format.
func (n Notes) HardwareRefused() bool { return n.c.hardware_refused != 0 }

// Free frees the notes. The demuxer or decoder must have been freed first.
func (n Notes) Free() { C.notes_free(n.c) }
