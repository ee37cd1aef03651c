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

// displayDelay is how many pictures may be decoding while an earlier picture is copied out.
const displayDelay = 4

// accessUnit holds the facts that a picture inherits from its packet.
type accessUnit struct {
	pts, dts, duration int64
	arrival            time.Time
	isKey, isWanted    bool
	// isFirst is set for the stream's first picture on a decoder that another stream has used.
	isFirst bool
	tags    *Picture
}

// cuvidDecoder drives NVDEC for one stream. The driver's parser calls back OnSequence, OnDecode and OnDisplay.
type cuvidDecoder struct {
	gpu     *CUVID
	stream  *demux.Stream
	options Options
	syntax  bitstream.Parser
	tagger  tagger

	// parser is nil before the first packet and after each drain. A new parser then starts without any earlier state.
	parser VideoParser
	// instance is nil until the decoder has acquired an instance. isReused is set while an instance from the cache has not
	// decoded a picture of this stream.
	instance *instance
	isReused bool
	// opened removes this decoder from the cache's count of streams that wait for an instance. It may be called
	// repeatedly.
	opened func()
	// format describes the current sequence. It is nil until the instance has been set up for that sequence.
	format *cu.VideoFormat

	// current describes the packet that is being parsed. slots describes the picture in each of the instance's surfaces.
	current accessUnit
	slots   map[int32]accessUnit
	// decodedSlot is the surface that the current packet was decoded into, or −1.
	decodedSlot int32
	// lastOrder is the POC of the latest picture that showPromptly has shown. reorders is set once the stream is known to
	// reorder, after which pictures wait for the parser.
	lastOrder int64
	reorders  bool
	buffer    []byte

	// ready holds pictures and errors, in order.
	ready      []received
	isDraining bool
	// software takes over once the GPU has refused a sequence. refusal says why the GPU did.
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
	data, flags := ffmpeg.PacketBytes(packet), packet.Flags()
	extraData := ffmpeg.NewExtraData(packet)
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
	d.current.tags = d.tagger.tagsOf(packet, d.syntax.ParameterSets(), au.SecondField)
	if err := d.parse(data, extraData != nil); err != nil {
		return err
	}
	if d.refusal != "" {
		d.software = Software(d.stream, d.options.Threads, nil)
		return SendFirst(d.software, packet, d.syntax.ParameterSets(), isWanted)
	}
	if d.options.IsLive {
		d.showPromptly(au)
	}
	return nil
}

