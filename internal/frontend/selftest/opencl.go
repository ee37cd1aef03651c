package selftest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/opencl"
	"github.com/vidinfer/vidinfer/pipeline"
)

func openclRoutes() []route {
	routes := handleRoutes("cl_mem", func(device *interop.Device, handle uintptr, _ int) (interop.Memory, error) {
		return opencl.Buffer(device, handle)
	}, opencl.Fence)
	for _, kind := range []string{cl.USMHost, cl.USMDevice, cl.USMShared} {
		routes = append(routes, route{"USM " + kind, interop.NV12, inUSM(kind)})
	}
	routes = append(routes,
		route{"images nv12", interop.NV12, each(inImages(cl.TypeUNorm8, cl.OrderR, cl.OrderRG))},
		route{"images p010le", interop.P010, each(inImages(cl.TypeUNorm16, cl.OrderR, cl.OrderRG))},
		route{"images yuv420p, integer", interop.YUV420P, each(inImages(cl.TypeUint8, cl.OrderR, cl.OrderR, cl.OrderR))},
		route{"images yuyv422 as RGBA", interop.YUYV, each(inImages(cl.TypeUNorm8, cl.OrderRGBA))},
		route{"Intel planar nv12", interop.NV12, each(inIntelImage("cl_intel_planar_yuv", cl.OrderIntelNV12))},
	)
	for i, format := range cl.PackedFormats {
		load := each(inIntelImage("cl_intel_packed_yuv", cl.OrderYUYV+uint32(i)))
		routes = append(routes, route{"Intel packed " + format, interop.Format(format), load})
	}
	for _, format := range []interop.Format{interop.NV12, interop.P010, interop.TP10} {
		routes = append(routes, route{"Qualcomm planar " + string(format), format, each(inQualcommImage)})
	}
	return routes
}

// inUSM puts both the frames and the tensors in one kind of unified shared memory.
func inUSM(kind string) framesImporter {
	return func(t *routeTest, frames []*interop.Frame) (pipeline.Items[*interop.Frame], error) {
		context := share.OpenCL(t.device)
		if err := context.CheckUSM(kind); err != nil {
			return nil, unavailable{err}
		}
		device, err := cl.Open(context.Device, cl.Options{Tensors: kind})
		if err != nil {
			return nil, err
		}
		t.device = (*interop.Device)(device)
		t.onCleanup(device.Close)
		return each(inTensor(0, func(device *interop.Device, address uintptr, _ int) (interop.Memory, error) {
			return opencl.Pointer(device, address)
		}))(t, frames)
	}
}

var channelsOfOrder = map[uint32]int{cl.OrderR: 1, cl.OrderRG: 2, cl.OrderRGBA: 4}

// inImages copies each plane into an OpenCL image. It takes a channel order for each plane.
func inImages(channelType uint32, orders ...uint32) frameImporter {
	return func(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
		context := share.OpenCL(t.device)
		imported := &interop.Frame{Surface: frame.Surface}
		for i, order := range orders {
			region := planes.Region(&frame.Surface, i)
			format := cl.Format{Order: order, Type: channelType}
			if !slices.Contains(context.ImageFormats(0), format) {
				err := fmt.Errorf("the device has no image of channel order %#x and type %#x", order, channelType)
				return nil, unavailable{err}
			}
			texels := region.Samples / channelsOfOrder[order]
			image, err := context.NewImage(format, texels, region.Rows, region.Pitch, region.Memory.Host())
			if err != nil {
				return nil, err
			}
			t.onCleanup(func() { context.Release(image) })
			if imported.Planes[i].Memory, err = opencl.Image(t.device, image); err != nil {
				return nil, err
			}
		}
		return imported, nil
	}
}

func inIntelImage(extension string, order uint32) frameImporter {
	return func(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
		context := share.OpenCL(t.device)
		if !context.Has(extension) {
			return nil, unavailable{errors.New("the device lacks " + extension)}
		}
		bytes, _ := pack(frame, 0, rowBytes(frame), height)
		image, err := context.NewImage(cl.Format{Order: order, Type: cl.TypeUNorm8}, width, height, rowBytes(frame), bytes)
		if err != nil {
			return nil, err
		}
		t.onCleanup(func() { context.Release(image) })
		return opencl.Frame(t.device, image, nil)
	}
}

func inQualcommImage(t *routeTest, frame *interop.Frame) (*interop.Frame, error) {
	const planeRows = 32
	context := share.OpenCL(t.device)
	format, err := context.QualcommFormat(string(frame.Format), cl.Linear)
	if err != nil {
		return nil, unavailable{err}
	}
	pitch, err := context.QualcommPitch(format, width, height)
	if err != nil || pitch < rowBytes(frame) {
		return nil, errors.Join(err, fmt.Errorf("the driver's pitch is %d", pitch))
	}
	bytes, _ := pack(frame, 0, pitch, compute.RoundUp(height, planeRows))
	buffer, err := t.newDMABuf(bytes)
	if err != nil {
		return nil, err
	}
	image, err := context.ImportQualcommImage(buffer.DMABuf, string(frame.Format), cl.Linear, width, height)
	if err != nil {
		return nil, buffer.importError(err)
	}
	t.onCleanup(func() { context.Release(image) })
	return opencl.Frame(t.device, image, nil)
}
