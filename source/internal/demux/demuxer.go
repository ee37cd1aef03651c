package demux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// maxBadReads is how many failed reads in a row end an input whose demuxer cannot resynchronize.
const maxBadReads = 100

// Demuxer yields the packets of one video stream.
type Demuxer struct {
	Stream *Stream
	// IsFinite is set if the input is expected to end, so that its end is not a fault.
	IsFinite bool
	// OnRead, if set, borrows each packet that Read returns.
	OnRead func(*astiav.Packet)

	ctx         context.Context
	cancel      context.CancelCauseFunc
	input       *Input
	connection  *avio.Connection
	format      *astiav.FormatContext
	interrupter *astiav.IOInterrupter
	stream      *astiav.Stream
	notes       ffmpeg.Notes
	// isDownload is set for a file on the web. Its HTTP client then applies the timeout and retries, so call does not.
	isDownload bool
	// stuck, if not nil, receives the result of an FFmpeg call that could not be interrupted. Until then, the call may
	// still write to the packet abandoned.
	stuck     <-chan error
	abandoned *astiav.Packet

	// ahead holds the packets that were read ahead of Read. ended is the error that follows them, once it is known.
	ahead []*astiav.Packet
	ended error
	// damage is the first damage since the last call of TakeDamage.
	damage string
	// packets counts the packets that have been read from FFmpeg. began and reached are the decoding times of the first
	// packet and of the latest.
	packets        int
	began, reached time.Duration
	hasSeeked      bool
	// embedded counts the coming JPEG pictures that are part of the previous picture's file, such as its thumbnail.
	embedded int
}

// Read returns the next packet, which the caller must free, or io.EOF. After an error, every later call returns the
// same error.
func (d *Demuxer) Read() (*astiav.Packet, error) {
	packet, err := d.Peek()
	if err != nil {
		return nil, err
	}
	d.ahead = d.ahead[1:]
	if d.OnRead != nil {
		d.OnRead(packet)
	}
	return packet, nil
}

// Peek returns the packet that Read would return next. The demuxer still owns the packet.
func (d *Demuxer) Peek() (*astiav.Packet, error) {
	if len(d.ahead) > 0 {
		return d.ahead[0], nil
	}
	return d.readAhead()
}

func (d *Demuxer) readAhead() (packet *astiav.Packet, err error) {
	for packet == nil && d.ended == nil {
		if d.input.sequence != nil {
			packet, d.ended = d.readSequence()
		} else {
			packet, d.ended = d.readPacket()
		}
		// FFmpeg detects some JPEG files as raw MJPEG video.
		if packet != nil && (d.Stream.IsImage || d.formatName() == "mjpeg") {
			packet, d.ended = d.checkImage(packet)
		}
	}
	if packet == nil {
		return nil, d.ended
	}
	d.packets++
	d.reached = d.DecodeTime(packet, d.packets-1)
	if d.packets == 1 {
		d.began = d.reached
	}
	d.ahead = append(d.ahead, packet)
	return packet, nil
}

// PacketsRead counts the packets that Read has returned. It is valid only if the demuxer has not seeked.
func (d *Demuxer) PacketsRead() int { return d.packets - len(d.ahead) }

// TakeDamage returns the first damage that reading has met since the last call, or "".
func (d *Demuxer) TakeDamage() string {
	damage := d.damage
	d.damage = ""
	return damage
}

func (d *Demuxer) noteDamage(what string) { d.damage = cmp.Or(d.damage, what) }

// readPacket returns the next packet of the video stream. It skips other streams' packets, and records damage.
func (d *Demuxer) readPacket() (*astiav.Packet, error) {
	packet := astiav.AllocPacket()
	start := time.Now()
	for bad := 0; bad < maxBadReads; {
		err := d.call(start, d.input.reading.limit(), func() error { return d.readFrame(packet) })
		if d.ctx.Err() != nil {
			d.abandoned = packet
			return nil, context.Cause(d.ctx)
		}
		if failure := d.checkBytes(err); failure != nil {
			packet.Free()
			return nil, failure
		}
		switch {
		case err == nil && packet.StreamIndex() == d.stream.Index():
			d.input.reading.waited(time.Since(start))
			if packet.Flags().Has(astiav.PacketFlagCorrupt) {
				d.noteDamage("a packet is incomplete or corrupt")
			}
			// AVI stores only decoding times, and FFmpeg guesses presentation times for only some of the packets.
			if d.Stream.Container == "avi" {
				packet.SetPts(packet.Dts())
			}
			return packet, nil
		case err == nil: // another stream's packet
		case errors.Is(err, astiav.ErrEof):
			bad = maxBadReads
		case errors.Is(err, astiav.ErrInvaliddata), errors.Is(err, astiav.ErrEagain):
			d.noteDamage(err.Error())
			bad++
		case errors.Is(err, ffmpeg.ErrNoMemory): // FFmpeg's error for an impossible packet size
			d.noteDamage("a packet claims more bytes than can be held")
			bad++
		case !ffmpeg.ReadFailed(d.format): // the bytes arrived, but the demuxer cannot use them
			d.noteDamage("the file ends early")
			bad = maxBadReads
		default:
			packet.Free()
			return nil, fmt.Errorf("reading: %w", err)
		}
		packet.Unref()
	}
	packet.Free()
	d.checkEnd()
	return nil, io.EOF
}

