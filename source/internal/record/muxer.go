package record

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// container is a kind of file: its extension, and FFmpeg's name for its muxer.
type container struct{ extension, muxer string }

// containerFor returns the container in which browsers play a codec, or else Matroska, which holds nearly any codec.
func containerFor(codec string) container {
	switch codec {
	case "h264", "hevc", "av1":
		return container{".mp4", "mp4"}
	case "vp8", "vp9":
		return container{".webm", "webm"}
	}
	return container{".mkv", "matroska"}
}

// track describes the one stream of a clip's file.
type track struct {
	stream    *demux.Stream
	extraData []byte
	// tag is the codec's four-character code, or empty for the muxer's choice.
	tag string
	// keyframe is the first packet, from which the size of the pictures is read.
	keyframe []byte
}

// createMuxer starts a file.
func createMuxer(path string, t track) (*ffmpeg.Muxer, error) {
	defer runtime.KeepAlive(t.stream)
	parameters := astiav.AllocCodecParameters()
	defer parameters.Free()
	if err := t.stream.Parameters.Copy(parameters); err != nil {
		return nil, err
	}
	if len(t.extraData) > 0 {
		if err := parameters.SetExtraData(t.extraData); err != nil {
			return nil, err
		}
	}
	readSize(parameters, t.keyframe)
	if parameters.Width() <= 0 || parameters.Height() <= 0 {
		return nil, fmt.Errorf("its first %s keyframe is damaged", t.stream.Codec)
	}
	switch {
	case t.tag != "":
		parameters.SetCodecTag(ffmpeg.CodecTag(t.tag))
	case t.stream.Codec != "rawvideo" && t.stream.Codec != "prores": // their tags say how to decode them
		parameters.SetCodecTag(0)
	}
	aspect := t.stream.Aspect
	if aspect.Num() > 0 && aspect.Den() > 0 { // the container overrides the codec
		parameters.SetSampleAspectRatio(aspect)
	}
	return ffmpeg.OpenMuxer(ffmpeg.MuxerConfig{
		Format: containerFor(t.stream.Codec).muxer, URL: "file:" + path,
		Options:    map[string]string{"movflags": "+faststart", "allow_raw_vfw": "1"},
		Parameters: parameters, TimeBase: astiav.NewRational(1, ticksPerSecond),
	})
}

// readSize decodes a keyframe for the size and format of its picture. A stream's own parameters are those of its start,
// and a camera's may have no size at all. The parameters stay as they are if the keyframe does not decode.
func readSize(parameters *astiav.CodecParameters, keyframe []byte) {
	ffmpeg.CaptureLog()
	codec := astiav.FindDecoder(parameters.CodecID())
	if codec == nil {
		return
	}
	decoder, packet, frame := astiav.AllocCodecContext(codec), astiav.AllocPacket(), astiav.AllocFrame()
	defer decoder.Free()
	defer packet.Free()
	defer frame.Free()
	if cmp.Or(parameters.ToCodecContext(decoder), packet.FromData(keyframe)) != nil {
		return
	}
	ffmpeg.Prepare(decoder, astiav.NewRational(1, ticksPerSecond), demux.MaxPixels)
	ffmpeg.PrepareForProbing(decoder)
	decoder.SetThreadCount(1)
	if decoder.Open(codec, nil) != nil || decoder.SendPacket(packet) != nil {
		return
	}
	// The headers are enough, so no picture need come out.
	_ = decoder.SendPacket(nil)
	_ = decoder.ReceiveFrame(frame)
	if decoder.Width() > 0 && decoder.Height() > 0 {
		parameters.SetWidth(decoder.Width())
		parameters.SetHeight(decoder.Height())
		parameters.SetPixelFormat(decoder.PixelFormat())
		parameters.SetSampleAspectRatio(decoder.SampleAspectRatio())
	}
}
