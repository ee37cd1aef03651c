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

// cuvidCodecs are driven directly. NVDEC's others go through FFmpeg's hwaccel.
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
	// Pictures are decoded on the device, for the kernels of the target.
	device, target *compute.Device
	cache          *Cache
	// isRoomy is set if the GPU has the memory for a job's decoders all to be of the common size.
	isRoomy bool
}

// commonSize holds any stream up to 1080p, upright or not, so one decoder serves all of a dataset. It takes about 130 MB.
var commonSize = cu.VideoSize{Width: 1920, Height: 1920, Surfaces: 22}

// NewCUVID takes the GPU's free memory.
func NewCUVID(driver VideoDriver, device, target *compute.Device, cache *Cache, freeBytes int) *CUVID {
	const roomyBytes = 10 << 30
	return &CUVID{driver: driver, device: device, target: target, cache: cache, isRoomy: freeBytes >= roomyBytes}
}

// takes is false for nil.
func (c *CUVID) takes(stream *demux.Stream) bool { return c != nil && cuvidCodecs[stream.Codec] != 0 }

// open takes an idle instance at once, if one is likely to suit.
func (c *CUVID) open(stream *demux.Stream, options Options) (d *cuvidDecoder, isWarm bool, _ error) {
	if err := c.device.Hold(); err != nil {
		return nil, false, err
	}
	d = &cuvidDecoder{
		gpu: c, stream: stream, options: options, tagger: tagger{stream: stream}, slots: map[int32]accessUnit{}, opened: func() {},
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

// likelyFit goes by the stream's headers. Its first sequence has the last word.
func likelyFit(stream *demux.Stream) func(idler) bool {
	p := stream.Parameters
	kind := cu.VideoKind{Codec: cuvidCodecs[stream.Codec], Chroma: cu.Chroma420, Depth: 8}
	if format := ffmpeg.DescribeFormat(p.PixelFormat()); len(format.Components) >= 3 {
		kind.Chroma, kind.Depth = cu.Chroma444-cu.Chroma(format.ShiftX+format.ShiftY), format.Components[0][4]
	}
	return need{kind, cu.VideoSize{Width: p.Width(), Height: p.Height()}}.isMetBy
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
	return size.Width <= caps.MaxWidth && size.Height <= caps.MaxHeight && size.Width*size.Height/macroblockPixels <= caps.MaxMacroblocks
}

// limitFor gives the size class of a new instance. A live input keeps its instance, and so gets no more than it needs.
func (c *CUVID) limitFor(n need, isLive bool) cu.VideoSize {
	const step = 256
	size := n.size
	limit := cu.VideoSize{Width: compute.RoundUp(size.Width, step), Height: compute.RoundUp(size.Height, step), Surfaces: size.Surfaces + 2}
	if c.isRoomy && commonSize.Holds(size) {
		limit = commonSize
	}
	if caps, _ := c.driver.VideoCaps(n.kind); isLive || !holds(caps, limit) {
		return size
	}
	return limit
}

// acquire takes an instance that is idle or becomes so, or else makes one in its turn.
func (c *CUVID) acquire(n need, options Options) (_ *instance, isReused bool, _ error) {
	// Once every engine has two, another adds nothing. It is made only if those stay taken, as long files keep them.
	const patience, recheck = 200 * time.Millisecond, 2 * time.Millisecond
	caps, _ := c.driver.VideoCaps(n.kind)
	mayReuse := !options.needsNewDecoder
	for start := time.Now(); mayReuse; {
		if idle, found := c.cache.take(n.isMetBy).(*instance); found {
			return idle, true, nil
		}
		areEnough := !options.IsLive && c.cache.inUse() >= 2*caps.Engines && time.Since(start) < patience
		if !areEnough && c.cache.opening.TryLock() {
			break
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
	i, err := c.create(n, c.limitFor(n, options.IsLive))
	if err != nil { // memory may be short
		c.device.Trim()
		i, err = c.create(n, n.size)
	}
	return i, false, err
}

func (c *CUVID) create(n need, limit cu.VideoSize) (*instance, error) {
	decoder, err := c.driver.NewDecoder(n.kind, n.size, limit)
	if err != nil {
		return nil, err
	}
	_ = c.device.Hold() // the caller has a hold, so this cannot fail
	c.cache.instances.Add(1)
	return &instance{VideoDecoder: decoder, device: c.device, cache: c.cache, kind: n.kind, size: n.size, limit: limit}, nil
}

func usualRefusal(stream *demux.Stream) string {
	facts := strings.TrimPrefix(stream.Profile+", "+stream.Parameters.PixelFormat().String(), ", ")
	return fmt.Sprintf("it does not take this %s stream (%s)", stream.Codec, facts)
}
