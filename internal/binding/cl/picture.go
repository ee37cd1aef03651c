package cl

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// Picture is a video surface as kernels see it, with one image for each plane.
type Picture struct {
	Format        string
	Width, Height int
	Planes        []*compute.Object
	// owned lists the images that Free releases. A parent comes before its children.
	owned   []uintptr
	context *Context
}

// Free releases the images that were created for the picture. It does nothing to a nil picture.
func (p *Picture) Free() {
	if p == nil {
		return
	}
	for _, image := range slices.Backward(p.owned) {
		p.context.Release(image)
	}
	p.owned = nil
}

// addPlane takes ownership of a new image, and makes it the next plane.
func (p *Picture) addPlane(image uintptr) error {
	p.owned = append(p.owned, image)
	plane, err := p.context.WrapImage(image)
	p.Planes = append(p.Planes, plane)
	return err
}

// WrapPicture describes an image that holds all the planes of a surface. Kernels cannot read a planar image directly,
// so a child image is created for each of its planes.
func (c *Context) WrapPicture(parent uintptr) (*Picture, error) {
	format, width, height, err := c.inspect(parent)
	if err != nil {
		return nil, err
	}
	p := &Picture{Width: width, Height: height, context: c}
	addChild := func(order uint32, depth int) error {
		desc := imageDesc{width: width, height: height, depth: depth, parent: parent}
		image, err := c.createImage(memReadOnly, Format{order, format.Type}, desc, nil)
		if err != nil {
			return err
		}
		return p.addPlane(image)
	}
	family, isQualcomm := c.qcomFamily(format.Order)
	switch {
	case format.Order >= OrderYUYV && format.Order < OrderYUYV+4:
		p.Format = PackedFormats[format.Order-OrderYUYV]
		p.Planes = make([]*compute.Object, 1)
		p.Planes[0], err = c.WrapImage(parent)
	case format.Order == OrderIntelNV12:
		// Intel's driver takes the plane's number in image_depth.
		p.Format = "nv12"
		err = errors.Join(addChild(OrderR, 0), addChild(OrderRG, 1))
	case isQualcomm:
		// Qualcomm's driver tells the plane by its channel order, and wants the parent's size for both children.
		p.Format = family.format
		err = errors.Join(addChild(family.luma, 0), addChild(family.chroma(), 0))
	default:
		err = fmt.Errorf("an image of channel order %#x is not a planar or packed YUV one", format.Order)
	}
	if err != nil {
		p.Free()
		return nil, err
	}
	return p, nil
}
