package cl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

const (
	qcomUNormMIPI10, qcomUNormMIPI12, qcomUintMIPI10, qcomUintMIPI12, qcomUNorm10 = 0x4159, 0x415A, 0x415B, 0x415C, 0x415D

	qcomPadding, memQcomHostPointer = 0x40A0, 1 << 29
)

// The ways in which Qualcomm's pictures are laid out.
const (
	Linear     = "linear"
	Tiled      = "tiled"
	Compressed = "compressed"
)

// qcomFamily is a parent's channel order, with its luma child's. The chroma child's is the next.
type qcomFamily struct {
	format, layout string
	parent, luma   uint32
}

// Compressed NV12's number changed between versions of the header.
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

// families is empty for other makers' devices, where the same numbers and flags mean other things.
func (c *Context) families() []qcomFamily {
	if !c.Has("cl_qcom_other_image") || !c.Has("cl_qcom_extract_image_plane") {
		return nil
	}
	return qcomFamilies
}

func (c *Context) qcomFamily(parent uint32) (qcomFamily, bool) {
	at := slices.IndexFunc(c.families(), func(f qcomFamily) bool { return f.parent == parent })
	return qcomFamilies[max(at, 0)], at >= 0
}

// plainOrder gives the standard order that a child's is read as.
func (c *Context) plainOrder(order uint32) uint32 {
	for _, family := range c.families() {
		if order-family.luma < 2 {
			return []uint32{OrderR, OrderRG}[order-family.luma]
		}
	}
	return order
}

// QualcommFormat finds a parent's among those that the device lists. The flags that list them changed between
// versions of the header too, so both sets are tried.
func (c *Context) QualcommFormat(format, layout string) (Format, error) {
	if c.families() == nil || layout == Compressed && !c.Has("cl_qcom_compressed_image") {
		return Format{}, errors.New("the device lacks Qualcomm's image extensions")
	}
	for _, flags := range [][2]uint64{{1 << 37, 1 << 38}, {1 << 25, 1 << 27}} {
		if layout == Compressed {
			flags[0] |= flags[1]
		}
		for _, f := range c.ImageFormats(flags[0]) {
			if family, known := c.qcomFamily(f.Order); known && family.format == format && family.layout == layout && !planeTypes[f.Type].Integer {
				return f, nil
			}
		}
	}
	return Format{}, fmt.Errorf("the device lists no %s %s image", layout, format)
}

// hostPointer is cl_mem_dmabuf_host_ptr, and cl_mem_ion_host_ptr.
type hostPointer struct {
	kind, cachePolicy uint32
	fd                int32
	mapping           unsafe.Pointer
}

func (c *Context) hasQcomImport() bool {
	return c.Has("cl_qcom_ext_host_ptr") && (c.Has("cl_qcom_dmabuf_host_ptr") || c.Has("cl_qcom_ion_host_ptr"))
}

// qcomPointer also returns the bytes that are left once the device has had its padding.
func (c *Context) qcomPointer(b DMABuf) (_ unsafe.Pointer, usable int, err error) {
	const ion, dmaBuf, uncached, writeBack, coherent = 0x40A8, 0x411D, 0x40A4, 0x40A5, 0x40A9
	if len(b.Mapping) == 0 {
		return nil, 0, errors.New("Qualcomm's import needs a dma-buf that the host can map") //nolint:staticcheck // a name
	}
	pointer := &hostPointer{ion, uncached, int32(b.FD), unsafe.Pointer(&b.Mapping[0])}
	if c.Has("cl_qcom_dmabuf_host_ptr") {
		pointer.kind = dmaBuf
	}
	if b.Cached {
		pointer.cachePolicy = map[bool]uint32{true: coherent, false: writeBack}[c.Has("cl_qcom_ext_host_ptr_iocoherent")]
	}
	return unsafe.Pointer(pointer), b.Size - value[int](c.api.GetDeviceInfo, c.id, qcomPadding), nil
}

// ImportQualcommImage makes a parent over a dma-buf, which must be laid out as the driver expects. Release frees it.
func (c *Context) ImportQualcommImage(b DMABuf, format, layout string, width, height int) (uintptr, error) {
	parent, err := c.QualcommFormat(format, layout)
	pointer, _, pointerErr := c.qcomPointer(b)
	if err = cmp.Or(err, pointerErr); err != nil {
		return 0, err
	}
	return c.createImage(memReadOnly|memUseHostPtr|memQcomHostPointer, parent, description{width: width, height: height}, pointer)
}

// ImportQualcommPicture is that parent's planes.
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
	picture.made = append([]uintptr{parent}, picture.made...)
	return picture, nil
}

// QualcommPitch is the pitch that the driver takes a linear parent to have.
func (c *Context) QualcommPitch(format Format, width, height int) (pitch int, err error) {
	const rowPitch = 0x1112
	query, err := extension[struct {
		Get func(device uintptr, width, height int, format *Format, name uint32, size int, value, needed *int) status `c:"clGetDeviceImageInfoQCOM"`
	}](c.Device)
	if err == nil {
		err = query.Get(c.id, width, height, &format, rowPitch, int(unsafe.Sizeof(pitch)), &pitch, nil).err("clGetDeviceImageInfoQCOM")
	}
	return pitch, err
}

// hints returns the context properties for those that the device has. Any other would fail the context's creation.
func (d Device) hints(o Options) (properties []uintptr) {
	for _, hint := range []struct {
		extension, level string
		property         uintptr
	}{{"cl_qcom_perf_hint", o.Performance, 0x40C2}, {"cl_qcom_priority_hint", o.Priority, 0x40C9}} {
		if at := slices.Index([]string{"high", "normal", "low"}, hint.level); at >= 0 && d.Has(hint.extension) {
			properties = append(properties, hint.property, hint.property+1+uintptr(at))
		}
	}
	return properties
}
