// Package vaapi makes frames of a caller's VA-API surfaces.
//
// The planes of a surface become OpenCL images through cl_intel_va_api_media_sharing. Without that extension, the
// surface is exported as linear dma-bufs. If that fails too, the surface is copied to host memory.
package vaapi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
)

// OpenDevice returns the OpenCL device that shares a VADisplay's surfaces. The display must outlive the device.
func OpenDevice(display uintptr) (*interop.Device, error) {
	adopted, err := va.Adopt(display)
	if err != nil {
		return nil, err
	}
	devices, problems := cl.Devices()
	at := slices.IndexFunc(devices, func(d cl.Device) bool { return d.Shares(adopted) })
	if at < 0 {
		err := errors.New("no OpenCL device shares that display's surfaces: open any, and they are exported or copied")
		return nil, errors.Join(err, problems)
	}
	device, err := cl.Open(devices[at], cl.Options{Display: adopted})
	return (*interop.Device)(device), err
}

// Picture describes a picture in a VA surface. VA-API may still be writing the surface.
type Picture struct {
	// Surface is the VASurfaceID.
	Surface uint32
	// Format is NV12, P010, P016 or YUYV. Width and Height may be less than the surface's own.
	Format        interop.Format
	Width, Height int
	// OnRelease, if not nil, is called once VA-API may use the surface again. It is not called if
	// [Importer.Frame] fails.
	OnRelease func()
}

// Importer makes frames of one pool's surfaces, for one device. It keeps the import of each surface, so the surfaces
// must exist until the importer is closed and its frames are released. It is safe for concurrent use.
type Importer struct {
	display *va.Display
	images  share.Cache[uint32, *cl.Picture]
	buffers share.DMABufs
	chain   share.FallbackChain
}

// NewImporter returns an importer for a device and a VADisplay. The caller must Close it.
func NewImporter(device *interop.Device, display uintptr) (*Importer, error) {
	adopted, err := va.Adopt(display)
	if err != nil {
		return nil, err
	}
	i := &Importer{display: adopted}
	i.images.Device = device
	i.buffers.Device = device
	return i, nil
}

// Frame makes a frame of a picture. The caller may then set the frame's Stamp, Color, Crop and so on.
//
// The first picture of each format and size is compared with a copy of it. If they differ, later frames fall back to
// the next way of importing.
func (i *Importer) Frame(p Picture) (*interop.Frame, error) {
	if err := va.Check(string(p.Format)); err != nil {
		return nil, err
	}
	if min(p.Width, p.Height) < 1 || max(p.Width, p.Height) > interop.MaxSide {
		return nil, fmt.Errorf("a surface of %dx%d: sides must be from 1 to %d", p.Width, p.Height, interop.MaxSide)
	}
	s := surface{
		theirs:   va.Surface{Display: i.display, ID: p.Surface, Format: string(p.Format), Width: p.Width, Height: p.Height},
		ours:     interop.Surface{Format: p.Format, Width: p.Width, Height: p.Height},
		importer: i,
	}
	var zeroCopy []share.Way
	if share.OpenCL(i.images.Device) != nil {
		zeroCopy = []share.Way{
			{Name: "cl_intel_va_api_media_sharing", Frame: s.shared},
			{Name: i.buffers.ImportName(), Frame: s.exported},
		}
	}
	frame, err := i.chain.Frame(zeroCopy, share.Way{Name: "vaGetImage", Frame: s.copied})
	if err != nil {
		return nil, fmt.Errorf("VA surface %d: %w", p.Surface, err)
	}
	return share.AddOnRelease(frame, p.OnRelease), nil
}

// Route says how the last frame reached the device.
func (i *Importer) Route() interop.ImportRoute { return i.chain.Route() }

// Close frees the import of each surface once the surface's frames are released. It may be repeated.
func (i *Importer) Close() {
	i.images.Close()
	i.buffers.Close()
}

// surface is one picture, as VA-API and as interop describe it. Its methods are the ways of importing it.
type surface struct {
	theirs   va.Surface
	ours     interop.Surface
	importer *Importer
}

// shared makes a frame of OpenCL images. Acquiring them usually waits for the decoder, but a context that was adopted
// may leave that wait to the application. The frame therefore has a fence too.
func (s surface) shared() (*interop.Frame, error) {
	device := s.importer.images.Device
	picture, done, err := s.importer.images.Get(s.theirs.ID, func() (*cl.Picture, error) {
		return share.OpenCL(device).ShareSurface(s.theirs, planes.Layout(s.ours.Format).Planes())
	})
	if err != nil {
		return nil, err
	}
	frame := &interop.Frame{Surface: s.ours, Fence: s.theirs, OnRelease: done}
	for p, plane := range picture.Planes {
		frame.Planes[p].Memory = interop.Memory(compute.ObjectMemory((*compute.Device)(device), plane))
	}
	return frame, nil
}

// exported makes a frame of the surface's dma-bufs.
func (s surface) exported() (frame *interop.Frame, err error) {
	if _, err := share.OpenCL(s.importer.buffers.Device).DMABufImport(); err != nil {
		return nil, err
	}
	err = s.theirs.Export(func(in []va.Plane, modifier uint64) (err error) {
		picture := share.DMAPicture{Surface: s.ours, Modifier: modifier, Fence: s.theirs}
		for _, plane := range in {
			picture.In = append(picture.In, share.Plane(plane))
		}
		frame, err = s.importer.buffers.Imported(picture)
		return err
	})
	if err != nil && frame != nil {
		frame.Release()
	}
	return frame, err
}

// copied makes a frame in host memory.
func (s surface) copied() (*interop.Frame, error) {
	frame := &interop.Frame{Surface: s.ours}
	err := s.theirs.Read(func(bytes []byte, in []va.Plane) {
		memory := interop.HostMemory(slices.Clone(bytes))
		for p, plane := range in {
			frame.Planes[p] = interop.Plane{Memory: memory, Offset: plane.Offset, Pitch: plane.Pitch}
		}
		(*compute.Device)(s.importer.images.Device).CountDownload(len(bytes))
	})
	if err != nil {
		return nil, err
	}
	return frame, frame.Validate()
}
