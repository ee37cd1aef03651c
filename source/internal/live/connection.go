package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
)

// concealingCodecs are those whose decoders may make up a picture that lacks its references.
var concealingCodecs = []string{"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}

// connection plays one demuxer.
type connection struct {
	*Player
	demuxer    *demux.Demuxer
	decoder    decode.Decoder
	timestamps decode.Timestamps
	// isFlowing is set from the first picture, and hasReferences while the decoder has what the next packet needs.
	isFlowing, hasReferences bool
	isOnHardware, isThreaded bool
}

// play goes on to the connection's end, which is a fault.
func (c *connection) play(ctx context.Context) (err error) {
	if c.decoder, err = c.Host.OpenDecoder(1); err != nil {
		return err
	}
	defer func() { c.decoder.Close() }()
	packets := startReceiver(c.demuxer, &c.history)
	defer packets.stop()
	for lastPicture := time.Now(); ; {
		a, err := packets.next()
		if err != nil {
			return cmp.Or(context.Cause(ctx), c.drain(), error(fault{err}))
		}
		before := c.clock.count
		err = c.decode(a)
		a.Free()
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		// Where there is no connection to lose, as with UDP, this is how a change of codec shows.
		limit := c.Input.Timeout()
		if c.isFlowing && c.hasReferences {
			limit = min(limit, demux.MinTimeout)
		}
		if c.clock.count > before || a.skipped > 0 {
			lastPicture = a.at
		} else if c.Input.Remote != nil && a.at.Sub(lastPicture) > limit {
			return fault{fmt.Errorf("no picture could be decoded for %v: %w", limit, cmp.Or(c.failure, errors.New("there was no keyframe")))}
		}
	}
}

func (c *connection) decode(a arrival) error {
	if a.damage != "" {
		if err := c.noteFailure(errors.New(a.damage)); err != nil {
			return err
		}
	}
	if c.isFlowing {
		c.skipped += a.skipped
	}
	if a.skipped > 0 {
		if err := c.catchUp(); err != nil {
			return err
		}
	}
	c.hasReferences = c.hasReferences || a.Flags().Has(astiav.PacketFlagKey) || !slices.Contains(concealingCodecs, c.demuxer.Stream.Codec)
	if !c.hasReferences {
		if c.isFlowing {
			c.skipped++
		}
		return nil
	}
	if err := c.decoder.Send(a.Packet, true); err != nil {
		return err
	}
	return c.receive()
}

// catchUp readies the decoder for a packet that follows skipped ones.
func (c *connection) catchUp() error {
	c.hasReferences = false
	if err := c.drain(); err != nil {
		return err
	}
	// Threads hold back a frame each, so they are the last resort. Once may be only the start.
	c.lagged++
	if c.lagged < 2 || c.isOnHardware || c.isThreaded || !c.isFlowing {
		return nil
	}
	threaded, err := c.Host.OpenDecoder(c.Threads)
	if err == nil {
		c.decoder.Close()
		c.decoder, c.isThreaded = threaded, true
	}
	return err
}

func (c *connection) drain() error {
	if err := c.decoder.Drain(); err != nil {
		return err
	}
	return c.receive()
}

// receive takes every picture that the decoder has ready.
func (c *connection) receive() error {
	for {
		picture, err := c.decoder.Receive()
		switch {
		case err == nil:
			err = c.take(picture)
		case decode.IsDamage(err):
			err = c.noteFailure(err)
		case errors.Is(err, decode.ErrNeedsPacket), errors.Is(err, io.EOF):
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// noteFailure does not count what comes of joining a stream in the middle.
func (c *connection) noteFailure(err error) error {
	if c.failure = err; !c.isFlowing {
		return nil
	}
	return c.Host.NoteDamage(err.Error())
}

func (c *connection) take(picture *decode.Picture) error {
	stamp := c.stamp(picture)
	c.isOnHardware, c.failure = picture.ByHardware, nil
	if !c.isFlowing {
		c.isFlowing = true
		c.Host.Flowing(picture)
	}
	if picture.Damaged {
		if err := c.Host.NoteDamage(fmt.Sprintf("the picture at %.3f s has errors", stamp.Time.Seconds())); err != nil {
			picture.Release()
			return err
		}
	}
	if c.Selector.Take(index.Frame{Number: stamp.Number, Time: stamp.Time, Until: stamp.Time + c.clock.step, Key: stamp.Keyframe}) == 0 {
		picture.Release()
	} else {
		stamp.Dropped, stamp.Gap = c.dropped, c.gap
		c.dropped, c.gap = 0, false
		if err := c.Host.Give(picture, stamp); err != nil {
			return err
		}
	}
	if c.Selector.Done() {
		return errSelectionDone
	}
	return nil
}

// stamp numbers and times a picture, and notes a gap before it.
func (c *connection) stamp(picture *decode.Picture) interop.Stamp {
	stamp := interop.Stamp{Keyframe: picture.Key, Received: picture.Arrival()}
	if pts := c.timestamps.Of(picture); pts != astiav.NoPtsValue && !c.demuxer.Stream.IsUntimed {
		stamp.PTS, stamp.HasPTS = c.demuxer.Stream.Span(pts), true
	}
	before, skipped := c.clock, c.skipped
	if !c.hasReferences { // it was still in the decoder, and only skipped B-frames come before it
		skipped = min(skipped, c.clock.missingBefore(stamp))
	}
	jumped := c.clock.next(&stamp, skipped)
	c.countSkipped(before, skipped)
	c.gap = c.gap || jumped || before.count > 0 && picture.Crop.Size() != c.size
	c.size = picture.Crop.Size()
	return stamp
}

// countSkipped finds how many of the pictures that were never decoded had been selected.
func (c *connection) countSkipped(before clock, skipped int) {
	step := (c.clock.time - before.time) / time.Duration(skipped+1)
	for i := range skipped {
		at := before.time + time.Duration(i+1)*step
		c.dropped += c.Selector.Peek(index.Frame{Number: before.count + i, Time: at, Until: at + step})
	}
	c.skipped -= skipped
}
