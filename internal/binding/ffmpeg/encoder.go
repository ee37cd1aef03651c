package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"image"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ticksPerSecond sets the time base. MPEG-4 part 2 allows at most 65535.
const ticksPerSecond = 60000

const macroblockSide = 16

// keyframeTicks is the time between the keyframes of a stream, at which a player can join it.
const keyframeTicks = 2 * ticksPerSecond

// PacketWriter takes an encoder's packets.
type PacketWriter interface {
	// Write borrows a packet, and may change its timestamps.
	Write(*astiav.Packet) error
	Close() error
}

// Output opens the writer of an encoder's packets. It borrows the parameters.
type Output func(parameters *astiav.CodecParameters, timeBase astiav.Rational) (PacketWriter, error)

// Encoder makes video that browsers play: H.264 in 4:2:0. If FFmpeg has no H.264 encoder, the video is MPEG-4 part 2.
type Encoder struct {
	output  PacketWriter
	codec   *astiav.CodecContext
	scaler  *astiav.SoftwareScaleContext
	rgb     *astiav.Frame
	packet  *astiav.Packet
	lastPTS int64
	// isStream is set for video that is watched while it is made. nextKeyframe is when its next keyframe is due.
	isStream     bool
	nextKeyframe int64
}

// NewEncoder starts an MP4 file, with the moov box first, for pictures of one size. An odd side is scaled up by a
// pixel, and a size that the encoder refuses is scaled to the nearest size that it accepts. A fragmented file is
// encoded as a stream. It plays while it is being written, and after a crash.
func NewEncoder(path string, size image.Point, rate float64, fragmented bool) (*Encoder, error) {
	options := map[string]string{"movflags": "+faststart"}
	if fragmented {
		options = map[string]string{
			"movflags":      "+delay_moov+default_base_moof+skip_trailer",
			"frag_duration": "1000000",
			"flush_packets": "1",
		}
	}
	toFile := func(parameters *astiav.CodecParameters, timeBase astiav.Rational) (PacketWriter, error) {
		return OpenMuxer(MuxerConfig{
			Format: "mp4", URL: "file:" + path, Options: options, Parameters: parameters, TimeBase: timeBase,
		})
	}
	return newEncoder(toFile, size, rate, fragmented)
}

// NewStreamEncoder is [NewEncoder] for a stream. Each picture's packet comes out at once, and in order. The first
// picture at or after each multiple of 2 s is a keyframe.
func NewStreamEncoder(output Output, size image.Point, rate float64) (*Encoder, error) {
	return newEncoder(output, size, rate, true)
}

func newEncoder(output Output, size image.Point, rate float64, isStream bool) (*Encoder, error) {
	CaptureLog()
	codec := findEncoder()
	if codec == nil {
		return nil, errors.New("this FFmpeg has no H.264 or MPEG-4 encoder")
	}
	e := &Encoder{
		codec:    astiav.AllocCodecContext(codec),
		rgb:      astiav.AllocFrame(),
		packet:   astiav.AllocPacket(),
		lastPTS:  -1,
		isStream: isStream,
	}
	if err := e.openCodec(codec, size, rate); err != nil {
		e.free()
		return nil, fmt.Errorf("opening the %s encoder: %w", codec.Name(), err)
	}
	if err := e.openOutput(output); err != nil {
		e.free()
		return nil, err
	}
	return e, nil
}

// findEncoder returns the best encoder that this FFmpeg has, or nil.
func findEncoder() *astiav.Codec {
	for _, name := range []string{"libx264", "libopenh264", "mpeg4"} {
		if codec := astiav.FindEncoderByName(name); codec != nil {
			return codec
		}
	}
	return nil
}

