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

// Stream supplies bytes to a demuxer. FFmpeg learns only that a call has failed, so the stream itself must remember the
// cause.
type Stream struct {
	// Read must return bytes or an error, and not both.
	io.ReadCloser
	// Seeker is nil if the stream cannot seek.
	Seeker io.Seeker
	// Size returns the stream's length in bytes, or −1 if the length is unknown.
	Size func() int64
	// URL and MediaType are set if the stream is an HTTP response.
	URL, MediaType string
}

// Part is a file that a demuxer asks for: a playlist, a key, a segment or a picture of a sequence.
type Part struct {
	URL string
	// From and To bound a range of bytes. If To is 0, the range runs to the end of the file.
	From, To int64
	// Key and IV are in hexadecimal, and are set if the URL starts with "crypto".
	Key, IV string
	// Rendition identifies the track: all segments of one track have the same value.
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

// TakeOverIO makes a demuxer read through Go. The demuxer reads its input from main, unless main is nil, and calls
// openPart for every other file. It must not be open yet, and [WatchFormat] must have been called on it.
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
	_ = s.Close() // the stream was only read, so closing loses nothing
	C.io_free(s.pb)
	s.handle.Delete()
	delete(s.owner.open, s)
}

// Close closes the streams that are still open. The demuxer must have been closed first.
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
	position, err := s.seek(int64(offset), int(whence))
	if err != nil || position < 0 {
		return C.int64_t(astiav.ErrEio)
	}
	return C.int64_t(position)
}

// seek also answers AVSEEK_SIZE, by which FFmpeg asks for the stream's length.
func (s *openStream) seek(offset int64, whence int) (int64, error) {
	switch {
	case whence == C.AVSEEK_SIZE:
		return s.Size(), nil
	case s.Seeker == nil:
		return 0, errors.ErrUnsupported
	}
	return s.Seeker.Seek(offset, whence)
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
	// FFmpeg sets both options or neither, and a missing option parses as 0.
	part.From, _ = strconv.ParseInt(option("offset"), 10, 64)
	part.To, _ = strconv.ParseInt(option("end_offset"), 10, 64)
	o := cgo.Handle(handle).Value().(*IO)
	stream, err := o.openPart(part)
	if err != nil {
		return C.int(astiav.ErrEio)
	}
	*pb = o.add(stream)
	// FFmpeg seeks a local segment to the start of its byte range. The stream starts there, so that seek must do nothing.
	(*pb).pos = C.int64_t(part.From)
	return 0
}

//export vidinferClosePart
func vidinferClosePart(handle C.uintptr_t) { cgo.Handle(handle).Value().(*openStream).free() }
