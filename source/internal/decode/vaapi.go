package decode

import (
	"errors"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/vaapi"
)

// Display is a reference-counted VA display. It stays open until its opener, decoders and frames have all released it.
type Display struct {
	handle uintptr
	owners refcount.Count
	close  func()
}

// Release drops a reference to the display.
func (d *Display) Release() {
	if d.owners.Release() {
		d.close()
	}
}

// FindDisplay returns the VA display to decode on. It prefers the display that the target's OpenCL context shares.
// path, if not empty, names a render node. Unless isNamed says that VA-API was asked for by name, only the target's own
// GPU is used.
func FindDisplay(target *compute.Device, path string, isNamed bool) (*Display, error) {
	var vendor uint32
	context := share.OpenCL((*interop.Device)(target))
	if context != nil && context.Display() != nil && (path == "" || context.Display().IsAt(path)) {
		return &Display{handle: context.Display().Handle, close: target.Drop}, target.Hold()
	}
	if context != nil {
		vendor = context.Vendor
	} else if !isNamed {
		return nil, errors.New("only OpenCL reads its surfaces")
	}
	nodes := va.Nodes(vendor)
	if path != "" {
		nodes = []string{path}
	} else if isNamed && len(nodes) == 0 {
		nodes = va.Nodes(0)
	}
	display, err := va.OpenFirst(nodes)
	if err != nil {
		return nil, err
	}
	return &Display{handle: display.Handle, close: display.Close}, nil
}

// vaDecoder decodes through VA-API.
type vaDecoder struct {
	display *Display
	target  *interop.Device
	// pool is the surface pool of the latest frame.
	pool *surfacePool
}

// surfacePool is one of FFmpeg's surface pools, with the importer for its surfaces. Each pool needs its own importer,
// because a surface ID is valid only within its pool.
type surfacePool struct {
	identity uintptr
	importer *vaapi.Importer
	owners   refcount.Count
	free     func()
}

func (p *surfacePool) release() {
	if p != nil && p.owners.Release() {
		p.importer.Close()
		p.free()
	}
}

// NewVAAPI returns a backend that decodes on a display, for kernels that run on target.
func NewVAAPI(display *Display, target *compute.Device) (Backend, error) {
	if !display.owners.Retain() {
		return nil, errors.New("the opener is closed")
	}
	return &vaDecoder{display: display, target: (*interop.Device)(target)}, nil
}

func (v *vaDecoder) Attach(codec *astiav.CodecContext) error {
	return ffmpeg.UseVAAPI(codec, v.display.handle)
}

func (v *vaDecoder) Check(frame *astiav.Frame, _ *astiav.CodecContext) string {
	if err := va.Check(ffmpeg.Facts(frame).Format.Name()); err != nil {
		return err.Error()
	}
	return ""
}

func (v *vaDecoder) usePool(decoded *astiav.Frame, identity uintptr) error {
	if v.pool != nil && v.pool.identity == identity {
		return nil
	}
	importer, err := vaapi.NewImporter(v.target, v.display.handle)
	if err != nil {
		return err
	}
	v.pool.release()
	v.display.owners.Retain()
	releasePool := ffmpeg.HoldPool(decoded)
	v.pool = &surfacePool{identity: identity, importer: importer, free: func() {
		releasePool()
		v.display.Release()
	}}
	return nil
}

func (v *vaDecoder) AttachPlanes(frame *interop.Frame, decoded *astiav.Frame) (Import, error) {
	surface, identity := ffmpeg.VASurface(decoded)
	if err := v.usePool(decoded, identity); err != nil {
		return Import{}, err
	}
	pool := v.pool
	imported, err := pool.importer.Frame(vaapi.Picture{
		Surface: surface, Format: frame.Format, Width: frame.Width, Height: frame.Height,
	})
	if err != nil {
		return Import{}, err
	}
	pool.owners.Retain()
	frame.Planes, frame.Fence = imported.Planes, imported.Fence
	frame.OnRelease = func() {
		imported.Release()
		decoded.Free()
		pool.release()
	}

	taken := pool.importer.Route()
	how := Import{Transfer: compute.Download, Way: taken.Way, Reasons: taken.Reasons}
	if taken.ZeroCopy {
		how.Transfer = compute.ZeroCopy
	}
	return how, nil
}

func (v *vaDecoder) Close() {
	v.pool.release()
	v.display.Release()
}
