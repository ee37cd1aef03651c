// Package dmabuf makes frames of Linux dma-bufs, such as V4L2 cameras and video blocks give.
//
// An OpenCL device imports them without a copy by cl_khr_external_memory, cl_arm_import_memory or
// cl_qcom_ext_host_ptr, which also takes ION's. Any other device reads them through the host's mapping.
package dmabuf

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
)

// The DRM format modifiers that can be read. Only Qualcomm's GPUs read the last two.
const (
	Linear             uint64 = share.Linear
	QualcommCompressed uint64 = share.QualcommCompressed
	QualcommTiled      uint64 = share.QualcommTiled
)

// Plane is where one lies. The descriptor stays the caller's, and may be closed once the frame is made.
type Plane struct{ FD, Offset, Pitch int }

// Picture is a producer's. Format, Width, Height and Planes are needed.
type Picture struct {
	Format        interop.Format
	Width, Height int
	// Planes are in the format's order. A tiled or compressed picture needs only the first. Its layout follows from
	// Width and Height, so give those that it was allocated with, and crop the frame.
	Planes   []Plane
	Modifier uint64
	// Cached says that the memory was allocated as cached by the host. Only Qualcomm's driver needs to know.
	Cached bool
	// Fence says when the producer has finished writing. If it is nil, the producer must have: a device does not wait
	// for a dma-buf's implicit fences.
	Fence interop.Fence
	// OnRelease, if not nil, is called once the producer may use the buffer again. It is not if Frame fails.
	OnRelease func()
}

// Importer makes frames for one device. It keeps up to 64 buffers that are not in use imported, so that those of a pool
// are imported once. It is safe for concurrent use.
type Importer struct {
	buffers share.DMABufs
	ladder  share.Ladder
}

// NewImporter returns one, which Close must end.
func NewImporter(device *interop.Device) *Importer {
	i := new(Importer)
	i.buffers.Device = device
	return i
}

// Frame returns a frame whose Stamp, Color, Mosaic, Crop and so on the caller may still set.
//
// The first of each format and size waits for its fence, and is compared with what the host reads. If they differ,
// later frames go through the host.
func (i *Importer) Frame(p Picture) (*interop.Frame, error) {
	layout := planes.Layout(p.Format)
	switch {
	case layout == nil:
		return nil, fmt.Errorf("unknown pixel format %q", p.Format)
	case p.Modifier == Linear && len(p.Planes) != layout.Planes():
		return nil, fmt.Errorf("%s has %d planes, not %d", p.Format, layout.Planes(), len(p.Planes))
	}
	picture := share.DMAPicture{
		Surface: interop.Surface{Format: p.Format, Width: p.Width, Height: p.Height}, Modifier: p.Modifier, Cached: p.Cached, Fence: p.Fence,
	}
	for _, plane := range p.Planes {
		picture.In = append(picture.In, share.Plane(plane))
	}
	frame, err := i.frame(picture)
	if err != nil {
		return nil, err
	}
	return share.Finish(frame, p.OnRelease), nil
}

func (i *Importer) frame(p share.DMAPicture) (*interop.Frame, error) {
	if p.Modifier != Linear {
		frame, err := i.buffers.Opaque(p)
		if err == nil {
			i.ladder.Took("cl_qcom_extract_image_plane")
		}
		return frame, err
	}
	var direct []share.Way
	if !(*compute.Device)(i.buffers.Device).Traits().ReadsHost {
		direct = []share.Way{{Name: i.buffers.ImportName(), Frame: func() (*interop.Frame, error) { return i.buffers.Imported(p) }}}
	}
	return i.ladder.Frame(direct, share.Way{Name: "mmap", Frame: func() (*interop.Frame, error) { return i.buffers.Mapped(p) }})
}

// Route says how the last frame came.
func (i *Importer) Route() interop.ImportRoute {
	route := i.ladder.Route()
	route.ZeroCopy = route.ZeroCopy || (*compute.Device)(i.buffers.Device).Traits().ReadsHost
	return route
}

// Close frees each import once its frames are released. It may be repeated.
func (i *Importer) Close() { i.buffers.Close() }

// SyncFile is the fence of a sync_file descriptor, which must stay open until its frame is released.
type SyncFile int

// Wait implements [interop.Fence]. It gives up after ten seconds, by when the producer has hung.
func (fd SyncFile) Wait() error { return share.Readable(fd).Wait() }