func (d *cuvidDecoder) parse(data []byte, hasNewSets bool) (err error) {
	if d.parser == nil {
		hasNewSets = true
		d.format = nil
		d.parser, err = d.gpu.driver.NewParser(cuvidCodecs[d.stream.Codec], d.displayDelay(), d)
		if err != nil {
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
		return nil
	}
	err = d.parser.Parse(data) // the callbacks may set refusal
	if err != nil && d.refusal == "" {
		d.fail(Damage{err})
	}
	return nil
}

// displayDelay returns the parser's display delay. It is 0 for a live stream, and for VP9, whose pictures can be
// identified only by the packet that shows them.
func (d *cuvidDecoder) displayDelay() int {
	if d.options.IsLive || d.stream.Codec == "vp9" {
		return 0
	}
	return displayDelay
}

// showPromptly outputs a picture as soon as it is decoded, if the stream does not reorder. The parser would hold back a
// whole DPB of pictures unless the stream's headers rule out B-frames.
func (d *cuvidDecoder) showPromptly(au bitstream.AccessUnit) {
	isInterlaced := d.format != nil && !d.format.IsProgressive
	d.reorders = d.reorders || d.stream.Reorders() || isInterlaced
	unit, isHeld := d.slots[d.decodedSlot]
	if d.reorders || !isHeld || !au.HasOrder {
		return
	}
	delete(d.slots, d.decodedSlot)
	// The first picture that is out of order is dropped, because a later picture has already been shown.
	d.reorders = !au.StartsOrder && au.Order < d.lastOrder
	if !d.reorders {
		d.lastOrder = au.Order
		d.show(unit, &cu.DisplayInfo{Slot: d.decodedSlot})
	}
}

// OnSequence implements [cu.VideoListener].
func (d *cuvidDecoder) OnSequence(format *cu.VideoFormat) (surfaces int) {
	kind := cu.VideoKind{Codec: format.Codec, Chroma: format.Chroma, Depth: 8 + int(format.LumaDepthMinus8)}
	size := cu.VideoSize{
		Width: int(format.CodedWidth), Height: int(format.CodedHeight),
		Surfaces: int(format.MinSurfaces) + d.displayDelay() + 1,
	}
	if d.stream.Codec == "vp9" && d.format != nil && !d.current.isKey {
		// NVDEC scales reference pictures differently from FFmpeg, so its pictures would not match the software route's.
		d.ready = append(d.ready, received{picture: &Picture{defect: "the size changes between keyframes"}})
	}
	if err := d.accept(format, requirement{kind, size}); err != nil {
		d.refusal = err.Error()
		d.format = nil
		if err == errUnsupported { //nolint:errorlint // it is never wrapped
			d.refusal = genericRefusal(d.stream)
		}
		return 0
	}
	d.format = new(*format)
	return size.Surfaces
}

// accept checks that the GPU supports a sequence, and sets up an instance for it.
func (d *cuvidDecoder) accept(format *cu.VideoFormat, n requirement) error {
	if format.LumaDepthMinus8 != format.ChromaDepthMinus8 {
		return errUnsupported
	}
	if err := d.gpu.check(n.kind, n.size); err != nil {
		return err
	}
	return d.setUp(n)
}

// setUp gets an instance for a sequence. It keeps the current instance if that fits, and otherwise acquires another.
func (d *cuvidDecoder) setUp(n requirement) (err error) {
	defer d.opened()
	if d.instance != nil && !n.isMetBy(d.instance) {
		d.instance.retire()
		d.instance = nil
	}
	if d.instance == nil {
		d.instance, d.isReused, err = d.gpu.acquire(n, d.options)
		if err != nil {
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
		d.current.isFirst = d.isReused
		d.isReused = false
		d.slots[params.Slot] = d.current
		d.decodedSlot = params.Slot
	} else if unit, isHeld := d.slots[params.Slot]; isHeld { // a frame's tags are known only after its second field
		unit.tags = d.current.tags
		d.slots[params.Slot] = unit
	}
	if err := d.instance.Decode(params); err != nil {
		delete(d.slots, params.Slot)
		d.current.isWanted = false
		d.instance.hasFailed = true
		d.fail(Damage{err})
	}
}

// OnDisplay implements [cu.VideoListener].
func (d *cuvidDecoder) OnDisplay(info *cu.DisplayInfo) {
	unit, isHeld := d.slots[info.Slot]
	if d.stream.Codec == "vp9" { // with show_existing_frame, a packet shows an earlier packet's picture
		unit = d.current
	} else {
		delete(d.slots, info.Slot)
	}
	if isHeld && d.format != nil {
		d.show(unit, info)
	}
}

// show copies a picture out of its surface, and queues it for Receive if it is wanted.
func (d *cuvidDecoder) show(unit accessUnit, info *cu.DisplayInfo) {
	if !unit.isWanted && !unit.isFirst {
		return
	}
	if unit.tags == nil { // the software decoder gave no picture for this packet either
		d.fail(d.tagger.failure)
		return
	}
	picture, err := d.gpu.copyOut(d.instance, int(info.Slot), unit.tags)
	if err != nil {
		d.instance.hasFailed = true
		d.fail(fmt.Errorf("decoding: %w", err))
		return
	}
	picture.PTS = unit.pts
	picture.DTS = unit.dts
	picture.Duration = unit.duration
	picture.Key = unit.isKey
	picture.arrival = unit.arrival
	if !d.format.IsProgressive {
		picture.Interlaced = info.IsProgressive == 0
		picture.TopFieldFirst = info.IsTopFieldFirst != 0
	}
	// On a reused instance, error concealment would fill a damaged first picture with the previous stream's pixels.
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
	d.isDraining = true
	d.current.isWanted = false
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
