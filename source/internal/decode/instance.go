package decode

import (
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// instance is an NVDEC decoder. It outlives its stream, so that later streams can reuse it.
type instance struct {
	VideoDecoder
	device      *compute.Device
	cache       *Cache
	kind        cu.VideoKind
	size, limit cu.VideoSize
	// hasFailed is set once a driver call on the instance has failed.
	hasFailed bool
}

func (i *instance) resize(size cu.VideoSize) error {
	if size.Width == i.size.Width && size.Height == i.size.Height {
		return nil
	}
	size.Surfaces = i.limit.Surfaces
	err := i.Reconfigure(size)
	i.size = size
	i.hasFailed = i.hasFailed || err != nil
	return err
}

// retire returns the instance to the cache, or frees it if a driver call has failed.
func (i *instance) retire() {
	if i.hasFailed {
		i.free()
	} else {
		i.cache.put(i)
	}
}

func (i *instance) free() {
	i.Close()
	i.cache.instances.Add(-1)
	i.device.Drop()
}

// requirement is the kind and size of instance that a coded sequence needs.
type requirement struct {
	kind cu.VideoKind
	size cu.VideoSize
}

func (n requirement) isMetBy(idle cacheable) bool {
	i, isInstance := idle.(*instance)
	return isInstance && i.kind == n.kind && i.limit.Holds(n.size)
}
