package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/cudacl"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// maxReadAhead bounds the bytes of the pictures that a GPU's decoders decode ahead. A quarter of the GPU's free memory
// is the other bound.
const maxReadAhead = 16 << 30

// IndexCacheBytes is the memory that the process's frame indexes may take. A frame takes about 64 bytes.
const IndexCacheBytes = 256 << 20

var indexes = index.NewCache(IndexCacheBytes)

var hardwareKinds = map[Decoder]astiav.HardwareDeviceType{
	NVDEC: astiav.HardwareDeviceTypeCUDA,
	VAAPI: astiav.HardwareDeviceTypeVAAPI,
}

// Opener opens inputs for the kernels of one device. It is safe for concurrent use.
type Opener struct {
	config Config
	target *compute.Device
	kind   Decoder
	pool   *schedule.Pool
	// transfer is how the hardware decoder's pictures are expected to reach the target. The first picture may show
	// otherwise.
	transfer string
	// reasons say why the route is not as fast as it could be.
	reasons []string
	release func()
}

// NewOpener chooses the decoder that suits a device. The device must outlive the opener and its readers.
func NewOpener(device *interop.Device, config Config) (*Opener, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	o := &Opener{
		config: config, target: (*compute.Device)(device), kind: Software, pool: new(schedule.Pool), release: func() {},
	}
	asked := config.Decoder.kind()
	if asked == Auto && o.target.Traits().CPU {
		o.reasons = []string{"no hardware decoder is used, since kernels run on the CPU"}
		return o, nil
	}
	for _, way := range []struct {
		kind Decoder
		use  func() error
	}{{NVDEC, o.useNVDEC}, {VAAPI, o.useVAAPI}} {
		if asked != way.kind && asked != Auto {
			continue
		}
		err := way.use()
		switch {
		case err == nil:
			return o, nil
		case asked == way.kind:
			return nil, fmt.Errorf("decoder %s: %w", way.kind, err)
		default:
			o.reasons = append(o.reasons, fmt.Sprintf("%s: %v", way.kind, err))
		}
	}
	return o, nil
}

func (o *Opener) useHardware(kind Decoder, cache *decode.Cache, newBackend func() (decode.Backend, error)) {
	o.kind = kind
	o.pool.Hardware = &decode.Hardware{
		Name: string(kind), Kind: hardwareKinds[kind], IsRequired: o.config.Decoder.kind() == kind,
		NewBackend: newBackend, Cache: cache,
	}
}

func (o *Opener) useNVDEC() error {
	gpu, err := o.findNVDEC()
	if err != nil {
		return err
	}
	o.transfer = o.target.Reach(gpu)
	cache := gpu.DecoderCache(decode.NewCache(decode.DefaultIdleTimeout)).(*decode.Cache)
	o.useHardware(NVDEC, cache, func() (decode.Backend, error) { return decode.NewNVDEC(gpu, o.target) })
	context := gpu.Driver().(*cu.Context)
	engines, free, _ := context.DecoderCapacity() // on failure there are 0 engines, and no file is split
	o.pool.Engines = engines
	o.pool.ReadAhead = min(free/4, maxReadAhead)
	o.pool.Hardware.Direct = decode.NewCUVID(decode.CUDADriver{Context: context}, gpu, o.target, cache, free)
	if o.config.Decoder.kind() == Auto && o.pool.Engines > 0 {
		o.pool.SpareCores = schedule.SpareCores
	}
	return nil
}

// findNVDEC returns the CUDA device to decode on. That is the target itself if it is a CUDA device. Otherwise findNVDEC
// opens the target's GPU through CUDA, or the first NVIDIA GPU if NVDEC was asked for by name.
func (o *Opener) findNVDEC() (*compute.Device, error) {
	traits := o.target.Traits()
	if err := cu.CheckDecoder(); err != nil {
		return nil, err
	}
	if traits.Kind == compute.CUDA {
		return o.target, nil
	}
	gpus, err := cu.Devices()
	if err != nil {
		return nil, err
	}
	ordinal := slices.IndexFunc(gpus, func(gpu compute.Traits) bool { return gpu.UUID == traits.UUID })
	if ordinal < 0 && o.config.Decoder != NVDEC {
		return nil, fmt.Errorf("%s is not an NVIDIA GPU", traits.Name)
	}
	gpu, err := cu.Open(max(ordinal, 0))
	if err != nil {
		return nil, err
	}
	o.release = sync.OnceFunc(gpu.Close)
	if err := cudacl.Link((*interop.Device)(gpu), (*interop.Device)(o.target)); err != nil {
		o.reasons = append(o.reasons, "frames pass through the host: "+err.Error())
	}
	return gpu, nil
}

func (o *Opener) useVAAPI() error {
	_, path, _ := strings.Cut(string(o.config.Decoder), ":")
	display, err := decode.FindDisplay(o.target, path, o.config.Decoder.kind() == VAAPI)
	if err != nil {
		return err
	}
	// Where VA-API works, NVDEC would be no faster, so the reasons for not using NVDEC are dropped.
	o.reasons = nil
	o.transfer = o.target.Reach(nil)
	o.release = sync.OnceFunc(display.Release)
	// VA-API decoders open quickly, so they need no cache.
	o.useHardware(VAAPI, nil, func() (decode.Backend, error) { return decode.NewVAAPI(display, o.target) })
	return nil
}

// DeferUploads leaves the frames that spare cores decode on the host, for a caller that uploads many frames at once.
// Call it before opening any input.
func (o *Opener) DeferUploads() { o.pool.DefersUploads = true }

// Decoder returns the decoder that is tried first for each stream.
func (o *Opener) Decoder() Decoder { return o.kind }

// FilesAtOnce returns how many open inputs it takes to keep NVDEC's engines and any spare cores busy. It returns 0 for
// other decoders.
func (o *Opener) FilesAtOnce() int {
	// Each engine needs two files, and some more are being opened at any time.
	const opening = 6
	if o.kind != NVDEC {
		return 0
	}
	files := 2*max(o.pool.Engines, 1) + opening
	if o.pool.SpareCores != nil {
		files += schedule.SpareCoreCount()
	}
	return files
}

// Close frees what the opener holds. Open readers keep what they need, but continue in software if they need another
// decoder. A CUDA device keeps idle decoders for later openers, for 5 s or until the device is closed.
func (o *Opener) Close() { o.release() }

// Decoders lists the decoders, each with the reason that it cannot be used, or nil.
func Decoders() map[Decoder]error {
	display, noDisplay := va.OpenFirst(va.Nodes(0))
	display.Close()
	problems := map[Decoder]error{Software: nil, NVDEC: cu.CheckDecoder(), VAAPI: noDisplay}
	for name, kind := range hardwareKinds {
		if decode.CodecFor(astiav.CodecIDH264, kind) == nil {
			problems[name] = errors.New("this FFmpeg was built without it")
		}
	}
	return problems
}
