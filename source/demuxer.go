package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// mostBadReads in a row end an input whose demuxer never finds its way again.
const mostBadReads = 100

// demuxer gives the packets of one video stream.
type demuxer struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	location    *location
	connection  *avio.Connection
	format      *astiav.FormatContext
	interrupter *astiav.IOInterrupter
	stream      *astiav.Stream
	notes       ffmpeg.Notes
	damaged     func(string)
	cleanup     []func()
	// stuck, if not nil, waits for a call that was left behind.
	stuck <-chan error

	// These are copied from the stream, which reading may change while another goroutine decodes.
	parameters             *astiav.CodecParameters
	timeBase, rate, aspect astiav.Rational
	facts                  ffmpeg.StreamFacts
	info                   Info
	decoderKey             string
	// isDownload is set for a file on the web. Its connection times each wait, and retries.
	isDownload bool
	// ahead holds the packets that were read to tell whether the input is live, and afterAhead what ended those, if anything.
	ahead      []*astiav.Packet
	afterAhead error
	// needsPacing is set where a live input can be read faster than it plays, and finite where its end is no fault.
	needsPacing, finite bool

	progress
	tape    *tape
	failure error
}

// progress is what a demuxer has given so far.
type progress struct {
	// packets counts those before the next one to be read.
	packets int
	// began and reached are the decoding times of the first packet and of the latest.
	began, reached time.Duration
	timing         timing
}

func (d *demuxer) passed(packet *astiav.Packet) {
	d.timing.note(packet)
	if d.packets, d.reached = d.packets+1, d.decodeTime(packet); d.packets == 1 {
		d.began = d.reached
	}
}

// read returns the next packet, which the caller frees, or io.EOF. A failure is for good.
func (d *demuxer) read() (*astiav.Packet, error) {
	if d.failure != nil {
		return nil, d.failure
	}
	if len(d.ahead) > 0 {
		packet := d.ahead[0]
		d.ahead = d.ahead[1:]
		return packet, nil
	}
	if d.afterAhead != nil {
		return nil, d.afterAhead
	}
	next := d.nextPacket
	if d.tape != nil {
		next = d.tapedPacket
	}
	packet, err := next()
	if !errors.Is(err, io.EOF) {
		d.failure = err
	}
	return packet, err
}

func (d *demuxer) nextPacket() (*astiav.Packet, error) {
	packet, start := astiav.AllocPacket(), time.Now()
	for bad := 0; bad < mostBadReads; packet.Unref() {
		err := d.call(start, d.location.reading.limit(), func() error { return d.readFrame(packet) })
		if failure := cmp.Or(context.Cause(d.ctx), d.readerFailure(err)); failure != nil {
			d.cleanup = append(d.cleanup, packet.Free) // the call may still have it
			return nil, failure
		}
		message := d.notes.Take()
		if failure := d.checkParts(err); failure != nil {
			packet.Free()
			return nil, failure
		}
		if message != "" && message != pastDASHsEnd {
			d.damaged(message)
		}
		switch {
		case err == nil && packet.StreamIndex() == d.stream.Index():
			d.passed(packet)
			d.location.reading.waited(time.Since(start))
			if packet.Flags().Has(astiav.PacketFlagCorrupt) {
				d.damaged("a packet is incomplete or corrupt")
			}
			return packet, nil
		case err == nil:
		case errors.Is(err, astiav.ErrEof):
			bad = mostBadReads
		case errors.Is(err, astiav.ErrInvaliddata), errors.Is(err, astiav.ErrEagain):
			d.damaged(err.Error())
			bad++
		case errors.Is(err, ffmpeg.ErrNoMemory): // FFmpeg's answer to a size that cannot be
			d.damaged("a packet claims more bytes than can be held")
			bad++
		case !ffmpeg.ReadFailed(d.format): // a complaint about the bytes, not a failure to get them
			d.damaged("the file ends early")
			bad = mostBadReads
		default:
			packet.Free()
			return nil, fmt.Errorf("reading: %w", err)
		}
	}
	packet.Free()
	if d.isDownload && d.connection.Web.EndsByClosing && !d.isPlaylist() && (d.info.Duration == 0 || d.reached < d.info.Duration-time.Second) {
		d.damaged("the server gave no length, and the download may have been cut short")
	}
	if d.isMP4() && d.packets < ffmpeg.IndexLength(d.stream) {
		d.damaged(fmt.Sprintf("the file ends after %d of the %d packets in its index", d.packets, ffmpeg.IndexLength(d.stream)))
	}
	return nil, io.EOF
}

