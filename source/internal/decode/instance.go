package decode

import (
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// instance is a hardware decoder, which outlasts its streams.
type instance struct {
	VideoDecoder
	device      *compute.Device
	cache       *Cache
	kind        cu.VideoKind
	size, limit cu.VideoSize
	// isSpoiled is set once a call of the driver's has failed.
	isSpoiled bool
}

func (i *instance) resize(size cu.VideoSize) error {
	if size.Width == i.size.Width && size.Height == i.size.Height {
		return nil
	}
	size.Surfaces = i.limit.Surfaces
	err := i.Reconfigure(size)
	i.size, i.isSpoiled = size, i.isSpoiled || err != nil
	return err
}

// retire gives the instance to the cache, if it is sound.
func (i *instance) retire() {
	if i.isSpoiled {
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

// need is what a sequence asks of an instance.
type need struct {
	kind cu.VideoKind
	size cu.VideoSize
}

func (n need) isMetBy(idle idler) bool {
	i, isInstance := idle.(*instance)
	return isInstance && i.kind == n.kind && i.limit.Holds(n.size)
}
