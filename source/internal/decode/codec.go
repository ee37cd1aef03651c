package decode

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// maxFailures bounds the errors in a row after one packet. The packet is then assumed to have no more pictures.
const maxFailures = 100

// codecDecoder is an FFmpeg decoder. With a backend, it drives a GPU through FFmpeg's hwaccel.
type codecDecoder struct {
	stream  *demux.Stream
	threads int
	// codec and backend are nil for software.
	codec   *astiav.Codec
	backend Backend
	cache   *Cache
	key     string
	// tagsOnly is set if only the pictures' tags are wanted, and not their pixels.
	tagsOnly bool

	// context is nil until the first packet.
	context *astiav.CodecContext
	notes   ffmpeg.Notes
	// isReused is set until a decoder from the cache has had its first packet.
	isReused, isDraining bool
	// unsent is the error with which FFmpeg refused the latest packet. Receive reports it.
	unsent   error
	failures int
	// tags holds the context's tags at the first picture. The decoder is cached only if they are unchanged, and if
	// hasFailed is not set by damage or a defective picture.
	tags      *[10]int
	hasFailed bool
	// size is the size of the previous picture.
	size image.Point
	// lacksSlice is set from an HEVC slice that FFmpeg has skipped until the next keyframe. FFmpeg flags none of the
	// pictures that this damages.
	lacksSlice bool
}

func hasKey(key string) func(cacheable) bool {
	return func(idle cacheable) bool {
		d, isCodec := idle.(*codecDecoder)
		return isCodec && d.key == key
	}
}

// takeCodec takes an idle decoder with the given key from a cache, or returns nil.
func takeCodec(cache *Cache, key string, stream *demux.Stream) *codecDecoder {
	d, isIdle := cache.take(hasKey(key)).(*codecDecoder)
	if isIdle {
		d.stream = stream
		d.isReused = true
		d.size = image.Point{}
	}
	return d
}

func (d *codecDecoder) open() error {
	codec := cmp.Or(d.codec, astiav.FindDecoder(d.stream.Parameters.CodecID()))
	if codec == nil {
		return fmt.Errorf("this FFmpeg cannot decode %s", d.stream.Codec)
	}
	d.context = astiav.AllocCodecContext(codec)
	d.notes = ffmpeg.WatchCodec(d.context)
	if err := d.configureAndOpen(codec); err != nil {
		err = d.notes.Explain(err)
		d.freeContext()
		return fmt.Errorf("opening the %s decoder: %w", codec.Name(), err)
	}
	return nil
}

func (d *codecDecoder) configureAndOpen(codec *astiav.Codec) error {
	if err := d.context.FromCodecParameters(d.stream.Parameters); err != nil {
		return err
	}
	ffmpeg.Prepare(d.context, d.stream.TimeBase, demux.MaxPixels)
	d.context.SetThreadCount(d.threads)
	if d.tagsOnly {
		ffmpeg.PrepareForProbing(d.context)
	}
	if d.backend != nil {
		if err := d.backend.Attach(d.context); err != nil {
			return err
		}
	}
	return d.context.Open(codec, nil)
}

func (d *codecDecoder) Send(packet *astiav.Packet, _ bool) (err error) {
	if packet.Size() == 0 { // it repeats the previous picture, but FFmpeg would take it for the end of the stream
		return nil
	}
	if d.context == nil {
		if err := d.open(); err != nil {
			return err
		}
		if d.backend != nil { // FFmpeg opens the hardware decoder during the first SendPacket
			unlock := d.cache.lockOpening()
			defer unlock()
		}
	}
	if d.isReused { // the previous stream may have replaced the decoder's parameter sets
		if packet, err = ffmpeg.WithParameterSets(packet, d.stream.Parameters.ExtraData(), nil); err != nil {
			return err
		}
		defer packet.Free()
		d.isReused = false
	}
	d.unsent = d.context.SendPacket(packet)
	d.failures = 0
	return nil
}

func (d *codecDecoder) Drain() error {
	d.isDraining = true
	d.failures = 0
	if d.context != nil {
		d.unsent = d.context.SendPacket(nil)
	}
	return nil
}

func (d *codecDecoder) Receive() (*Picture, error) {
	frame, err := d.receiveFrame()
	switch {
	case err == nil:
		return d.pictureOf(frame), nil
	case !errors.Is(err, astiav.ErrEagain) && !errors.Is(err, astiav.ErrEof):
		return nil, d.explain(err)
	case !d.isDraining:
		return nil, ErrNeedsPacket
	}
	d.flush()
	return nil, io.EOF
}

