package source

import (
	"errors"
	"slices"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/refcount"
	"github.com/vidinfer/vidinfer/internal/share"
	"github.com/vidinfer/vidinfer/internal/va"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/vaapi"
)

// sharedDisplay lasts until its opener, readers and frames have all let go.
type sharedDisplay struct {
	handle uintptr
	owners refcount.Count
	close  func()
}

func (d *sharedDisplay) release() {
	if d.owners.Release() {
		d.close()
	}
}

// findVAAPI prefers the display that the target's context shares. Unless it is asked for, it uses only that GPU's.
func (o *Opener) findVAAPI() error {
	var vendor uint32
	path, context := strings.TrimPrefix(string(o.config.Decoder), string(VAAPI)+":"), share.OpenCL((*interop.Device)(o.target))
	hasPath := path != string(o.config.Decoder)
	if context != nil && context.Display() != nil && (!hasPath || context.Display().IsAt(path)) {
		o.display = &sharedDisplay{handle: context.Display().Handle, close: o.target.Drop}
		return o.target.Hold()
	}
	if context != nil {
		vendor = context.Vendor
	} else if o.config.Decoder.kind() == Auto {
		return errors.New("only OpenCL reads its surfaces")
	}
	nodes := va.Nodes(vendor)
	if hasPath {
		nodes = []string{path}
	} else if o.config.Decoder.kind() != Auto && len(nodes) == 0 {
		nodes = va.Nodes(0)
	}
	display, err := va.OpenFirst(nodes)
	if err == nil {
		o.display = &sharedDisplay{handle: display.Handle, close: display.Close}
	}
	return err
}

// vaDecoder decodes through VA-API.
type vaDecoder struct {
	display *sharedDisplay
	target  *interop.Device
	// pool is that of the last frame.
	pool *surfacePool
}

// surfacePool is FFmpeg's, with what was made for its surfaces. A surface's number means nothing in another pool.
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

func newVAAPI(display *sharedDisplay, target *compute.Device) (backend, error) {
	if !display.owners.Retain() {
		return nil, errors.New("the opener is closed")
	}
	return &vaDecoder{display: display, target: (*interop.Device)(target)}, nil
}

func (v *vaDecoder) attach(codec *astiav.CodecContext) error {
	return ffmpeg.UseVAAPI(codec, v.display.handle)
}

func (v *vaDecoder) check(frame *astiav.Frame, _ *astiav.CodecContext) string {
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
		v.display.release()
	}}
	return nil
}

func (v *vaDecoder) attachPlanes(frame *interop.Frame, decoded *astiav.Frame, route *Route) error {
	surface, identity := ffmpeg.VASurface(decoded)
	if err := v.usePool(decoded, identity); err != nil {
		return err
	}
	pool := v.pool
	imported, err := pool.importer.Frame(vaapi.Picture{Surface: surface, Format: frame.Format, Width: frame.Width, Height: frame.Height})
	if err != nil {
		return err
	}
	pool.owners.Retain()
	frame.Planes, frame.Fence, frame.OnRelease = imported.Planes, imported.Fence, func() {
		imported.Release()
		decoded.Free()
		pool.release()
	}

	taken := pool.importer.Route()
	route.Way, route.Transfer = taken.Way, map[bool]string{true: compute.ZeroCopy, false: compute.Download}[taken.ZeroCopy]
	for _, reason := range taken.Reasons {
		if !slices.Contains(route.Reasons, reason) {
			route.Reasons = append(route.Reasons, reason)
		}
	}
	return nil
}

func (v *vaDecoder) close() {
	v.pool.release()
	v.display.release()
}
