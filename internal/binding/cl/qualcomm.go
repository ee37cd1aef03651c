package cl

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// These are Qualcomm's channel types.
const (
	qcomUNormMIPI10 = 0x4159
	qcomUNormMIPI12 = 0x415A
	qcomUintMIPI10  = 0x415B
	qcomUintMIPI12  = 0x415C
	qcomUNorm10     = 0x415D
)

const (
	deviceQcomPadding = 0x40A0
	qcomImportFlags   = memReadOnly | memUseHostPtr | memQcomHostPtr
)

// The memory layouts of Qualcomm's images. Compressed is UBWC.
const (
	Linear     = "linear"
	Tiled      = "tiled"
	Compressed = "compressed"
)

// qcomFamily holds the channel orders for a pixel format and a layout: the order of the parent image, which has all the
// planes, and the order of its luma child.
type qcomFamily struct {
	format, layout string
	parent, luma   uint32
}

// chroma is the channel order of the chroma child.
func (f qcomFamily) chroma() uint32 { return f.luma + 1 }

// Compressed NV12 is listed twice, because its channel order changed between versions of Qualcomm's header.
var qcomFamilies = []qcomFamily{
	{"nv12", Linear, 0x4133, 0x4134},
	{"nv12", Tiled, 0x4136, 0x4137},
	{"nv12", Compressed, 0x4139, 0x413A},
	{"nv12", Compressed, 0x10C4, 0x413A},
	{"p010le", Linear, 0x413C, 0x413D},
	{"p010le", Tiled, 0x413F, 0x4140},
	{"p010le", Compressed, 0x4142, 0x4143},
	{"tp10", Linear, 0x4145, 0x4146},
	{"tp10", Tiled, 0x4148, 0x4149},
	{"tp10", Compressed, 0x414B, 0x414C},
}

// qcomFamilies returns nil for another vendor's device, where the same numbers and flags mean other things.
func (c *Context) qcomFamilies() []qcomFamily {
	if !c.Has("cl_qcom_other_image") || !c.Has("cl_qcom_extract_image_plane") {
		return nil
	}
	return qcomFamilies
}

// qcomFamily finds the family of a parent image by its channel order.
func (c *Context) qcomFamily(parent uint32) (qcomFamily, bool) {
	for _, family := range c.qcomFamilies() {
		if family.parent == parent {
			return family, true
		}
	}
	return qcomFamily{}, false
}

// standardOrder maps the channel order of a Qualcomm child image to the standard order that kernels read it as. It
// leaves any other order unchanged.
func (c *Context) standardOrder(order uint32) uint32 {
	for _, family := range c.qcomFamilies() {
		switch order {
		case family.luma:
			return OrderR
		case family.chroma():
			return OrderRG
		}
	}
	return order
}

// qcomImageFlags holds the cl_mem_flags that make a device list its planar and its compressed image formats. The values
// changed between versions of Qualcomm's header, so both pairs are tried.
var qcomImageFlags = []struct{ planar, compressed uint64 }{{1 << 37, 1 << 38}, {1 << 25, 1 << 27}}

// QualcommFormat returns the format of a parent image for a pixel format and a layout, if the device lists one.
func (c *Context) QualcommFormat(format, layout string) (Format, error) {
	lacksCompression := layout == Compressed && !c.Has("cl_qcom_compressed_image")
	if c.qcomFamilies() == nil || lacksCompression {
		return Format{}, errors.New("the device lacks Qualcomm's image extensions")
	}
	for _, version := range qcomImageFlags {
		flags := version.planar
		if layout == Compressed {
			flags |= version.compressed
		}
		for _, listed := range c.ImageFormats(flags) {
			family, known := c.qcomFamily(listed.Order)
			if known && family.format == format && family.layout == layout && !planeTypes[listed.Type].Integer {
				return listed, nil
			}
		}
	}
	return Format{}, fmt.Errorf("the device lists no %s %s image", layout, format)
}

// qcomHostPointer is cl_mem_dmabuf_host_ptr. cl_mem_ion_host_ptr has the same layout.
type qcomHostPointer struct {
	kind, cachePolicy uint32
	fd                int32
	mapping           unsafe.Pointer
}

