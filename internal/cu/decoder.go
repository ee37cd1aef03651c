package cu

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/vidinfer/vidinfer/internal/dynlib"
)

// decoderCaps is CUVIDDECODECAPS.
type decoderCaps struct {
	codec, chroma uint32
	_             [4]uint32 // the bit depth past 8, and reserved ones
	_, engines    uint8
	_             [62]byte
}

var video struct {
	DecoderCaps func(caps *decoderCaps) result `c:"cuvidGetDecoderCaps"`
}

// CheckDecoder says why NVDEC cannot be used, if it cannot.
var CheckDecoder = sync.OnceValue(func() error {
	if err := load(); err != nil {
		return err
	}
	library, err := dynlib.Open("libnvcuvid.so.1")
	if err != nil {
		return fmt.Errorf("install libnvcuvid1 or libnvidia-decode (in a container, add video to NVIDIA_DRIVER_CAPABILITIES): %w", err)
	}
	return dynlib.Bind(library, &video)
})

// DecoderRoom gives the GPU's engines for H.264, and its free memory. CheckDecoder must have passed.
func (c *Context) DecoderRoom() (engines, freeBytes int, err error) {
	const h264, chroma420 = 4, 1
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engines == 0 { // asking takes 10 ms, and every job asks
		caps := decoderCaps{codec: h264, chroma: chroma420}
		err = c.call("cuvidGetDecoderCaps", func() result { return video.DecoderCaps(&caps) })
		c.engines = int(caps.engines)
	}
	err = cmp.Or(err, c.call("cuMemGetInfo", func() result { return api.MemInfo(&freeBytes, new(int)) }))
	return c.engines, freeBytes, err
}
