package source

import (
	"strings"
)

// Route is the way that a stream's frames take to the kernels.
type Route struct {
	// Decoder is NVDEC, VAAPI, Software or NoDecoder.
	Decoder Decoder `json:"decoder"`
	// Transfer is "zero-copy", "device-copy" (between APIs on one GPU), "upload" or "download".
	Transfer string `json:"transfer"`
	// Way names the extension or the call through which VA-API surfaces are imported.
	Way string `json:"way,omitempty"`
	// Device is where kernels run.
	Device string `json:"device"`
	// Engine names the inference engine and its device, if a model runs on the frames.
	Engine string `json:"engine,omitempty"`
	// Reasons say why no faster route was taken.
	Reasons []string `json:"reasons,omitempty"`
	// SpareCores is set if some or all of the pictures were decoded in software because NVDEC was busy.
	SpareCores bool `json:"spare_cores,omitempty"`
	// Fallback is set if the stream was meant for a hardware decoder, which could not decode it.
	Fallback bool `json:"fallback,omitempty"`
	// DecodedThrough is set if a frame can be reached only by decoding from the stream's start. Reasons says why.
	DecodedThrough bool `json:"decoded_through,omitempty"`
}

func (r Route) String() string {
	decoder := string(r.Decoder)
	if r.SpareCores && r.Decoder == Software {
		decoder = "spare cores"
	} else if r.SpareCores {
		decoder += " with spare cores"
	}
	return strings.TrimSuffix(strings.Join([]string{decoder, r.Transfer, r.Device, r.Engine}, " → "), " → ")
}
