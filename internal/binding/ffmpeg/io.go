package ffmpeg

// #include <stdlib.h>
// #include "io.h"
import "C"

import (
	"errors"
	"io"
	"runtime/cgo"
	"strconv"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// Stream is bytes for a demuxer. FFmpeg learns only that a call has failed, so the stream must keep the cause.
type Stream struct {
	// Read must return bytes or an error, and not both.
	io.ReadCloser
	// Seeker is nil if the stream cannot seek.
	Seeker io.Seeker
	// Size returns −1 if that is unknown.
	Size func() int64
	// URL and MediaType are set for a web server's answer.
	URL, MediaType string
}

// Part is a file that a demuxer asks for: a playlist, a key, a segment or a picture of a sequence.
type Part struct {
	URL string
	// From and To bound a range of bytes. A To of 0 is the end.
	From, To int64
	// Key and IV are in hexadecimal, and are set if the URL starts with "crypto".
	Key, IV string
	// Rendition is the same for all the segments of one track.
	Rendition uintptr
}

// IO does all of a demuxer's reading in Go.
type IO struct {
	openPart func(Part) (Stream, error)
	handle   cgo.Handle
	open     map[*openStream]bool
}

type openStream struct {
	Stream
	owner  *IO
	pb     *C.AVIOContext
	handle cgo.Handle
}

// TakeOverIO has a watched demuxer that is not open yet read from main, if that is not nil, and from what openPart gives.
func TakeOverIO(format *astiav.FormatContext, main *Stream, openPart func(Part) (Stream, error)) *IO {
	o := &IO{openPart: openPart, open: map[*openStream]bool{}}
	o.handle = cgo.NewHandle(o)
	var pb *C.AVIOContext
	if main != nil {
		pb = o.add(*main)
	}
	C.io_take_over(cFormat(format), pb, C.uintptr_t(o.handle))
	return o
}

func (o *IO) add(stream Stream) *C.AVIOContext {
	location, mediaType := C.CString(stream.URL), C.CString(stream.MediaType)
	defer C.free(unsafe.Pointer(location))
	defer C.free(unsafe.Pointer(mediaType))
	s := &openStream{Stream: stream, owner: o}
	s.handle = cgo.NewHandle(s)
	s.pb = C.io_new(C.uintptr_t(s.handle), stream.Seeker != nil, location, mediaType)
	o.open[s] = true
	return s.pb
}

func (s *openStream) free() {
	_ = s.Close() // it was only read
	C.io_free(s.pb)
	s.handle.Delete()
	delete(s.owner.open, s)
}

// Close closes the streams, after the demuxer has been closed.
func (o *IO) Close() {
	for s := range o.open {
		s.free()
	}
	o.handle.Delete()
}

//export vidinferReadStream
func vidinferReadStream(handle C.uintptr_t, to *C.uint8_t, size C.int) C.int {
	n, err := cgo.Handle(handle).Value().(*openStream).Read(unsafe.Slice((*byte)(to), size))
	switch {
	case n > 0:
		return C.int(n)
	case err == io.EOF: //nolint:errorlint // a failure that wraps io.EOF is not the end
		return C.int(astiav.ErrEof)
	}
	return C.int(astiav.ErrEio)
}

//export vidinferSeekStream
func vidinferSeekStream(handle C.uintptr_t, offset C.int64_t, whence C.int) C.int64_t {
	s := cgo.Handle(handle).Value().(*openStream)
	position, err := int64(-1), errors.ErrUnsupported
	if whence == C.AVSEEK_SIZE {
		position, err = s.Size(), nil
	} else if s.Seeker != nil {
		position, err = s.Seeker.Seek(int64(offset), int(whence))
	}
	if err != nil || position < 0 {
		return C.int64_t(astiav.ErrEio)
	}
	return C.int64_t(position)
}

//export vidinferOpenPart
func vidinferOpenPart(handle C.uintptr_t, pb **C.AVIOContext, url *C.char, options *C.AVDictionary) C.int {
	option := func(name string) string {
		key := C.CString(name)
		defer C.free(unsafe.Pointer(key))
		if entry := C.av_dict_get(options, key, nil, 0); entry != nil {
			return C.GoString(entry.value)
		}
		return ""
	}
	part := Part{URL: C.GoString(url), Key: option("key"), IV: option("iv"), Rendition: uintptr(unsafe.Pointer(pb))}
	part.From, _ = strconv.ParseInt(option("offset"), 10, 64) // FFmpeg wrote both, or neither
	part.To, _ = strconv.ParseInt(option("end_offset"), 10, 64)
	o := cgo.Handle(handle).Value().(*IO)
	stream, err := o.openPart(part)
	if err != nil {
		return C.int(astiav.ErrEio)
	}
	*pb = o.add(stream)
	// FFmpeg seeks a local segment to its range, which must then be where it already stands.
	(*pb).pos = C.int64_t(part.From)
	return 0
}

//export vidinferClosePart
func vidinferClosePart(handle C.uintptr_t) { cgo.Handle(handle).Value().(*openStream).free() }
