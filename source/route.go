package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/cu"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cudacl"
)

// Route is the way that a stream's frames take to the kernels.
type Route struct {
	// Decoder is NVDEC or Software.
	Decoder Decoder `json:"decoder"`
	// Transfer is "zero-copy", "device-copy" (between APIs on one GPU), "upload" or "download".
	Transfer string `json:"transfer"`
	// Device is where kernels run.
	Device string `json:"device"`
	// Engine is what runs a model on the frames, and where, if one does.
	Engine string `json:"engine,omitempty"`
	// Reasons say why no faster route was taken.
	Reasons []string `json:"reasons,omitempty"`
	// Fallback is set if the stream was meant for a hardware decoder that could not take it.
	Fallback bool `json:"fallback,omitempty"`
}

func (r Route) String() string {
	return strings.TrimSuffix(strings.Join([]string{string(r.Decoder), r.Transfer, r.Device, r.Engine}, " → "), " → ")
}

// Opener opens inputs for the kernels of one device. It is safe for concurrent use.
type Opener struct {
	config Config
	target *compute.Device
	// gpu is where NVDEC runs, if it is used, and reason says why that is not as fast as it could be.
	gpu     *compute.Device
	ownsGPU bool
	reason  string
}

// NewOpener chooses the decoder that suits a device. The device must outlive the opener and its readers.
func NewOpener(device *interop.Device, config Config) (*Opener, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	o := &Opener{config: config, target: (*compute.Device)(device)}
	if config.Decoder == Software {
		return o, nil
	}
	if err := o.findGPU(); err != nil {
		if config.Decoder == NVDEC {
			return nil, fmt.Errorf("decoder nvdec: %w", err)
		}
		o.reason = "nvdec: " + err.Error()
	}
	return o, nil
}

func (o *Opener) findGPU() error {
	traits := o.target.Traits()
	if traits.CPU && o.config.Decoder != NVDEC {
		return errors.New("kernels run on the CPU")
	}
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
		o.reason = "frames pass through the host: " + err.Error()
	}
	return nil
}

// Decoder returns the one that streams are offered to first.
func (o *Opener) Decoder() Decoder {
	if o.gpu != nil {
		return NVDEC
	}
	return Software
}

// Close frees what the opener holds. Open readers keep what they need.
func (o *Opener) Close() {
	if o.ownsGPU {
		o.gpu.Close()
	}
}

// chooseDecoder sets the reader's first route.
func (r *Reader) chooseDecoder(o *Opener) (err error) {
	r.route = Route{Decoder: Software, Transfer: o.target.Reach(nil), Device: o.target.Traits().Name}
	if o.reason != "" {
		r.route.Reasons = []string{o.reason}
	}
	if o.gpu == nil {
		return nil
	}
	id := r.demuxer.stream.CodecParameters().CodecID()
	if r.config.Decoder != NVDEC && (r.demuxer.isImage() || id == astiav.CodecIDMjpeg) {
		r.route.Reasons = append(r.route.Reasons, "nvdec: images and JPEG video are decoded in software")
		return nil
	}
	codec := nvdecCodec(id)
	if codec == nil {
		return r.leaveNVDEC("it does not decode " + id.Name())
	}
	if r.nvdec, err = newNVDEC(o.gpu, codec, r.leaveNVDEC); err != nil {
		return r.leaveNVDEC(err.Error())
	}
	r.route.Decoder, r.route.Transfer = NVDEC, o.target.Reach(o.gpu)
	return nil
}

func (r *Reader) leaveNVDEC(reason string) error {
	if r.config.Decoder == NVDEC {
		return fmt.Errorf("decoder nvdec: %s", reason)
	}
	r.route.Decoder, r.route.Transfer, r.route.Fallback = Software, r.target.Reach(nil), true
	r.route.Reasons = append(r.route.Reasons, "nvdec: "+reason)
	return nil
}

// Decoders lists the decoders, each with the reason that it cannot be used, or nil.
func Decoders() map[Decoder]error {
	var noBuild error
	if nvdecCodec(astiav.CodecIDH264) == nil {
		noBuild = errors.New("this FFmpeg was built without NVDEC")
	}
	return map[Decoder]error{Software: nil, NVDEC: cmp.Or(noBuild, cu.CheckDecoder())}
}
