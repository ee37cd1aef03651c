package cl

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// Channel orders and types.
const (
	OrderR         = 0x10B0
	OrderRG        = 0x10B2
	OrderRGBA      = 0x10B5
	OrderIntelNV12 = 0x410E
	OrderYUYV      = 0x4076 // then UYVY, YVYU and VYUY

	TypeUNorm8  = 0x10D2
	TypeUNorm16 = 0x10D3
	TypeUint8   = 0x10DA
	TypeUint16  = 0x10DB
)

const (
	memType, memSize, memContext          = 0x1100, 0x1102, 0x1106
	memBuffer, memImage2D                 = 0x10F0, 0x10F1
	imageFormat, imageWidth, imageHeight  = 0x1110, 0x1114, 0x1115
	memReadOnly, memCopyHost, memHostNone = 1 << 2, 1 << 5, 1 << 9
	memIntelUnrestricted                  = 1 << 25
)

// Format is cl_image_format.
type Format struct{ Order, Type uint32 }

// description is cl_image_desc.
type description struct {
	kind                                 uint32
	width, height, depth, _, rowPitch, _ int
	_                                    [2]uint32
	parent                               uintptr
}

// planeOrders says where a row's samples are in each order's texels. Intel's packed orders read as V, Y, U.
var planeOrders = map[uint32]compute.Image{
	OrderR: {}, OrderRG: {Shift: 1, Parts: [4]int{0, 1, 0, 1}}, OrderRGBA: {Shift: 2, Parts: [4]int{0, 1, 2, 3}},
	OrderYUYV: {Shift: 1, Parts: [4]int{1, 2, 1, 0}}, OrderYUYV + 1: {Shift: 1, Parts: [4]int{2, 1, 0, 1}},
	OrderYUYV + 2: {Shift: 1, Parts: [4]int{1, 0, 1, 2}}, OrderYUYV + 3: {Shift: 1, Parts: [4]int{0, 1, 2, 1}},
}

// PackedFormats are those of Intel's packed orders, from OrderYUYV on.
var PackedFormats = []string{"yuyv422", "uyvy422", "yvyu422", "vyuy422"}

var planeTypes = map[uint32]compute.Image{
	TypeUNorm8: {Bits: 8}, TypeUNorm16: {Bits: 16}, TypeUint8: {Bits: 8, Integer: true}, TypeUint16: {Bits: 16, Integer: true},
	qcomUNorm10: {Bits: 10}, qcomUNormMIPI10: {Bits: 10}, qcomUNormMIPI12: {Bits: 12},
	qcomUintMIPI10: {Bits: 10, Integer: true}, qcomUintMIPI12: {Bits: 12, Integer: true},
}

// ImageFormats lists those that kernels can read, with some further flags.
func (c *Context) ImageFormats(flags uint64) []Format {
	return handles(func(capacity uint32, formats *Format, count *uint32) status {
		return c.api.GetSupportedImageFormats(c.handle, memReadOnly|flags, memImage2D, capacity, formats, count)
	})
}

func (c *Context) createImage(flags uint64, format Format, d description, host unsafe.Pointer) (uintptr, error) {
	var s status
	d.kind = memImage2D
	handle := c.api.CreateImage(c.handle, flags, &format, &d, host, &s)
	return handle, s.err("clCreateImage")
}

// NewImage returns one that holds a copy of some rows. Release frees it.
func (c *Context) NewImage(format Format, width, height, pitch int, rows []byte) (uintptr, error) {
	flags := uint64(memReadOnly | memCopyHost)
	if format.Order == OrderIntelNV12 {
		flags |= memHostNone | memIntelUnrestricted
	}
	return c.createImage(flags, format, description{width: width, height: height, rowPitch: pitch}, unsafe.Pointer(&rows[0]))
}

// Release gives up a buffer or an image.
func (c *Context) Release(memory uintptr) { c.api.ReleaseMemObject(memory) }

