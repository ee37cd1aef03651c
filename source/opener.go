package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/cu"
	"github.com/vidinfer/vidinfer/internal/va"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cudacl"
)

// Opener opens inputs for the kernels of one device. It is safe for concurrent use.
type Opener struct {
	config Config
	target *compute.Device
	// gpu is where NVDEC runs, and display where VA-API does, if either is used.
	gpu        *compute.Device
	ownsGPU    bool
	display    *sharedDisplay
	kind       Decoder
	newBackend func() (backend, error)
	engines    *engines
	shelf      *shelf
	// leastToSplit is for tests, whose clips are short.
	leastToSplit int
	// reasons say why the route is not as fast as it could be.
	reasons []string
}

// NewOpener chooses the decoder that suits a device. The device must outlive the opener and its readers.
func NewOpener(device *interop.Device, config Config) (*Opener, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	o := &Opener{config: config, target: (*compute.Device)(device), kind: Software, engines: new(engines), shelf: &shelf{closed: true}}
	for _, kind := range []Decoder{NVDEC, VAAPI} {
		named := config.Decoder.kind() == kind
		if !named && config.Decoder.kind() != Auto {
			continue
		}
		if !named && o.target.Traits().CPU {
			o.reasons = []string{"no hardware decoder is used, since kernels run on the CPU"}
			break
		}
		err := map[Decoder]func() error{NVDEC: o.findNVDEC, VAAPI: o.findVAAPI}[kind]()
		switch {
		case err == nil:
			o.use(kind)
			return o, nil
		case named:
			return nil, fmt.Errorf("decoder %s: %w", kind, err)
		}
		o.reasons = append(o.reasons, fmt.Sprintf("%s: %v", kind, err))
	}
	return o, nil
}

func (o *Opener) use(kind Decoder) {
	gpu, display := o.gpu, o.display
	if o.kind = kind; kind == VAAPI {
		o.newBackend = func() (backend, error) { return newVAAPI(display, o.target) }
		// NVDEC is no faster where this works. Its decoders open quickly, so the shelf stays closed.
		o.reasons = nil
		return
	}
	o.newBackend = func() (backend, error) { return newNVDEC(gpu, o.target) }
	o.shelf = gpu.Shelf(&shelf{life: shelfLife}).(*shelf)
	if count, free, err := gpu.Driver().(*cu.Context).DecoderRoom(); err == nil { // without it no file is split
		o.engines.count, o.engines.bytesAhead = count, min(free/4, mostBytesAhead)
	}
	if o.config.Decoder.kind() == Auto && o.engines.count > 0 {
		o.engines.cores = spareCores
	}
}

func (o *Opener) findNVDEC() error {
	traits := o.target.Traits()
	if err := cu.CheckDecoder(); err != nil {
		return err
	}
	if traits.Kind == compute.CUDA {
		o.gpu = o.target
		return nil
	}
	gpus, err := cu.Devices()
	if err != nil {
		return err
	}
	index := slices.IndexFunc(gpus, func(gpu compute.Traits) bool { return gpu.UUID == traits.UUID })
	if index < 0 && o.config.Decoder != NVDEC {
		return fmt.Errorf("%s is not an NVIDIA GPU", traits.Name)
	}
	if o.gpu, err = cu.Open(max(index, 0)); err != nil {
		return err
	}
	o.ownsGPU = true
	if err := cudacl.Link((*interop.Device)(o.gpu), (*interop.Device)(o.target)); err != nil {
		o.reasons = append(o.reasons, "frames pass through the host: "+err.Error())
	}
	return nil
}

// Decoder returns the one that streams are offered to first.
func (o *Opener) Decoder() Decoder { return o.kind }

// Close frees what the opener holds. Open readers keep what they need, but a live one then reconnects in software.
// A CUDA device keeps idle decoders for later openers, for 5 s or until it is closed.
func (o *Opener) Close() {
	if o.ownsGPU {
		o.gpu.Close()
	}
	if o.display != nil {
		o.display.release()
		o.display = nil
	}
}

// chooseDecoder sets the reader's first route.
func (r *Reader) chooseDecoder() error {
	o := &r.opener
	r.route = Route{Decoder: Software, Transfer: o.target.Reach(nil), Device: o.target.Traits().Name}
	kind := o.Decoder()
	if r.route.Reasons = slices.Clone(o.reasons); kind == Software {
		return nil
	}
	id := r.demuxer.parameters.CodecID()
	if r.config.Decoder.kind() != kind && (r.demuxer.isImage() || id == astiav.CodecIDMjpeg) {
		r.route.Reasons = append(r.route.Reasons, string(kind)+": images and JPEG video are decoded in software")
		return nil
	}
	codec := hardwareCodec(id, kind)
	if codec == nil {
		return r.leaveHardware("it does not decode " + id.Name())
	}
	// A short file goes whole to a helper, and a long one is shared with it.
	if r.considerSplitting(); r.work > 0 && !o.paysFor(severalOpenings, r.work) && r.hireHelper() {
		r.helped, r.config.Threads, r.route.SpareCores = true, helperThreads, true
		return nil
	}
	h, err := o.hardwareFor(codec, r.demuxer.decoderKey)
	if err != nil {
		return r.leaveHardware(err.Error())
	}
	if h.giveUp = r.leaveHardware; kind == NVDEC {
		r.route.Transfer = o.target.Reach(o.gpu)
	}
	o.engines.readers.Add(1)
	r.hardware, r.route.Decoder = h, kind
	return nil
}

func (o *Opener) hardwareFor(codec *astiav.Codec, key string) (*hardware, error) {
	if h := o.shelf.take(key); h != nil {
		return h, nil
	}
	return o.newHardware(codec, key)
}

// newHardware costs little until it has a picture to decode.
func (o *Opener) newHardware(codec *astiav.Codec, key string) (*hardware, error) {
	backend, err := o.newBackend()
	return &hardware{backend: backend, codec: codec, opening: &o.shelf.opening, key: key, replayable: true}, err
}

func (r *Reader) leaveHardware(reason string) error {
	kind := r.opener.kind
	if r.config.Decoder.kind() == kind {
		return fmt.Errorf("decoder %s: %s", kind, reason)
	}
	if !r.route.Fallback {
		r.route.Decoder, r.route.Transfer, r.route.Way, r.route.Fallback = Software, r.target.Reach(nil), "", true
		r.route.Reasons = append(r.route.Reasons, fmt.Sprintf("%s: %s", kind, reason))
	}
	return nil
}

// Decoders lists the decoders, each with the reason that it cannot be used, or nil.
func Decoders() map[Decoder]error {
	display, noDisplay := va.OpenFirst(va.Nodes(0))
	display.Close()
	problems := map[Decoder]error{Software: nil, NVDEC: cu.CheckDecoder(), VAAPI: noDisplay}
	for _, kind := range []Decoder{NVDEC, VAAPI} {
		if hardwareCodec(astiav.CodecIDH264, kind) == nil {
			problems[kind] = errors.New("this FFmpeg was built without it")
		}
	}
	return problems
}
