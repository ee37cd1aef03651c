package decode

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// cuvidCodecs lists the codecs for which NVDEC is driven directly. Its other codecs go through FFmpeg's hwaccel.
var cuvidCodecs = map[string]cu.VideoCodec{"h264": cu.H264, "hevc": cu.HEVC, "vp9": cu.VP9}

var (
	errUnsupported = errors.New("the GPU does not take this kind of stream")
	errNoUnits     = errors.New("the packet holds no NAL unit")
)

// VideoDriver is libnvcuvid, as [cu] binds it.
type VideoDriver interface {
	VideoCaps(cu.VideoKind) (cu.VideoCaps, error)
	NewParser(codec cu.VideoCodec, displayDelay int, listener cu.VideoListener) (VideoParser, error)
	NewDecoder(kind cu.VideoKind, size, limit cu.VideoSize) (VideoDecoder, error)
	Read(to []byte, from uintptr) error
}

// VideoParser is a [cu.VideoParser].
type VideoParser interface {
	Parse([]byte) error
	End() error
	Close()
}

// VideoDecoder is a [cu.VideoDecoder].
type VideoDecoder interface {
	Reconfigure(cu.VideoSize) error
	Decode(*cu.PictureParams) error
	CopyOut(slot int, to uintptr, pitch, rowBytes, rows int) (isDamaged bool, err error)
	Close()
}

// CUDADriver is the real [VideoDriver].
type CUDADriver struct{ *cu.Context }

// NewParser implements [VideoDriver].
func (c CUDADriver) NewParser(codec cu.VideoCodec, displayDelay int, listener cu.VideoListener) (VideoParser, error) {
	parser, err := c.NewVideoParser(codec, displayDelay, listener)
	if err != nil {
		return nil, err
	}
	return parser, nil
}

// NewDecoder implements [VideoDriver].
func (c CUDADriver) NewDecoder(kind cu.VideoKind, size, limit cu.VideoSize) (VideoDecoder, error) {
	decoder, err := c.NewVideoDecoder(kind, size, limit)
	if err != nil {
		return nil, err
	}
	return decoder, nil
}

// CUVID is one GPU's NVDEC, driven directly.
type CUVID struct {
	driver VideoDriver
	// Pictures are decoded on device, for kernels that run on target.
	device, target *compute.Device
	cache          *Cache
	// hasAmpleMemory is set if the GPU has enough memory for all of a job's decoders to have commonSize.
	hasAmpleMemory bool
}

// commonSize fits any stream up to 1080p, in landscape or portrait, so that one decoder can serve a whole dataset. A
// decoder of this size takes about 130 MB.
var commonSize = cu.VideoSize{Width: 1920, Height: 1920, Surfaces: 22}

// NewCUVID returns the NVDEC of a device. freeBytes is the device's free memory.
func NewCUVID(driver VideoDriver, device, target *compute.Device, cache *Cache, freeBytes int) *CUVID {
	const ampleBytes = 10 << 30
	return &CUVID{driver: driver, device: device, target: target, cache: cache, hasAmpleMemory: freeBytes >= ampleBytes}
}

// takes reports whether a stream's codec is driven directly. It is false for a nil CUVID.
func (c *CUVID) takes(stream *demux.Stream) bool { return c != nil && cuvidCodecs[stream.Codec] != 0 }

// open returns a decoder for a stream. It takes an idle instance at once, if the cache has an instance that is likely
// to fit.
func (c *CUVID) open(stream *demux.Stream, options Options) (d *cuvidDecoder, isWarm bool, _ error) {
	if err := c.device.Hold(); err != nil {
		return nil, false, err
	}
	d = &cuvidDecoder{
		gpu: c, stream: stream, options: options, tagger: tagger{stream: stream},
		slots: map[int32]accessUnit{}, opened: func() {},
		syntax: bitstream.NewParser(stream.Codec, false, stream.Parameters.ExtraData()),
	}
	if !options.IsLive && !options.needsNewDecoder {
		d.instance, d.isReused = c.cache.take(likelyFit(stream)).(*instance)
	}
	if !d.isReused {
		d.opened = c.cache.expectOpening()
	}
	return d, d.isReused, nil
}

// likelyFit returns a test of whether an idle instance fits a stream, going by the container's headers. The stream's
// first sequence header may still need a different instance.
func likelyFit(stream *demux.Stream) func(cacheable) bool {
	p := stream.Parameters
	kind := cu.VideoKind{Codec: cuvidCodecs[stream.Codec], Chroma: cu.Chroma420, Depth: 8}
	if format := ffmpeg.DescribeFormat(p.PixelFormat()); len(format.Components) >= 3 {
		kind.Chroma = cu.Chroma444 - cu.Chroma(format.ShiftX+format.ShiftY)
		kind.Depth = format.Components[0][4]
	}
	return requirement{kind, cu.VideoSize{Width: p.Width(), Height: p.Height()}}.isMetBy
}

