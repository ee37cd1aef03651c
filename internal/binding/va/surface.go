package va

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// formats gives the FourCC and the VA_RT_FORMAT of each readable pixel format, by its name in package interop.
var formats = map[string]struct {
	fourcc string
	kind   uint32
}{
	"nv12":    {"NV12", 0x1},
	"p010le":  {"P010", 0x100},
	"p012le":  {"P012", 0x1000},
	"p016le":  {"P016", 0x1000},
	"yuyv422": {"YUY2", 0x2},
}

// Check fails unless surfaces of the pixel format can be read.
func Check(format string) error {
	if _, known := formats[format]; !known {
		return fmt.Errorf("a VA surface of %s cannot be read: want nv12, p010le, p012le, p016le or yuyv422", format)
	}
	return nil
}

// These are VAImageFormat, VAImage and VADRMPRIMESurfaceDescriptor.
type (
	imageFormat struct {
		fourcc, byteOrder uint32
		_                 [10]uint32
	}
	image struct {
		id               uint32
		_                imageFormat
		buffer           uint32
		_                [2]uint16
		size, planes     uint32
		pitches, offsets [3]uint32
		_                [7]uint32
	}
	primeDescriptor struct {
		_           [3]uint32
		objectCount uint32
		objects     [4]struct {
			fd       int32
			_        uint32
			modifier uint64
		}
		layerCount uint32
		layers     [4]struct {
			_, planes                 uint32
			objects, offsets, pitches [4]uint32
		}
	}
)

// Plane locates a plane in the bytes of an image, or in the dma-buf that FD refers to.
type Plane struct{ FD, Offset, Pitch int }

// Surface is a VA surface of a display. Width and Height give the part that holds the picture, which may be smaller
// than the allocation.
type Surface struct {
	Display       *Display
	ID            uint32
	Format        string
	Width, Height int
}

// NewSurface creates a surface. [Surface.Destroy] frees it.
func (d *Display) NewSurface(format string, width, height int) (Surface, error) {
	s := Surface{Display: d, Format: format, Width: width, Height: height}
	code := api.CreateSurfaces(d.Handle, formats[format].kind, uint32(width), uint32(height), &s.ID, 1, 0, 0)
	return s, code.err("vaCreateSurfaces")
}

// Destroy frees a surface from NewSurface.
func (s Surface) Destroy() { api.DestroySurfaces(s.Display.Handle, &s.ID, 1) }

// Wait blocks until VA-API has finished writing the surface.
func (s Surface) Wait() error { return api.SyncSurface(s.Display.Handle, s.ID).err("vaSyncSurface") }

// Read waits for the surface, and calls use with a copy of its pixels. The bytes are valid only during the call.
func (s Surface) Read(use func(bytes []byte, planes []Plane)) error {
	if err := s.Wait(); err != nil {
		return err
	}
	return s.withImage(func(i *image, width, height int32) error {
		code := api.GetImage(s.Display.Handle, s.ID, 0, 0, uint32(width), uint32(height), i.id)
		if err := code.err("vaGetImage"); err != nil {
			return err
		}
		return s.mapped(i, use)
	})
}

// Write calls fill with an image's bytes, and then copies the image to the surface.
func (s Surface) Write(fill func(bytes []byte, planes []Plane)) error {
	return s.withImage(func(i *image, width, height int32) error {
		if err := s.mapped(i, fill); err != nil {
			return err
		}
		return api.PutImage(s.Display.Handle, s.ID, i.id, 0, 0, width, height, 0, 0, width, height).err("vaPutImage")
	})
}

// withImage calls use with a temporary VAImage of the surface's format and size.
func (s Surface) withImage(use func(i *image, width, height int32) error) error {
	const lsbFirst = 1
	format := imageFormat{fourcc: binary.LittleEndian.Uint32([]byte(formats[s.Format].fourcc)), byteOrder: lsbFirst}
	i := new(image)
	// Odd sides are not rounded up, since Mesa refuses a rectangle that goes past the surface.
	width, height := int32(s.Width), int32(s.Height)
	if err := api.CreateImage(s.Display.Handle, &format, width, height, i).err("vaCreateImage"); err != nil {
		return err
	}
	defer api.DestroyImage(s.Display.Handle, i.id)
	return use(i, width, height)
}

func (s Surface) mapped(i *image, use func([]byte, []Plane)) error {
	var data unsafe.Pointer
	if err := api.MapBuffer(s.Display.Handle, i.buffer, &data).err("vaMapBuffer"); err != nil {
		return err
	}
	planes := make([]Plane, min(i.planes, 3))
	for p := range planes {
		planes[p] = Plane{Offset: int(i.offsets[p]), Pitch: int(i.pitches[p])}
	}
	use(unsafe.Slice((*byte)(data), i.size), planes)
	return api.UnmapBuffer(s.Display.Handle, i.buffer).err("vaUnmapBuffer")
}

// Export calls use with the surface's dma-bufs, and closes their descriptors afterwards. It does not wait for VA-API to
// finish writing the surface.
func (s Surface) Export(use func(planes []Plane, modifier uint64) error) (err error) {
	const drmPrime2, readSeparateLayers = 0x40000000, 1 | 4
	d := new(primeDescriptor)
	code := api.ExportSurface(s.Display.Handle, s.ID, drmPrime2, readSeparateLayers, d)
	if err := code.err("vaExportSurfaceHandle"); err != nil {
		return err
	}
	var (
		planes   []Plane
		modifier uint64
	)
	for _, object := range d.objects[:min(d.objectCount, 4)] {
		modifier = cmp.Or(modifier, object.modifier)
		defer func() { err = errors.Join(err, unix.Close(int(object.fd))) }()
	}
	for _, layer := range d.layers[:min(d.layerCount, 4)] {
		for p := range min(layer.planes, 4) {
			object := d.objects[layer.objects[p]%4]
			planes = append(planes, Plane{FD: int(object.fd), Offset: int(layer.offsets[p]), Pitch: int(layer.pitches[p])})
		}
	}
	return use(planes, modifier)
}
