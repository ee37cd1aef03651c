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

// maxFailures in a row, with no packet between them, are taken for the end of a packet's pictures.
const maxFailures = 100

// codecDecoder is one of FFmpeg's, which may drive a GPU.
type codecDecoder struct {
	stream  *demux.Stream
	threads int
	// codec and backend are nil for software.
	codec   *astiav.Codec
	backend Backend
	cache   *Cache
	key     string
	// isRough is set where only a picture's tags are wanted.
	isRough bool

	// context is nil until the first packet.
	context *astiav.CodecContext
	notes   ffmpeg.Notes
	// isReused is set until a decoder from the cache has had its first packet.
	isReused, isDraining bool
	// unsent is why the last packet was refused.
	unsent   error
	failures int
	// A decoder is cached only if it has met no damage, and its tags are still those of its first picture.
	tags      *[10]int
	isSpoiled bool
	// size is the last picture's.
	size image.Point
}

func hasKey(key string) func(idler) bool {
	return func(idle idler) bool {
		d, isCodec := idle.(*codecDecoder)
		return isCodec && d.key == key
	}
}

// takeCodec returns an idle decoder that is set up alike, or nil.
func takeCodec(cache *Cache, key string, stream *demux.Stream) *codecDecoder {
	d, isIdle := cache.take(hasKey(key)).(*codecDecoder)
	if isIdle {
		d.stream, d.isReused, d.size = stream, true, image.Point{}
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
	err := d.context.FromCodecParameters(d.stream.Parameters)
	ffmpeg.Prepare(d.context, d.stream.TimeBase, demux.MaxPixels)
	d.context.SetThreadCount(d.threads)
	if d.isRough {
		ffmpeg.PrepareRough(d.context)
	}
	if err == nil && d.backend != nil {
		err = d.backend.Attach(d.context)
	}
	if err == nil {
		err = d.context.Open(codec, nil)
	}
	if err != nil {
		defer d.freeContext()
		return fmt.Errorf("opening the %s decoder: %w", codec.Name(), d.notes.Explain(err))
	}
	return nil
}

func (d *codecDecoder) Send(packet *astiav.Packet, _ bool) (err error) {
	if packet.Size() == 0 { // a repeat of the last picture, which FFmpeg would take for the end
		return nil
	}
	if d.context == nil {
		if err := d.open(); err != nil {
			return err
		}
		if d.backend != nil { // the GPU's own decoder opens for the first picture
			defer d.cache.takeTurn()()
		}
	}
	if d.isReused { // the last stream may have replaced its parameter sets
		if packet, err = ffmpeg.WithHeaders(packet, d.stream.Parameters.ExtraData(), nil); err != nil {
			return err
		}
		defer packet.Free()
		d.isReused = false
	}
	d.unsent, d.failures = d.context.SendPacket(packet), 0
	return nil
}

func (d *codecDecoder) Drain() error {
	d.isDraining, d.failures = true, 0
	if d.context != nil {
		d.unsent = d.context.SendPacket(nil)
	}
	return nil
}

func (d *codecDecoder) Receive() (*Picture, error) {
	err := d.unsent
	d.unsent = nil
	if err == nil && (d.context == nil || d.failures >= maxFailures) {
		err = astiav.ErrEagain
	}
	if err == nil {
		frame := astiav.AllocFrame()
		if err = d.context.ReceiveFrame(frame); err == nil {
			return d.pictureOf(frame), nil
		}
		frame.Free()
	}
	switch {
	case !errors.Is(err, astiav.ErrEagain) && !errors.Is(err, astiav.ErrEof):
		return nil, d.explain(err)
	case !d.isDraining:
		return nil, ErrNeedsPacket
	}
	d.flush()
	return nil, io.EOF
}

func (d *codecDecoder) flush() {
	d.isDraining, d.unsent, d.failures = false, nil, 0
	if d.context != nil {
		ffmpeg.Flush(d.context)
	}
}

func (d *codecDecoder) pictureOf(frame *astiav.Frame) *Picture {
	var flaw string
	if d.backend != nil && !d.isRefused() {
		flaw = cmp.Or(d.backend.Check(frame, d.context), d.checkSize(frame))
	}
	if d.tags == nil {
		d.tags = new(ffmpeg.Tags(d.context))
	}
	picture := newPicture(frame, d.backend)
	picture.flaw = flaw
	// With threads, H.264 flags sound field pictures that follow frame pictures. It logs the errors that are real.
	picture.Damaged = picture.Damaged || picture.HasSliceErrors && (d.stream.Codec != "h264" || d.notes.HasLogged())
	d.isSpoiled = d.isSpoiled || flaw != ""
	return picture
}

// checkSize tells of a new size between keyframes. FFmpeg makes a new hardware decoder for that, which lacks the pictures
// to predict from.
func (d *codecDecoder) checkSize(frame *astiav.Frame) string {
	before := d.size
	d.size = image.Pt(frame.Width(), frame.Height())
	if !restartsAtKeys(d.stream) || before == (image.Point{}) || before == d.size || ffmpeg.Facts(frame).Key {
		return ""
	}
	return fmt.Sprintf("the size changes to %dx%d between keyframes", d.size.X, d.size.Y)
}

func (d *codecDecoder) whyRefused() string { return cmp.Or(d.notes.Take(), usualRefusal(d.stream)) }

func (d *codecDecoder) abandon() { d.freeContext() }

// isRefused reports whether the GPU has turned the stream down. FFmpeg then goes on in software, on one thread.
func (d *codecDecoder) isRefused() bool { return d.context != nil && d.notes.HardwareRefused() }

func (d *codecDecoder) explain(err error) error {
	d.failures++
	d.isSpoiled = true
	err = d.notes.Explain(err)
	if rest, isSize := strings.CutPrefix(err.Error(), "Picture size "); isSize && !strings.Contains(err.Error(), " 0x") {
		size, _, _ := strings.Cut(rest, " ")
		return Damage{fmt.Errorf("%s is too large: %w", size, demux.ErrTooLarge)}
	}
	if errors.Is(err, ffmpeg.ErrNoMemory) {
		return fmt.Errorf("decoding: %w", err)
	}
	return Damage{err}
}

func (d *codecDecoder) Close() {
	if d.cache == nil || d.tags == nil || d.isSpoiled || d.isRefused() || *d.tags != ffmpeg.Tags(d.context) {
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