func (d *demuxer) readFrame(packet *astiav.Packet) error {
	err := d.format.ReadFrame(packet)
	if !d.isCamera() {
		return err
	}
	for errors.Is(err, astiav.ErrEagain) && sleep(d.ctx, 2*time.Millisecond) {
		err = d.format.ReadFrame(packet)
	}
	if err != nil {
		return err
	}
	// The camera's own buffers are unmapped when it is closed, and frames outlive that.
	return ffmpeg.CopyData(packet)
}

// seek goes to the keyframe at or before a timestamp.
func (d *demuxer) seek(dts int64) error {
	return d.call(time.Now(), d.location.reading.limit(), func() error {
		return d.format.SeekFrame(d.stream.Index(), dts, astiav.NewSeekFlags(astiav.SeekFlagBackward))
	})
}

// explain leaves out what FFmpeg makes of being interrupted.
func (d *demuxer) explain(err error) error { return cmp.Or(context.Cause(d.ctx), d.notes.Explain(err)) }

// readerFailure waits for FFmpeg to fail too, since it may still hold good bytes from before.
func (d *demuxer) readerFailure(err error) error {
	if err == nil {
		return nil
	}
	return d.connection.Failure()
}

// dashSlack is how much shorter than its manifest says a whole video may be, as when its sound goes on.
const dashSlack = 500 * time.Millisecond

// pastDASHsEnd is what FFmpeg logs once it has asked a whole video for one segment more.
const pastDASHsEnd = "Error when loading first fragment of playlist"

// checkParts follows each read, and is given what that returned. A part that could not be had fails a download, which
// may do better another time, and is damage to a camera's stream or to files.
func (d *demuxer) checkParts(result error) error {
	played := d.reached - d.began + time.Duration(float64(time.Second)/d.rate.Float64())
	switch loss := d.connection.TakeLoss(errors.Is(result, astiav.ErrEof) && played < d.info.Duration-dashSlack); {
	case loss == nil:
	case d.isDownload:
		return d.location.Remote.Classify(loss, 0)
	default:
		d.damaged(loss.Error())
	}
	return nil
}

func (d *demuxer) isMP4() bool { return strings.HasPrefix(d.format.InputFormat().Name(), "mov,") }

func (d *demuxer) isCamera() bool { return d.location.Remote.IsCamera() }

func (d *demuxer) isPlaylist() bool {
	return slices.Contains([]string{"hls", "dash"}, d.format.InputFormat().Name())
}

func (d *demuxer) span(ticks int64) time.Duration {
	return time.Duration(astiav.RescaleQ(ticks, d.timeBase, nanoseconds))
}

// decodeTime is that of the packet just read.
func (d *demuxer) decodeTime(packet *astiav.Packet) time.Duration {
	if packet.Dts() == astiav.NoPtsValue || d.untimed() {
		return time.Duration(astiav.RescaleQ(int64(d.packets-1), d.rate.Invert(), nanoseconds))
	}
	return d.span(packet.Dts())
}

func (d *demuxer) isImage() bool {
	name := d.format.InputFormat().Name()
	return name == "image2" || strings.HasSuffix(name, "_pipe")
}

// untimed reports a bare bitstream, whose timestamps FFmpeg has made up.
func (d *demuxer) untimed() bool {
	return d.format.InputFormat().Flags().Has(astiav.IOFormatFlagNotimestamps)
}

func (d *demuxer) frameRate() astiav.Rational {
	rates := []astiav.Rational{d.format.GuessFrameRate(d.stream, nil), d.stream.AvgFrameRate()}
	if d.untimed() {
		rates = []astiav.Rational{d.facts.CodedRate, d.stream.AvgFrameRate()}
	}
	for _, rate := range rates {
		// A rate of 1000 or more is the time base, showing through.
		if rate.Num() > 0 && rate.Den() > 0 && rate.Float64() < 1000 {
			return rate
		}
	}
	return astiav.NewRational(25, 1)
}

func (d *demuxer) timecode() string {
	all := []*astiav.Dictionary{d.stream.Metadata(), d.format.Metadata()}
	for _, stream := range d.format.Streams() {
		all = append(all, stream.Metadata())
	}
	for _, metadata := range all {
		if metadata == nil {
			continue
		}
		if entry := metadata.Get("timecode", nil, 0); entry != nil {
			return entry.Value()
		}
	}
	return ""
}

func (d *demuxer) close() {
	d.dropTape()
	if stuck := d.stuck; stuck != nil {
		d.stuck = nil
		go func() {
			<-stuck
			d.close()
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
	freePackets(d.ahead)
	d.notes.Free()
	d.interrupter.Free()
	for _, cleanup := range d.cleanup {
		cleanup()
	}
}