func (c *Context) hasQcomImport() bool {
	return c.Has(qcomImport) && (c.Has("cl_qcom_dmabuf_host_ptr") || c.Has("cl_qcom_ion_host_ptr"))
}

// qcomPointer returns the host pointer argument that imports a dma-buf. The device reserves padding at the end of the
// dma-buf, and usable is the size without that padding.
func (c *Context) qcomPointer(b DMABuf) (_ unsafe.Pointer, usable int, err error) {
	const ion, dmaBuf, uncached, writeBack, coherent = 0x40A8, 0x411D, 0x40A4, 0x40A5, 0x40A9
	if len(b.Mapping) == 0 {
		//nolint:staticcheck // the message starts with a name
		return nil, 0, errors.New("Qualcomm's import needs a dma-buf that the host can map")
	}
	pointer := &qcomHostPointer{ion, uncached, int32(b.FD), unsafe.Pointer(&b.Mapping[0])}
	if c.Has("cl_qcom_dmabuf_host_ptr") {
		pointer.kind = dmaBuf
	}
	if b.Cached {
		pointer.cachePolicy = writeBack
		if c.Has("cl_qcom_ext_host_ptr_iocoherent") {
			pointer.cachePolicy = coherent
		}
	}
	return unsafe.Pointer(pointer), b.Size - value[int](c.api.GetDeviceInfo, c.id, deviceQcomPadding), nil
}

// ImportQualcommImage creates a parent image over a dma-buf, which must be laid out as the driver expects.
// [Context.Release] frees the image.
func (c *Context) ImportQualcommImage(b DMABuf, format, layout string, width, height int) (uintptr, error) {
	parent, err := c.QualcommFormat(format, layout)
	if err != nil {
		return 0, err
	}
	pointer, _, err := c.qcomPointer(b)
	if err != nil {
		return 0, err
	}
	return c.createImage(qcomImportFlags, parent, imageDesc{width: width, height: height}, pointer)
}

// ImportQualcommPicture imports a dma-buf as [Context.ImportQualcommImage] does, and returns its planes. The picture
// owns the parent image.
func (c *Context) ImportQualcommPicture(b DMABuf, format, layout string, width, height int) (*Picture, error) {
	parent, err := c.ImportQualcommImage(b, format, layout, width, height)
	if err != nil {
		return nil, err
	}
	picture, err := c.WrapPicture(parent)
	if err != nil {
		c.Release(parent)
		return nil, err
	}
	picture.owned = slices.Insert(picture.owned, 0, parent)
	return picture, nil
}

type qcomAPI struct {
	GetImageInfo func(device uintptr, width, height int, format *Format, name uint32, size int,
		value, needed *int) status `c:"clGetDeviceImageInfoQCOM"`
}

// QualcommPitch returns the row pitch that the driver assumes for a linear parent image.
func (c *Context) QualcommPitch(format Format, width, height int) (pitch int, err error) {
	qcom, err := bindExtension[qcomAPI](c.Device)
	if err != nil {
		return 0, err
	}
	s := qcom.GetImageInfo(c.id, width, height, &format, imageRowPitch, int(unsafe.Sizeof(pitch)), &pitch, nil)
	return pitch, s.err("clGetDeviceImageInfoQCOM")
}

// qcomHints returns the context properties for the hints that the device supports. An unsupported hint would make
// clCreateContext fail.
func (d Device) qcomHints(o Options) (properties []uintptr) {
	hints := []struct {
		extension, level string
		property         uintptr
	}{
		{"cl_qcom_perf_hint", o.Performance, 0x40C2},
		{"cl_qcom_priority_hint", o.Priority, 0x40C9},
	}
	for _, hint := range hints {
		// The numbers of a hint's three levels follow the number of its property.
		level := slices.Index([]string{"high", "normal", "low"}, hint.level)
		if level >= 0 && d.Has(hint.extension) {
			properties = append(properties, hint.property, hint.property+1+uintptr(level))
		}
	}
	return properties
}