// receiveFrame returns FFmpeg's next frame, or FFmpeg's error. The error of a refused packet comes first.
func (d *codecDecoder) receiveFrame() (*astiav.Frame, error) {
	if err := d.unsent; err != nil {
		d.unsent = nil
		return nil, err
	}
	if d.context == nil || d.failures >= maxFailures {
		return nil, astiav.ErrEagain
	}
	frame := astiav.AllocFrame()
	if err := d.context.ReceiveFrame(frame); err != nil {
		frame.Free()
		return nil, err
	}
	return frame, nil
}

func (d *codecDecoder) flush() {
	d.isDraining = false
	d.unsent = nil
	d.failures = 0
	d.lacksSlice = false
	if d.context != nil {
		ffmpeg.Flush(d.context)
		d.notes.TakeSkippedSlice()
	}
}

func (d *codecDecoder) pictureOf(frame *astiav.Frame) *Picture {
	var defect string
	if d.backend != nil && !d.isRefused() {
		// Check may correct the frame's size, so it comes first. checkSize must see every frame.
		defect = d.backend.Check(frame, d.context)
		sizeDefect := d.checkSize(frame)
		defect = cmp.Or(defect, sizeDefect)
	}
	if d.tags == nil {
		d.tags = new(ffmpeg.Tags(d.context))
	}
	picture := newPicture(frame, d.backend)
	picture.defect = defect
	// With threads, the H.264 decoder wrongly flags intact field pictures that follow frame pictures. It logs only the
	// errors that are real.
	if !picture.Damaged && picture.HasSliceErrors {
		picture.Damaged = d.stream.Codec != "h264" || d.notes.HasLogged()
	}
	d.lacksSlice = d.notes.TakeSkippedSlice() || d.lacksSlice && !picture.Key
	picture.Damaged = picture.Damaged || d.lacksSlice
	d.hasFailed = d.hasFailed || defect != "" || d.lacksSlice
	return picture
}

// checkSize returns a defect if the picture size has changed between keyframes. FFmpeg then creates a new hardware
// decoder, which lacks the reference pictures.
func (d *codecDecoder) checkSize(frame *astiav.Frame) string {
	before := d.size
	d.size = image.Pt(frame.Width(), frame.Height())
	if !restartsAtKeys(d.stream) || before == (image.Point{}) || before == d.size || ffmpeg.Facts(frame).Key {
		return ""
	}
	return fmt.Sprintf("the size changes to %dx%d between keyframes", d.size.X, d.size.Y)
}

func (d *codecDecoder) whyRefused() string { return cmp.Or(d.notes.Take(), genericRefusal(d.stream)) }

func (d *codecDecoder) abandon() { d.freeContext() }

// isRefused reports whether the GPU has refused the stream. FFmpeg then continues in software, on one thread.
func (d *codecDecoder) isRefused() bool { return d.context != nil && d.notes.HardwareRefused() }

func (d *codecDecoder) explain(err error) error {
	d.failures++
	d.hasFailed = true
	err = d.notes.Explain(err)
	rest, isSize := strings.CutPrefix(err.Error(), "Picture size ")
	if isSize && !strings.Contains(err.Error(), " 0x") { // a width of 0 is damage, not a large picture
		size, _, _ := strings.Cut(rest, " ")
		return Damage{fmt.Errorf("%s is too large: %w", size, demux.ErrTooLarge)}
	}
	if errors.Is(err, ffmpeg.ErrNoMemory) {
		return fmt.Errorf("decoding: %w", err)
	}
	return Damage{err}
}

func (d *codecDecoder) Close() {
	if d.cache == nil || d.tags == nil || d.hasFailed || d.isRefused() || *d.tags != ffmpeg.Tags(d.context) {
		d.free()
		return
	}
	d.flush()
	d.notes.Take()
	d.stream = nil
	d.cache.put(d)
}

func (d *codecDecoder) freeContext() {
	if d.context != nil {
		d.context.Free()
		d.notes.Free()
		d.context, d.tags = nil, nil
	}
}

func (d *codecDecoder) free() {
	d.freeContext()
	if d.backend != nil {
		d.backend.Close()
	}
}
