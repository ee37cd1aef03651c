package ffmpeg

/*
#include <libavutil/dovi_meta.h>
#include <libavutil/frame.h>
#include <libavutil/hwcontext.h>
#include <libavutil/pixdesc.h>
*/
import "C"

import (
	"image"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// FrameFacts holds the fields of a frame that go-astiav does not expose.
type FrameFacts struct {
	// Format is the layout of the samples. For a hardware frame, it is the software format of the surface.
	Format   astiav.PixelFormat
	OnDevice bool
	Crop     image.Rectangle
	// DisplayMatrix is nil unless the frame has a display matrix, which rotates or flips the picture.
	DisplayMatrix *[9]int32
	// The colour tags are in FFmpeg's names.
	Matrix, Transfer, Primaries, Siting string
	Interlaced, TopFieldFirst           bool
	HasSliceErrors                      bool
	Key, Damaged                        bool
	// DolbyIPT is set if the picture's Dolby Vision metadata says that it is in IPT, as in profile 5, and not YCbCr.
	DolbyIPT bool
	// PTS and DTS come from the frame's packet. Duration is 0 if it is unknown. All three are in the stream's time base.
	PTS, DTS, Duration int64
}

// Facts reads a decoded frame.
func Facts(frame *astiav.Frame) FrameFacts {
	f := cFrame(frame)
	right, bottom := int(f.width)-int(f.crop_right), int(f.height)-int(f.crop_bottom)
	hasOtherErrors := f.decode_error_flags&^C.FF_DECODE_ERROR_DECODE_SLICES != 0
	facts := FrameFacts{
		Format:         astiav.PixelFormat(f.format),
		OnDevice:       f.hw_frames_ctx != nil,
		Crop:           image.Rect(int(f.crop_left), int(f.crop_top), right, bottom),
		Matrix:         C.GoString(C.av_color_space_name(f.colorspace)),
		Transfer:       C.GoString(C.av_color_transfer_name(f.color_trc)),
		Primaries:      C.GoString(C.av_color_primaries_name(f.color_primaries)),
		Siting:         C.GoString(C.av_chroma_location_name(f.chroma_location)),
		Interlaced:     f.flags&C.AV_FRAME_FLAG_INTERLACED != 0,
		TopFieldFirst:  f.flags&C.AV_FRAME_FLAG_TOP_FIELD_FIRST != 0,
		Key:            f.flags&C.AV_FRAME_FLAG_KEY != 0,
		Damaged:        f.flags&C.AV_FRAME_FLAG_CORRUPT != 0 || hasOtherErrors,
		HasSliceErrors: f.decode_error_flags&C.FF_DECODE_ERROR_DECODE_SLICES != 0,
		PTS:            int64(f.pts),
		DTS:            int64(f.pkt_dts),
		Duration:       int64(f.duration),
	}
	if facts.OnDevice {
		facts.Format = astiav.PixelFormat((*C.AVHWFramesContext)(unsafe.Pointer(f.hw_frames_ctx.data)).sw_format)
	}
	if side := C.av_frame_get_side_data(f, C.AV_FRAME_DATA_DISPLAYMATRIX); side != nil && side.size >= 9*4 {
		facts.DisplayMatrix = new(*(*[9]int32)(unsafe.Pointer(side.data)))
	}
	if side := C.av_frame_get_side_data(f, C.AV_FRAME_DATA_DOVI_METADATA); side != nil {
		header := C.av_dovi_get_header((*C.AVDOVIMetadata)(unsafe.Pointer(side.data)))
		facts.DolbyIPT = header.vdr_rpu_profile == 0 && header.bl_video_full_range_flag != 0
	}
	return facts
}

// HostPlane returns the buffer that holds a plane, the plane's offset in that buffer, and its pitch.
func HostPlane(frame *astiav.Frame, plane int) (buffer []byte, offset, pitch int) {
	f := cFrame(frame)
	owner := C.av_frame_get_plane_buffer(f, C.int(plane))
	if owner == nil {
		return nil, 0, 0
	}
	offset = int(uintptr(unsafe.Pointer(f.data[plane])) - uintptr(unsafe.Pointer(owner.data)))
	return unsafe.Slice((*byte)(owner.data), owner.size), offset, int(f.linesize[plane])
}

// DevicePlane returns a plane's device pointer and pitch.
func DevicePlane(frame *astiav.Frame, plane int) (address uintptr, pitch int) {
	f := cFrame(frame)
	// The address is read as an integer, because the garbage collector must not take it for a Go pointer.
	return *(*uintptr)(unsafe.Pointer(&f.data[plane])), int(f.linesize[plane])
}

// VASurface returns a VA-API frame's surface ID, and a value that identifies the frame's pool.
func VASurface(frame *astiav.Frame) (id uint32, pool uintptr) {
	const surfaceField = 3
	address, _ := DevicePlane(frame, surfaceField)
	return uint32(address), uintptr(unsafe.Pointer(cFrame(frame).hw_frames_ctx.data))
}

// HoldPool keeps a hardware frame's pool alive, with all its surfaces, until release is called.
func HoldPool(frame *astiav.Frame) (release func()) {
	held := C.av_buffer_ref(cFrame(frame).hw_frames_ctx)
	return func() { C.av_buffer_unref(&held) } //nolint:gocritic // it misreads cgo's pointer check
}

// FormatFacts describes a pixel format.
type FormatFacts struct {
	// Components holds five numbers for each component: its plane, its step and offset in bytes, its shift, and its depth.
	Components     [][5]int
	ShiftX, ShiftY int
	// RGB is also set for palettes, Bayer mosaics and XYZ.
	RGB bool
}

// DescribeFormat returns FFmpeg's description of a pixel format, which is empty for an unknown one.
func DescribeFormat(format astiav.PixelFormat) (facts FormatFacts) {
	d := C.av_pix_fmt_desc_get(int32(format))
	if d == nil {
		return facts
	}
	for _, c := range d.comp[:d.nb_components] {
		component := [5]int{int(c.plane), int(c.step), int(c.offset), int(c.shift), int(c.depth)}
		facts.Components = append(facts.Components, component)
	}
	facts.ShiftX, facts.ShiftY = int(d.log2_chroma_w), int(d.log2_chroma_h)
	facts.RGB = d.flags&(C.AV_PIX_FMT_FLAG_RGB|C.AV_PIX_FMT_FLAG_PAL|C.AV_PIX_FMT_FLAG_XYZ) != 0
	return facts
}
