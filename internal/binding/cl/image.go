package cl

import (
	"fmt"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// Channel orders and types.
const (
	OrderR         = 0x10B0
	OrderRG        = 0x10B2
	OrderRGBA      = 0x10B5
	OrderIntelNV12 = 0x410E
	OrderYUYV      = 0x4076 // the next three orders are UYVY, YVYU and VYUY

	TypeUNorm8  = 0x10D2
	TypeUNorm16 = 0x10D3
	TypeUint8   = 0x10DA
	TypeUint16  = 0x10DB
)

// These are the properties of an image.
const (
	imageFormat   = 0x1110
	imageRowPitch = 0x1112
	imageWidth    = 0x1114
	imageHeight   = 0x1115
)

// Format is cl_image_format.
type Format struct{ Order, Type uint32 }

// imageDesc is cl_image_desc.
type imageDesc struct {
	kind                                 uint32
	width, height, depth, _, rowPitch, _ int
	_                                    [2]uint32
	parent                               uintptr
}

// planeOrders says, for each channel order, where a row's samples lie in the texels. A texel of Intel's packed orders
// reads as V, Y, U.
var planeOrders = map[uint32]compute.Image{
	OrderR:        {},
	OrderRG:       {Shift: 1, Parts: [4]int{0, 1, 0, 1}},
	OrderRGBA:     {Shift: 2, Parts: [4]int{0, 1, 2, 3}},
	OrderYUYV:     {Shift: 1, Parts: [4]int{1, 2, 1, 0}},
	OrderYUYV + 1: {Shift: 1, Parts: [4]int{2, 1, 0, 1}},
	OrderYUYV + 2: {Shift: 1, Parts: [4]int{1, 0, 1, 2}},
	OrderYUYV + 3: {Shift: 1, Parts: [4]int{0, 1, 2, 1}},
}

// PackedFormats names the pixel formats of Intel's packed channel orders, starting at OrderYUYV.
var PackedFormats = []string{"yuyv422", "uyvy422", "yvyu422", "vyuy422"}

// planeTypes gives the bit depth of each channel type, and whether kernels read it as an integer.
var planeTypes = map[uint32]compute.Image{
	TypeUNorm8:      {Bits: 8},
	TypeUNorm16:     {Bits: 16},
	TypeUint8:       {Bits: 8, Integer: true},
	TypeUint16:      {Bits: 16, Integer: true},
	qcomUNorm10:     {Bits: 10},
	qcomUNormMIPI10: {Bits: 10},
	qcomUNormMIPI12: {Bits: 12},
	qcomUintMIPI10:  {Bits: 10, Integer: true},
	qcomUintMIPI12:  {Bits: 12, Integer: true},
}

// ImageFormats lists the formats of the 2D images that kernels can read. The flags are added to CL_MEM_READ_ONLY.
func (c *Context) ImageFormats(flags uint64) []Format {
	return enumerate(func(capacity uint32, formats *Format, count *uint32) status {
		return c.api.GetSupportedImageFormats(c.handle, memReadOnly|flags, memImage2D, capacity, formats, count)
	})
}

func (c *Context) createImage(flags uint64, format Format, desc imageDesc, host unsafe.Pointer) (uintptr, error) {
	var s status
	desc.kind = memImage2D
	handle := c.api.CreateImage(c.handle, flags, &format, &desc, host, &s)
	return handle, s.err("clCreateImage")
}

// NewImage returns a read-only image that holds a copy of the rows. [Context.Release] frees the image.
func (c *Context) NewImage(format Format, width, height, pitch int, rows []byte) (uintptr, error) {
	flags := uint64(memReadOnly | memCopyHostPtr)
	if format.Order == OrderIntelNV12 {
		flags |= memHostNoAccess | memIntelUnrestricted
	}
	desc := imageDesc{width: width, height: height, rowPitch: pitch}
	return c.createImage(flags, format, desc, unsafe.Pointer(&rows[0]))
}

func (c *Context) inspect(image uintptr) (format Format, width, height int, err error) {
	if err := c.checkMemory(image, memImage2D, "a 2D image"); err != nil {
		return format, 0, 0, err
	}
	format = value[Format](c.api.GetImageInfo, image, imageFormat)
	width = value[int](c.api.GetImageInfo, image, imageWidth)
	height = value[int](c.api.GetImageInfo, image, imageHeight)
	return format, width, height, nil
}

// WrapImage describes an image that holds one plane, and does not retain it.
func (c *Context) WrapImage(handle uintptr) (*compute.Object, error) {
	format, width, height, err := c.inspect(handle)
	if err != nil {
		return nil, err
	}
	image, knownOrder := planeOrders[c.standardOrder(format.Order)]
	depth, knownType := planeTypes[format.Type]
	if !knownOrder || !knownType {
		return nil, fmt.Errorf("an image of channel order %#x and type %#x is not a plane that can be read",
			format.Order, format.Type)
	}
	image.Width, image.Height = width, height
	image.Bits, image.Integer = depth.Bits, depth.Integer
	return &compute.Object{Buffer: compute.Buffer{Handle: handle}, Image: &image}, nil
}
