package decode

import (
	"fmt"
	"io"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// displayDelay is the pictures that are decoding while an earlier one is copied out.
const displayDelay = 4

// accessUnit is what a picture takes from its packet.
type accessUnit struct {
	pts, dts, duration int64
	arrival            time.Time
	isKey, isWanted    bool
	// isFirst is set for the stream's first picture on a decoder that another stream has used.
	isFirst bool
	tags    *Picture
}

// cuvidDecoder drives NVDEC for one stream. The driver's parser calls it back for each sequence and picture.
type cuvidDecoder struct {
	gpu     *CUVID
	stream  *demux.Stream
	options Options
	syntax  bitstream.Parser
	tagger  tagger

	// parser is nil before the first packet and after each drain, so that it keeps nothing from before.
	parser VideoParser
	// instance is nil until there is one. isReused is set until it has decoded a picture of this stream.
	instance *instance
	isReused bool
	// opened ends the count of this decoder among those that wait for an instance.
	opened func()
	// format is the sequence's, once the instance is set up for that.
	format *cu.VideoFormat

	// current is the packet that is being parsed, and slots has that of the picture in each surface.
	current accessUnit
	slots   map[int32]accessUnit
	// decodedSlot is where the current packet's picture has gone, or −1.
	decodedSlot int32
	// lastOrder is that of the last picture that was shown as soon as it was decoded. reorders is set once that will not do.
	lastOrder int64
	reorders  bool
	buffer    []byte

	// ready holds pictures and errors, in order.
	ready      []received
	isDraining bool
	// software takes over once the GPU has refused a sequence, for that reason.
	software Decoder
	refusal  string
}

type received struct {
	picture *Picture
	err     error
}

func (d *cuvidDecoder) Send(packet *astiav.Packet, isWanted bool) error {
	if d.software != nil {
		return d.software.Send(packet, isWanted)
	}
	data, flags, extraData := ffmpeg.PacketBytes(packet), packet.Flags(), ffmpeg.NewExtraData(packet)
	if len(data) == 0 {
		return nil
	}
	if extraData != nil {
		d.syntax.Configure(extraData)
	}
	d.current = accessUnit{
		pts: packet.Pts(), dts: packet.Dts(), duration: packet.Duration(), arrival: ffmpeg.PacketArrival(packet),
		isKey: flags.Has(astiav.PacketFlagKey), isWanted: isWanted && !flags.Has(astiav.PacketFlagDiscard),
	}
	au := d.syntax.Parse(data, d.current.isKey)
	d.current.tags = d.tagger.tagsOf(packet, d.syntax.Headers(), au.SecondField)
	if err := d.parse(data, extraData != nil); err != nil {
		return err
	}
	if d.refusal != "" {
		d.software = Software(d.stream, d.options.Threads, nil)
		return SendFirst(d.software, packet, d.syntax.Headers(), isWanted)
	}
	if d.options.IsLive {
		d.showPromptly(au)
	}
	return nil
}

func (d *cuvidDecoder) parse(data []byte, hasNewSets bool) (err error) {
	if d.parser == nil {
		hasNewSets, d.format = true, nil
		if d.parser, err = d.gpu.driver.NewParser(cuvidCodecs[d.stream.Codec], d.displayDelay(), d); err != nil {
			return err
		}
	}
	if streamer, needsStartCodes := d.syntax.(bitstream.ByteStreamer); needsStartCodes {
		d.buffer = d.buffer[:0]
		if hasNewSets {
			d.buffer = streamer.AppendParameterSets(d.buffer)
		}
		d.buffer = streamer.AppendPacket(d.buffer, data)
		data = d.buffer
	}
	d.decodedSlot = -1
	if len(data) == 0 {
		d.fail(Damage{errNoUnits})
	} else if err := d.parser.Parse(data); err != nil && d.refusal == "" {
		d.fail(Damage{err})
	}
	return nil
}

// displayDelay is 0 for VP9, whose pictures are known only by the packet that shows them.
func (d *cuvidDecoder) displayDelay() int {
	if d.options.IsLive || d.stream.Codec == "vp9" {
		return 0
	}
	return displayDelay
}

// showPromptly does not wait for the parser, which holds back a whole DPB where a stream's headers do not rule out B-frames.
func (d *cuvidDecoder) showPromptly(au bitstream.AccessUnit) {
	d.reorders = d.reorders || d.stream.Reorders() || d.format != nil && !d.format.IsProgressive
	unit, isHeld := d.slots[d.decodedSlot]
	if d.reorders || !isHeld || !au.HasOrder {
		return
	}
	delete(d.slots, d.decodedSlot)
	// The first picture that is out of order comes too late to be shown.
	if d.reorders = !au.StartsOrder && au.Order < d.lastOrder; !d.reorders {
		d.lastOrder = au.Order
		d.show(unit, &cu.DisplayInfo{Slot: d.decodedSlot})
	}
}

// OnSequence implements [cu.VideoListener].
func (d *cuvidDecoder) OnSequence(format *cu.VideoFormat) (surfaces int) {
	kind := cu.VideoKind{Codec: format.Codec, Chroma: format.Chroma, Depth: 8 + int(format.LumaPast8)}
	size := cu.VideoSize{Width: int(format.CodedWidth), Height: int(format.CodedHeight), Surfaces: int(format.MinSurfaces) + d.displayDelay() + 1}
	if d.stream.Codec == "vp9" && d.format != nil && !d.current.isKey {
		// NVDEC scales reference pictures otherwise than FFmpeg does.
		d.ready = append(d.ready, received{picture: &Picture{flaw: "the size changes between keyframes"}})
	}
	err := d.gpu.check(kind, size)
	if format.LumaPast8 != format.ChromaPast8 {
		err = errUnsupported
	}
	if err == nil {
		err = d.setUp(need{kind, size})
	}
	if err != nil {
		d.refusal, d.format = err.Error(), nil
		if err == errUnsupported { //nolint:errorlint // it is never wrapped
			d.refusal = usualRefusal(d.stream)
		}
		return 0
	}
	d.format = new(*format)
	return size.Surfaces
}

// setUp gets an instance for a sequence: the one that the decoder has, an idle one, or a new one.
func (d *cuvidDecoder) setUp(n need) (err error) {
	defer d.opened()
	if d.instance != nil && !n.isMetBy(d.instance) {
		d.instance.retire()
		d.instance = nil
	}
	if d.instance == nil {
		if d.instance, d.isReused, err = d.gpu.acquire(n, d.options); err != nil {
			return err
		}
	}
	return d.instance.resize(n.size)
}

// OnDecode implements [cu.VideoListener].
func (d *cuvidDecoder) OnDecode(params *cu.PictureParams) {
	if d.format == nil {
		return
	}
	if params.IsSecondField == 0 {
		d.current.isFirst, d.isReused = d.isReused, false
		d.slots[params.Slot], d.decodedSlot = d.current, params.Slot
	} else if unit, isHeld := d.slots[params.Slot]; isHeld { // a frame's tags are known only once it is whole
		unit.tags = d.current.tags
		d.slots[params.Slot] = unit
	}
	if err := d.instance.Decode(params); err != nil {
		delete(d.slots, params.Slot)
		d.current.isWanted, d.instance.isSpoiled = false, true
		d.fail(Damage{err})
	}
}

// OnDisplay implements [cu.VideoListener].
func (d *cuvidDecoder) OnDisplay(info *cu.DisplayInfo) {
	unit, isHeld := d.slots[info.Slot]
	if d.stream.Codec == "vp9" { // a packet may show an earlier one's picture
		unit = d.current
	} else {
		delete(d.slots, info.Slot)
	}
	if isHeld && d.format != nil {
		d.show(unit, info)
	}
}

func (d *cuvidDecoder) show(unit accessUnit, info *cu.DisplayInfo) {
	if !unit.isWanted && !unit.isFirst {
		return
	}
	if unit.tags == nil { // software gives no picture for it either
		d.fail(d.tagger.failure)
		return
	}
	picture, err := d.gpu.copyOut(d.instance, int(info.Slot), unit.tags)
	if err != nil {
		d.instance.isSpoiled = true
		d.fail(fmt.Errorf("decoding: %w", err))
		return
	}
	picture.PTS, picture.DTS, picture.Duration, picture.Key, picture.arrival = unit.pts, unit.dts, unit.duration, unit.isKey, unit.arrival
	if !d.format.IsProgressive {
		picture.Interlaced, picture.TopFieldFirst = info.IsProgressive == 0, info.IsTopFieldFirst != 0
	}
	// What is missing of a first picture would be filled from the last stream's.
	picture.needsNewDecoder = unit.isFirst && picture.Damaged
	if !unit.isWanted && !picture.needsNewDecoder {
		picture.Release()
		return
	}
	d.ready = append(d.ready, received{picture: picture})
}

func (d *cuvidDecoder) fail(err error) { d.ready = append(d.ready, received{err: err}) }

func (d *cuvidDecoder) Drain() error {
	if d.software != nil {
		return d.software.Drain()
	}
	d.isDraining, d.current.isWanted = true, false
	if d.parser == nil {
		return nil
	}
	defer d.closeParser()
	if err := d.parser.End(); err != nil {
		d.fail(Damage{err})
	}
	return nil
}

func (d *cuvidDecoder) Receive() (*Picture, error) {
	switch {
	case len(d.ready) > 0:
		next := d.ready[0]
		d.ready = d.ready[1:]
		return next.picture, next.err
	case d.software != nil:
		return d.software.Receive()
	case d.isDraining:
		d.isDraining = false
		return nil, io.EOF
	}
	return nil, ErrNeedsPacket
}

func (d *cuvidDecoder) isRefused() bool    { return d.refusal != "" }
func (d *cuvidDecoder) whyRefused() string { return d.refusal }

func (d *cuvidDecoder) closeParser() {
	if d.parser != nil {
		d.parser.Close()
		d.parser = nil
	}
	clear(d.slots)
}

func (d *cuvidDecoder) abandon() {
	d.closeParser()
	for _, left := range d.ready {
		left.picture.Release()
	}
	if d.software != nil {
		d.software.Close()
	}
	if d.instance != nil {
		d.instance.retire()
	}
	d.opened()
	d.tagger.forget()
	d.ready, d.software, d.instance = nil, nil, nil
}

func (d *cuvidDecoder) Close() {
	d.abandon()
	d.gpu.device.Drop()
}