func (c *Context) checkOwn(memory uintptr, kind uint32, name string) error {
	switch {
	case memory == 0 || value[uint32](c.api.GetMemObjectInfo, memory, memType) != kind:
		return fmt.Errorf("the cl_mem is not %s", name)
	case value[uintptr](c.api.GetMemObjectInfo, memory, memContext) != c.handle:
		return errors.New("the cl_mem is of another context: adopt that one")
	}
	return nil
}

// WrapBuffer describes a caller's buffer.
func (c *Context) WrapBuffer(memory uintptr) (*compute.Object, error) {
	if err := c.checkOwn(memory, memBuffer, "a buffer"); err != nil {
		return nil, err
	}
	return &compute.Object{Buffer: compute.Buffer{Handle: memory, Size: value[int](c.api.GetMemObjectInfo, memory, memSize)}}, nil
}

func (c *Context) inspect(image uintptr) (format Format, width, height int, err error) {
	if err := c.checkOwn(image, memImage2D, "a 2D image"); err != nil {
		return format, 0, 0, err
	}
	get := c.api.GetImageInfo
	return value[Format](get, image, imageFormat), value[int](get, image, imageWidth), value[int](get, image, imageHeight), nil
}

// WrapImage describes an image that holds one plane.
func (c *Context) WrapImage(handle uintptr) (*compute.Object, error) {
	format, width, height, err := c.inspect(handle)
	if err != nil {
		return nil, err
	}
	image, knownOrder := planeOrders[c.plainOrder(format.Order)]
	depth, knownType := planeTypes[format.Type]
	if !knownOrder || !knownType {
		return nil, fmt.Errorf("an image of channel order %#x and type %#x is not a plane that can be read", format.Order, format.Type)
	}
	image.Width, image.Height, image.Bits, image.Integer = width, height, depth.Bits, depth.Integer
	return &compute.Object{Buffer: compute.Buffer{Handle: handle}, Image: &image}, nil
}

// Picture is a whole surface's planes.
type Picture struct {
	Format        string
	Width, Height int
	Planes        []*compute.Object
	// made are the images to release with it.
	made    []uintptr
	context *Context
}

// Free releases the images that were made for it. A nil one does nothing.
func (p *Picture) Free() {
	if p != nil {
		for _, image := range slices.Backward(p.made) {
			p.context.Release(image)
		}
		p.made = nil
	}
}

// addPlane takes what the making of an image returned.
func (p *Picture) addPlane(image uintptr, err error) error {
	if err != nil {
		return err
	}
	p.made = append(p.made, image)
	plane, err := p.context.WrapImage(image)
	p.Planes = append(p.Planes, plane)
	return err
}

// WrapPicture describes an image that holds all planes. Kernels read a planar one through children.
func (c *Context) WrapPicture(parent uintptr) (*Picture, error) {
	format, width, height, err := c.inspect(parent)
	if err != nil {
		return nil, err
	}
	p := &Picture{Width: width, Height: height, context: c}
	child := func(order uint32, depth int) error {
		d := description{width: width, height: height, depth: depth, parent: parent}
		return p.addPlane(c.createImage(memReadOnly, Format{order, format.Type}, d, nil))
	}
	switch family, isQualcomm := c.qcomFamily(format.Order); {
	case format.Order-OrderYUYV < 4:
		p.Format, p.Planes = PackedFormats[format.Order-OrderYUYV], make([]*compute.Object, 1)
		p.Planes[0], err = c.WrapImage(parent)
	case format.Order == OrderIntelNV12: // the depth chooses the plane
		p.Format, err = "nv12", errors.Join(child(OrderR, 0), child(OrderRG, 1))
	case isQualcomm: // both children have the parent's size
		p.Format, err = family.format, errors.Join(child(family.luma, 0), child(family.luma+1, 0))
	default:
		err = fmt.Errorf("an image of channel order %#x is not a planar or packed YUV one", format.Order)
	}
	if err != nil {
		p.Free()
		return nil, err
	}
	return p, nil
}