func (c *CUVID) check(kind cu.VideoKind, size cu.VideoSize) error {
	caps, err := c.driver.VideoCaps(kind)
	switch {
	case err != nil:
		return err
	case !caps.IsSupported || kind.Chroma == cu.Monochrome || surfaceFormatOf(kind) == "":
		return errUnsupported
	case size.Width < caps.MinWidth || size.Height < caps.MinHeight || !holds(caps, size):
		return fmt.Errorf("it takes pictures from %dx%d to %dx%d, and these are %dx%d",
			caps.MinWidth, caps.MinHeight, caps.MaxWidth, caps.MaxHeight, size.Width, size.Height)
	}
	return nil
}

func holds(caps cu.VideoCaps, size cu.VideoSize) bool {
	const macroblockPixels = 16 * 16
	macroblocks := size.Width * size.Height / macroblockPixels
	return size.Width <= caps.MaxWidth && size.Height <= caps.MaxHeight && macroblocks <= caps.MaxMacroblocks
}

// limitFor returns the largest size that a new instance should support. The size is rounded up, so that later streams
// can reuse the instance. A live input keeps its instance, and so gets only the size that it needs.
func (c *CUVID) limitFor(n requirement, options Options) cu.VideoSize {
	// usualSurfaces suits all but the slowest presets of x264 and x265.
	const step, usualSurfaces = 256, 12
	size := n.size
	limit := cu.VideoSize{
		Width: compute.RoundUp(size.Width, step), Height: compute.RoundUp(size.Height, step), Surfaces: size.Surfaces + 2,
	}
	// An idle instance that is too small shows that the files differ. Instances of each size would then take more memory
	// than shared instances do.
	filesDiffer := c.cache.count(requirement{kind: n.kind}.isMetBy) > 0
	switch {
	case options.SavesMemory && !filesDiffer:
		limit = cu.VideoSize{Width: size.Width, Height: size.Height, Surfaces: max(size.Surfaces, usualSurfaces)}
	case c.hasAmpleMemory && commonSize.Holds(size):
		limit = commonSize
	}
	if caps, _ := c.driver.VideoCaps(n.kind); options.IsLive || !holds(caps, limit) {
		return size
	}
	return limit
}

// acquire takes an instance that is idle or soon becomes idle. Otherwise it creates an instance, once no other is
// opening.
func (c *CUVID) acquire(n requirement, options Options) (_ *instance, isReused bool, _ error) {
	// More than two instances for each engine add no speed. Another is created only if none becomes idle within maxWait,
	// as happens when long files hold them.
	const maxWait, recheck = 200 * time.Millisecond, 2 * time.Millisecond
	caps, _ := c.driver.VideoCaps(n.kind)
	mayReuse := !options.needsNewDecoder
	for start := time.Now(); mayReuse; {
		if idle, found := c.cache.take(n.isMetBy).(*instance); found {
			return idle, true, nil
		}
		areEnough := !options.IsLive && c.cache.inUse() >= 2*caps.Engines && time.Since(start) < maxWait
		if !areEnough {
			if c.cache.opening.TryLock() {
				break // with the lock held
			}
		}
		select {
		case <-c.cache.returned:
		case <-time.After(recheck):
		}
	}
	if !mayReuse {
		c.cache.opening.Lock()
	}
	defer c.cache.opening.Unlock()
	i, err := c.create(n, c.limitFor(n, options))
	if err != nil { // memory may be short, so free what is idle and ask for the smallest instance
		c.device.Trim()
		i, err = c.create(n, n.size)
	}
	return i, false, err
}

func (c *CUVID) create(n requirement, limit cu.VideoSize) (*instance, error) {
	decoder, err := c.driver.NewDecoder(n.kind, n.size, limit)
	if err != nil {
		return nil, err
	}
	_ = c.device.Hold() // the caller has a hold, so this cannot fail
	c.cache.instances.Add(1)
	return &instance{
		VideoDecoder: decoder, device: c.device, cache: c.cache, kind: n.kind, size: n.size, limit: limit,
	}, nil
}

// genericRefusal words the GPU's refusal of a stream when the driver gives no reason.
func genericRefusal(stream *demux.Stream) string {
	facts := strings.TrimPrefix(stream.Profile+", "+stream.Parameters.PixelFormat().String(), ", ")
	return fmt.Sprintf("it does not take this %s stream (%s)", stream.Codec, facts)
}
