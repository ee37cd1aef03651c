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

// maxBadReads in a row end an input whose demuxer never finds its way again.
const maxBadReads = 100

// Demuxer gives the packets of one video stream.
type Demuxer struct {
	Stream *Stream
	// IsFinite is set where the input's end is no fault.
	IsFinite bool

	ctx         context.Context
	cancel      context.CancelCauseFunc
	input       *Input
	connection  *avio.Connection
	format      *astiav.FormatContext
	interrupter *astiav.IOInterrupter
	stream      *astiav.Stream
	notes       ffmpeg.Notes
	// isDownload is set for a file on the web. Its connection times each wait, and retries.
	isDownload bool
	// stuck, if not nil, waits for a call that was left behind, which may still write to abandoned.
	stuck     <-chan error
	abandoned *astiav.Packet

	// ahead holds the packets that have been peeked at. ended is what follows them for good, if that is known.
	ahead []*astiav.Packet
	ended error
	// damage is the first since it was last taken.
	damage string
	// packets counts those that have been read. began and reached are the decoding times of the first and of the latest.
	packets        int
	began, reached time.Duration
	hasSeeked      bool
	// embedded counts the JPEG pictures to come that belong to the last one.
	embedded int
}

// Read returns the next packet, which the caller frees, or io.EOF. A failure is for good.
func (d *Demuxer) Read() (*astiav.Packet, error) {
	packet, err := d.Peek()
	if err == nil {
		d.ahead = d.ahead[1:]
	}
	return packet, err
}

// Peek lends the packet that Read would return.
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
		if packet != nil && (d.Stream.IsImage || d.formatName() == "mjpeg") { // FFmpeg takes some JPEG files for bare video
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

// Given counts the packets that Read has returned, if the demuxer has not seeked.
func (d *Demuxer) Given() int { return d.packets - len(d.ahead) }

// TakeDamage returns the first damage that reading has met since the last call, or "".
func (d *Demuxer) TakeDamage() string {
	damage := d.damage
	d.damage = ""
	return damage
}

func (d *Demuxer) damaged(what string) { d.damage = cmp.Or(d.damage, what) }

func (d *Demuxer) readPacket() (*astiav.Packet, error) {
	packet, start := astiav.AllocPacket(), time.Now()
	for bad := 0; bad < maxBadReads; packet.Unref() {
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
				d.damaged("a packet is incomplete or corrupt")
			}
			if d.Stream.Container == "avi" { // it has only decoding times, from which FFmpeg guesses some of the others
				packet.SetPts(packet.Dts())
			}
			return packet, nil
		case err == nil:
		case errors.Is(err, astiav.ErrEof):
			bad = maxBadReads
		case errors.Is(err, astiav.ErrInvaliddata), errors.Is(err, astiav.ErrEagain):
			d.damaged(err.Error())
			bad++
		case errors.Is(err, ffmpeg.ErrNoMemory): // FFmpeg's answer to a size that cannot be
			d.damaged("a packet claims more bytes than can be held")
			bad++
		case !ffmpeg.ReadFailed(d.format): // a complaint about the bytes, not a failure to get them
			d.damaged("the file ends early")
			bad = maxBadReads
		default:
			packet.Free()
			return nil, fmt.Errorf("reading: %w", err)
		}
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
	// The camera's own buffers are unmapped when it is closed, and frames outlive that.
	return ffmpeg.CopyData(packet)
}

// dashSlack is how much shorter than its manifest says a whole video may be, as when its sound goes on.
const dashSlack = 500 * time.Millisecond

// pastDASHsEnd is what FFmpeg logs once it has asked a whole video for one segment more.
const pastDASHsEnd = "Error when loading first fragment of playlist"

// checkBytes follows each read, and is given what that returned. A playlist's part that could not be had fails a
// download, which may do better another time, and is damage to a camera's stream or to files.
func (d *Demuxer) checkBytes(result error) error {
	// FFmpeg may still hold good bytes from before a failure, so that counts only once FFmpeg fails too.
	if failure := d.connection.Failure(); failure != nil && result != nil {
		return failure
	}
	played := d.reached - d.began + d.Stream.FrameTime()
	isShort := errors.Is(result, astiav.ErrEof) && !d.hasSeeked && played < d.Stream.Duration-dashSlack
	switch loss := d.connection.TakeLoss(isShort); {
	case loss != nil && d.isDownload:
		return d.input.Remote.Classify(loss, 0)
	case loss != nil:
		d.damaged(loss.Error())
	}
	if message := d.notes.Take(); message != pastDASHsEnd {
		d.damaged(message)
	}
	return nil
}

func (d *Demuxer) checkEnd() {
	if d.hasSeeked {
		return
	}
	mayBeCut := d.isDownload && d.connection.Web.EndsByClosing && !d.IsPlaylist()
	if mayBeCut && (d.Stream.Duration == 0 || d.reached < d.Stream.Duration-time.Second) {
		d.damaged("the server gave no length, and the download may have been cut short")
	}
	if listed := ffmpeg.IndexLength(d.stream); d.isMP4() && d.packets < listed {
		d.damaged(fmt.Sprintf("the file ends after %d of the %d packets in its index", d.packets, listed))
	}
}

// EndsInsideCell is true of a transport stream whose size is not a whole number of its 188-byte packets. Its last picture
// may be cut, which nothing else would tell.
func (d *Demuxer) EndsInsideCell() bool {
	if d.formatName() != "mpegts" {
		return false
	}
	size := ffmpeg.Size(d.format)
	return size > 0 && size%188 != 0 && size%192 != 0
}

// DecodeTime is that of the packet with that place in the stream.
func (d *Demuxer) DecodeTime(packet *astiav.Packet, place int) time.Duration {
	if packet.Dts() == astiav.NoPtsValue || d.Stream.IsUntimed {
		return d.Stream.Fields(2 * int64(place))
	}
	return d.Stream.Span(packet.Dts())
}

// NeedsPacing is true where a live input can be read faster than it plays.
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

// Stop ends a read on another goroutine, and leaves the demuxer good only for closing.
func (d *Demuxer) Stop() {
	d.cancel(nil)
	if d.input.IsPipe() { // its read ends only so
		d.input.Close()
	}
}

func (d *Demuxer) dropAhead() {
	for _, packet := range d.ahead {
		packet.Free()
	}
	d.ahead = nil
}

// Close does nothing for a nil demuxer.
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
	// A camera that is not told may keep the session, of which it has few.
	d.interrupter.Resume()
	defer time.AfterFunc(grace, d.interrupter.Interrupt).Stop()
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