func (e *Encoder) openCodec(codec *astiav.Codec, size image.Point, rate float64) (err error) {
	width, height := size.X+size.X%2, size.Y+size.Y%2
	if codec.Name() == "libopenh264" {
		width, height = withinOpenH264(width, height)
		if min(size.X, size.Y) < macroblockSide {
			e.codec.SetSampleAspectRatio(astiav.NewRational(size.X*height, size.Y*width))
		}
	}
	e.codec.SetWidth(width)
	e.codec.SetHeight(height)
	e.codec.SetPixelFormat(astiav.PixelFormatYuv420P)
	e.codec.SetColorSpace(astiav.ColorSpaceSmpte170M) // the matrix that the scaler uses
	e.codec.SetColorRange(astiav.ColorRangeMpeg)
	e.codec.SetTimeBase(astiav.NewRational(1, ticksPerSecond))
	e.codec.SetFramerate(astiav.NewRational(int(rate*1000), 1000))
	e.codec.SetFlags(e.codec.Flags().Add(astiav.CodecContextFlagGlobalHeader))
	e.codec.SetThreadCount(0)
	if codec.Name() != "libx264" {
		e.codec.SetBitRate(int64(0.3 * rate * float64(width*height)))
	}
	// cpu-independent makes the output reproducible. With its AVX-512 code, x264 does not give the same bytes twice.
	settings := map[string]string{"preset": "veryfast", "crf": "20", "x264-params": "cpu-independent=1"}
	if e.isStream {
		// x264 would otherwise hold back dozens of pictures, which is a long time at a low frame rate.
		settings["tune"] = "zerolatency"
		// Write places the keyframes by time. An encoder's own would be counted in pictures.
		e.codec.SetGopSize(1 << 30)
		settings["forced-idr"] = "1"
		settings["x264-params"] += ":scenecut=0"
	}
	options := Options(settings)
	defer options.Free()
	e.rgb.SetWidth(size.X)
	e.rgb.SetHeight(size.Y)
	e.rgb.SetPixelFormat(astiav.PixelFormatRgba)
	if err := cmp.Or(e.codec.Open(codec, options), e.rgb.AllocBuffer(0)); err != nil {
		return err
	}
	e.scaler, err = astiav.CreateSoftwareScaleContext(size.X, size.Y, astiav.PixelFormatRgba, width, height,
		astiav.PixelFormatYuv420P, astiav.NewSoftwareScaleContextFlags(astiav.SoftwareScaleContextFlagBilinear))
	return err
}

// withinOpenH264 returns the nearest even size that OpenH264 accepts: at least one macroblock on each side, and at most
// the area of level 5.2.
func withinOpenH264(width, height int) (int, int) {
	const maxMacroblocks = 36864
	shape := float64(height) / float64(width)
	for compute.CeilDiv(width, macroblockSide)*compute.CeilDiv(height, macroblockSide) > maxMacroblocks {
		width -= 2
		height = 2 * int(float64(width)*shape/2+0.5)
	}
	return max(width, macroblockSide), max(height, macroblockSide)
}

func (e *Encoder) openOutput(output Output) (err error) {
	parameters := astiav.AllocCodecParameters()
	defer parameters.Free()
	if err := e.codec.ToCodecParameters(parameters); err != nil {
		return err
	}
	e.output, err = output(parameters, e.codec.TimeBase())
	return err
}

// Write adds a picture of the size that NewEncoder was given. The seconds are its presentation time.
func (e *Encoder) Write(picture *image.RGBA, seconds float64) error {
	frame := astiav.AllocFrame()
	defer frame.Free()
	if err := e.rgb.Data().SetBytes(picture.Pix, 1); err != nil {
		return err
	}
	if err := e.scaler.ScaleFrame(e.rgb, frame); err != nil {
		return err
	}
	e.lastPTS = max(int64(seconds*ticksPerSecond+0.5), e.lastPTS+1)
	frame.SetPts(e.lastPTS)
	if e.isStream && e.lastPTS >= e.nextKeyframe {
		frame.SetPictureType(astiav.PictureTypeI)
		e.nextKeyframe = (e.lastPTS/keyframeTicks + 1) * keyframeTicks
	}
	return e.encode(frame)
}

// encode sends a frame to the encoder, and writes the packets that are ready. A nil frame drains the encoder.
func (e *Encoder) encode(frame *astiav.Frame) error {
	if err := e.codec.SendFrame(frame); err != nil {
		return err
	}
	for {
		err := e.codec.ReceivePacket(e.packet)
		if errors.Is(err, astiav.ErrEagain) || errors.Is(err, astiav.ErrEof) {
			return nil
		}
		if err != nil {
			return err
		}
		// Without a duration, the muxer's edit list would cut off the last picture.
		e.packet.SetDuration(int64(ticksPerSecond / e.codec.Framerate().Float64()))
		err = e.output.Write(e.packet)
		e.packet.Unref()
		if err != nil {
			return err
		}
	}
}

// Close finishes the output.
func (e *Encoder) Close() error {
	defer e.free()
	return cmp.Or(e.encode(nil), e.output.Close())
}

func (e *Encoder) free() {
	if e.scaler != nil {
		e.scaler.Free()
	}
	e.codec.Free()
	e.rgb.Free()
	e.packet.Free()
}
