// Package dmabuf makes frames of Linux dma-bufs, such as those from V4L2 cameras and hardware video decoders.
//
// An OpenCL device imports them without a copy through cl_khr_external_memory, cl_arm_import_memory or
// cl_qcom_ext_host_ptr. The last of these also takes ION buffers. Any other device reads the host's mapping of them.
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

// Plane says where a plane lies in a dma-buf. The caller keeps the descriptor, and may close it once the frame is made.
type Plane struct{ FD, Offset, Pitch int }

// Picture describes a producer's picture. Format, Width, Height and Planes are required.
type Picture struct {
	Format        interop.Format
	Width, Height int
	// Planes are in the format's order. A tiled or compressed picture needs only the first plane. Its layout
	// follows from Width and Height, so give the size that it was allocated with, and then crop the frame.
	Planes []Plane
	// Modifier is the DRM format modifier. The default is Linear.
	Modifier uint64
	// Cached says that the memory was allocated as cached by the host. Only Qualcomm's driver needs to know.
	Cached bool
	// Fence says when the producer has finished writing. If Fence is nil, the producer must have finished already,
	// because a device does not wait for a dma-buf's implicit fences.
	Fence interop.Fence
	// OnRelease, if not nil, is called once the producer may use the buffer again. It is not called if
	// [Importer.Frame] fails.
	OnRelease func()
}

// Importer makes frames for one device. It keeps the imports of up to 64 buffers after their frames are released, so
// that each buffer of a producer's pool is imported only once. It is safe for concurrent use.
type Importer struct {
	buffers share.DMABufs
	chain   share.FallbackChain
}

// NewImporter returns an importer for a device. The caller must Close it.
func NewImporter(device *interop.Device) *Importer {
	i := new(Importer)
	i.buffers.Device = device
	return i
}

// Frame makes a frame of a picture. The caller may then set the frame's Stamp, Color, Mosaic, Crop and so on.
//
// For the first picture of each format and size, Frame waits for the fence, and compares what the device reads with
// what the host reads. If they differ, later frames go through host memory.
func (i *Importer) Frame(p Picture) (*interop.Frame, error) {
	layout := planes.Layout(p.Format)
	switch {
	case layout == nil:
		return nil, fmt.Errorf("unknown pixel format %q", p.Format)
	case p.Modifier == Linear && len(p.Planes) != layout.Planes():
		return nil, fmt.Errorf("%s has %d planes, not %d", p.Format, layout.Planes(), len(p.Planes))
	}
	picture := share.DMAPicture{
		Surface:  interop.Surface{Format: p.Format, Width: p.Width, Height: p.Height},
		Modifier: p.Modifier, Cached: p.Cached, Fence: p.Fence,
	}
	for _, plane := range p.Planes {
		picture.In = append(picture.In, share.Plane(plane))
	}
	frame, err := i.frame(picture)
	if err != nil {
		return nil, err
	}
	return share.AddOnRelease(frame, p.OnRelease), nil
}

func (i *Importer) frame(p share.DMAPicture) (*interop.Frame, error) {
	if p.Modifier != Linear {
		frame, err := i.buffers.Opaque(p)
		if err != nil {
			return nil, err
		}
		i.chain.RecordUnchecked("cl_qcom_extract_image_plane")
		return frame, nil
	}
	var zeroCopy []share.Way
	if !i.deviceReadsHost() {
		imported := func() (*interop.Frame, error) { return i.buffers.Imported(p) }
		zeroCopy = []share.Way{{Name: i.buffers.ImportName(), Frame: imported}}
	}
	mapped := func() (*interop.Frame, error) { return i.buffers.Mapped(p) }
	return i.chain.Frame(zeroCopy, share.Way{Name: "mmap", Frame: mapped})
}

// deviceReadsHost reports whether kernels read the host's mapping where it lies, which makes an import needless.
func (i *Importer) deviceReadsHost() bool {
	return (*compute.Device)(i.buffers.Device).Traits().ReadsHost
}

// Route says how the last frame reached the device.
func (i *Importer) Route() interop.ImportRoute {
	route := i.chain.Route()
	route.ZeroCopy = route.ZeroCopy || i.deviceReadsHost()
	return route
}

// Close frees each import once its frames are released. It may be repeated.
func (i *Importer) Close() { i.buffers.Close() }

// SyncFile is the fence of a sync_file descriptor, which must stay open until its frame is released.
type SyncFile int

// Wait implements [interop.Fence]. It gives up after ten seconds, when the producer is taken to have hung.
func (fd SyncFile) Wait() error { return share.Readable(fd).Wait() }
