package ffmpeg

// #include <stdlib.h>
// #include <libavutil/timecode.h>
import "C"

import (
	"unsafe"

	"github.com/asticode/go-astiav"
)

// Timecode gives the SMPTE timecode of each frame, counting from the timecode of the first frame.
type Timecode struct{ c C.AVTimecode }

// ParseTimecode returns nil if the text is not a valid timecode at the frame rate.
func ParseTimecode(text string, rate astiav.Rational) *Timecode {
	start := C.CString(text)
	defer C.free(unsafe.Pointer(start))
	t := new(Timecode)
	if status := C.av_timecode_init_from_string(&t.c, cRational(rate), start, nil); status < 0 {
		return nil
	}
	t.c.flags |= C.AV_TIMECODE_FLAG_24HOURSMAX
	return t
}

// At returns a frame's timecode, or "" for a nil Timecode.
func (t *Timecode) At(frame int) string {
	if t == nil {
		return ""
	}
	var text [C.AV_TIMECODE_STR_SIZE]C.char
	return C.GoString(C.av_timecode_make_string(&t.c, &text[0], C.int(frame)))
}
