// Package vaapi makes frames of a caller's VA-API surfaces.
//
// Their planes become OpenCL images by cl_intel_va_api_media_sharing. Without that they are exported as linear
// dma-bufs, and failing that copied.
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

// OpenDevice returns the OpenCL device that shares a VADisplay's surfaces. The display must outlive it.
func OpenDevice(display uintptr) (*interop.Device, error) {
	adopted, err := va.Adopt(display)
	if err != nil {
		return nil, err
	}
	devices, problems := cl.Devices()
	at := slices.IndexFunc(devices, func(d cl.Device) bool { return d.Shares(adopted) })
	if at < 0 {
		return nil, errors.Join(errors.New("no OpenCL device shares that display's surfaces: open any, and they are exported or copied"), problems)
	}
	device, err := cl.Open(devices[at], cl.Options{Display: adopted})
	return (*interop.Device)(device), err
}

// Picture is in a VA surface, which VA-API may still be writing.
type Picture struct {
	// Surface is its VASurfaceID.
	Surface uint32
	// Format is NV12, P010, P016 or YUYV. Width and Height may be less than the surface's own.
	Format        interop.Format
	Width, Height int
	// OnRelease, if not nil, is called once VA-API may use the surface again. It is not if Frame fails.
	OnRelease func()
}

// Importer makes frames of one pool's surfaces, for one device. It keeps what it makes for each, so the surfaces must
// exist until it is closed and its frames are released. It is safe for concurrent use.
type Importer struct {
	display *va.Display
	images  share.Cache[uint32, *cl.Picture]
	buffers share.DMABufs
	ladder  share.Ladder
}

// NewImporter returns one for a VADisplay, which Close must end.
func NewImporter(device *interop.Device, display uintptr) (i *Importer, err error) {
	i = new(Importer)
	i.images.Device, i.buffers.Device = device, device
	if i.display, err = va.Adopt(display); err != nil {
		return nil, err
	}
	return i, nil
}

// Frame returns a frame whose Stamp, Color, Crop and so on the caller may still set.
//
// The first of each format and size is compared with a copy. If they differ, later frames take the next way.
func (i *Importer) Frame(p Picture) (*interop.Frame, error) {
	if err := va.Check(string(p.Format)); err != nil {
		return nil, err
	}
	if min(p.Width, p.Height) < 1 || max(p.Width, p.Height) > interop.MaxSide {
		return nil, fmt.Errorf("a surface of %dx%d: sides must be from 1 to %d", p.Width, p.Height, interop.MaxSide)
	}
	s := surface{
		va.Surface{Display: i.display, ID: p.Surface, Format: string(p.Format), Width: p.Width, Height: p.Height},
		interop.Surface{Format: p.Format, Width: p.Width, Height: p.Height},
		i,
	}
	var direct []share.Way
	if share.OpenCL(i.images.Device) != nil {
		direct = []share.Way{{Name: "cl_intel_va_api_media_sharing", Frame: s.shared}, {Name: i.buffers.ImportName(), Frame: s.exported}}
	}
	frame, err := i.ladder.Frame(direct, share.Way{Name: "vaGetImage", Frame: s.copied})
	if err != nil {
		return nil, fmt.Errorf("VA surface %d: %w", p.Surface, err)
	}
	return share.Finish(frame, p.OnRelease), nil
}

// Route says how the last frame came.
func (i *Importer) Route() interop.ImportRoute { return i.ladder.Route() }

// Close frees what was made for each surface, once its frames are released. It may be repeated.
func (i *Importer) Close() {
	i.images.Close()
	i.buffers.Close()
}

type surface struct {
	theirs   va.Surface
	ours     interop.Surface
	importer *Importer
}

// shared has a fence too, since in an adopted context it may be the user who has to wait for the decoder.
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