func (d *Demuxer) readFrame(packet *astiav.Packet) error {
	err := d.format.ReadFrame(packet)
	if !d.input.Remote.IsCamera() {
		return err
	}
	for errors.Is(err, astiav.ErrEagain) && d.ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
		err = d.format.ReadFrame(packet)
	}
	if err != nil {
		return err
	}
	// Frames can outlive the camera, whose buffers are unmapped when it is closed.
	return ffmpeg.CopyData(packet)
}

// dashSlack is how much shorter than its manifest's duration a complete video may be, as when its audio lasts longer.
const dashSlack = 500 * time.Millisecond

// dashPastEndMessage is the message that FFmpeg logs when it asks for a segment past the end of a complete video.
const dashPastEndMessage = "Error when loading first fragment of playlist"

// checkBytes looks for I/O failures after each read, whose error is result. If a playlist has lost a part, a download
// fails, because a later attempt may succeed. For a live stream or for local files, the loss is only damage.
func (d *Demuxer) checkBytes(result error) error {
	// FFmpeg may still hold good bytes from before an I/O failure, so the failure counts only once FFmpeg fails too.
	if failure := d.connection.Failure(); failure != nil && result != nil {
		return failure
	}
	played := d.reached - d.began + d.Stream.FrameTime()
	isShort := errors.Is(result, astiav.ErrEof) && !d.hasSeeked && played < d.Stream.Duration-dashSlack
	loss := d.connection.TakeLoss(isShort)
	switch {
	case loss != nil && d.isDownload:
		return d.input.Remote.Classify(loss, 0)
	case loss != nil:
		d.noteDamage(loss.Error())
	}
	if message := d.notes.Take(); message != dashPastEndMessage {
		d.noteDamage(message)
	}
	return nil
}

// checkEnd records damage if the input seems to have ended early.
func (d *Demuxer) checkEnd() {
	if d.hasSeeked {
		return
	}
	mayBeCut := d.isDownload && d.connection.Web.EndsByClosing && !d.IsPlaylist()
	if mayBeCut && (d.Stream.Duration == 0 || d.reached < d.Stream.Duration-time.Second) {
		d.noteDamage("the server gave no length, and the download may have been cut short")
	}
	if listed := ffmpeg.IndexLength(d.stream); d.isMP4() && d.packets < listed {
		d.noteDamage(fmt.Sprintf("the file ends after %d of the %d packets in its index", d.packets, listed))
	}
}

// EndsInsideTSPacket reports whether the input is a transport stream whose size is not a whole number of 188-byte or
// 192-byte packets. Its last picture may then be truncated, which nothing else would reveal.
func (d *Demuxer) EndsInsideTSPacket() bool {
	if d.formatName() != "mpegts" {
		return false
	}
	size := ffmpeg.Size(d.format)
	return size > 0 && size%188 != 0 && size%192 != 0
}

// DecodeTime returns a packet's decoding time. If the packet has no DTS, the time follows from place, its position in
// the stream.
func (d *Demuxer) DecodeTime(packet *astiav.Packet, place int) time.Duration {
	if packet.Dts() == astiav.NoPtsValue || d.Stream.IsUntimed {
		return d.Stream.Fields(2 * int64(place))
	}
	return d.Stream.Span(packet.Dts())
}

// NeedsPacing reports whether the input, if it is played as live, can be read faster than real time.
func (d *Demuxer) NeedsPacing() bool { return d.IsPlaylist() || d.IsFinite && !d.input.IsPipe() }

// IsPlaylist is true of HLS and DASH.
func (d *Demuxer) IsPlaylist() bool { return d.formatName() == "hls" || d.formatName() == "dash" }

func (d *Demuxer) formatName() string { return d.format.InputFormat().Name() }
func (d *Demuxer) isMP4() bool        { return strings.HasPrefix(d.formatName(), "mov,") }

func (d *Demuxer) isImage() bool {
	return d.formatName() == "image2" || strings.HasSuffix(d.formatName(), "_pipe")
}

// Context ends when the demuxer is stopped.
func (d *Demuxer) Context() context.Context { return d.ctx }

// Stop interrupts a read on another goroutine. Afterwards the demuxer can only be closed.
func (d *Demuxer) Stop() {
	d.cancel(nil)
	if d.input.IsPipe() { // only closing ends the read of a pipe
		d.input.Close()
	}
}

func (d *Demuxer) dropAhead() {
	for _, packet := range d.ahead {
		packet.Free()
	}
	d.ahead = nil
}

// Close frees the demuxer. If an FFmpeg call is stuck, that happens in the background once the call returns. Close does
// nothing for a nil demuxer.
func (d *Demuxer) Close() {
	if d == nil {
		return
	}
	if stuck := d.stuck; stuck != nil {
		d.stuck = nil
		go func() {
			<-stuck
			d.Close()
		}()
		return
	}
	// FFmpeg gets a moment to end the session. A camera has few sessions, and may otherwise keep this one open.
	d.interrupter.Resume()
	interruption := time.AfterFunc(interruptGrace, d.interrupter.Interrupt)
	defer interruption.Stop()
	d.format.CloseInput()
	d.cancel(nil)
	if d.connection != nil {
		d.connection.Close()
	}
	d.dropAhead()
	if d.abandoned != nil {
		d.abandoned.Free()
	}
	d.notes.Free()
	d.interrupter.Free()
}
