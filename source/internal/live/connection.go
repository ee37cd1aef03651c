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

// concealingCodecs lists the codecs whose decoders use error concealment to make up a picture that lacks its
// references.
var concealingCodecs = []string{"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}

// connection plays one demuxer.
type connection struct {
	*Player
	demuxer    *demux.Demuxer
	decoder    decode.Decoder
	timestamps decode.Timestamps
	// isFlowing is set once the connection has given a picture. hasReferences is set while the decoder has the reference
	// pictures that the next packet needs.
	isFlowing, hasReferences bool
	isOnHardware, isThreaded bool
}

// play decodes packets until the connection ends, which it reports as a fault.
func (c *connection) play(ctx context.Context) (err error) {
	if c.decoder, err = c.Host.OpenDecoder(1); err != nil {
		return err
	}
	defer func() { c.decoder.Close() }()
	packets := startReceiver(c.demuxer, &c.history, c.Tap)
	defer packets.stop()
	for lastPicture := time.Now(); ; {
		a, err := packets.next()
		if err != nil {
			cancelled := context.Cause(ctx)
			drainErr := c.drain()
			return cmp.Or(cancelled, drainErr, error(fault{err}))
		}
		before := c.clock.count
		err = c.decode(a)
		a.Free()
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		// Packets that keep coming but give no picture are a fault. With UDP, which has no connection to lose, that is the
		// only sign of a change of codec.
		limit := c.Input.Timeout()
		if c.isFlowing && c.hasReferences {
			limit = min(limit, demux.MinTimeout)
		}
		if c.clock.count > before || a.skipped > 0 {
			lastPicture = a.at
		} else if c.Input.Remote != nil && a.at.Sub(lastPicture) > limit {
			cause := cmp.Or(c.failure, errors.New("there was no keyframe"))
			return fault{fmt.Errorf("no picture could be decoded for %v: %w", limit, cause)}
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
	if !c.hasReferences {
		conceals := slices.Contains(concealingCodecs, c.demuxer.Stream.Codec)
		c.hasReferences = !conceals || a.Flags().Has(astiav.PacketFlagKey)
	}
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

// catchUp prepares the decoder for a packet that follows dropped packets.
func (c *connection) catchUp() error {
	c.hasReferences = false
	if err := c.drain(); err != nil {
		return err
	}
	// Each decoder thread adds a frame of latency, so threads are the last resort. The first lag may be due only to
	// start-up.
	c.lagged++
	if c.lagged < 2 || c.isOnHardware || c.isThreaded || !c.isFlowing {
		return nil
	}
	threaded, err := c.Host.OpenDecoder(c.Threads)
	if err != nil {
		return err
	}
	c.decoder.Close()
	c.decoder = threaded
	c.isThreaded = true
	return nil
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

// noteFailure records a packet that did not decode. Before the first picture that is not damage, because a connection
// may start in the middle of a GOP.
func (c *connection) noteFailure(err error) error {
	c.failure = err
	if !c.isFlowing {
		return nil
	}
	return c.Host.NoteDamage(err.Error())
}

func (c *connection) take(picture *decode.Picture) error {
	stamp := c.stamp(picture)
	c.Tap.noteShown(stamp)
	c.isOnHardware = picture.ByHardware
	c.failure = nil
	if !c.isFlowing {
		c.isFlowing = true
		c.Host.OnFirstPicture(picture)
	}
	if picture.Damaged {
		damage := fmt.Sprintf("the picture at %.3f s has errors", stamp.Time.Seconds())
		if err := c.Host.NoteDamage(damage); err != nil {
			picture.Release()
			return err
		}
	}
	frame := index.Frame{Number: stamp.Number, Time: stamp.Time, Until: stamp.Time + c.clock.step, Key: stamp.Keyframe}
	repeats := c.Selector.Take(frame)
	if repeats == 0 {
		picture.Release()
	} else {
		stamp.Dropped, stamp.Gap = c.dropped, c.gap
		c.dropped, c.gap = 0, false
		if err := c.Host.Emit(picture, stamp); err != nil {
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
	before := c.clock
	skipped := c.skipped
	// A picture that a drain brings out was already in the decoder, so only skipped B-frames can come before it.
	if !c.hasReferences {
		skipped = min(skipped, c.clock.missingBefore(stamp))
	}
	jumped := c.clock.next(&stamp, skipped)
	c.countSkipped(before, skipped)
	isResized := before.count > 0 && picture.Crop.Size() != c.size
	c.gap = c.gap || jumped || isResized
	c.size = picture.Crop.Size()
	return stamp
}

// countSkipped adds to dropped the skipped pictures that the selection would have kept.
func (c *connection) countSkipped(before clock, skipped int) {
	step := (c.clock.time - before.time) / time.Duration(skipped+1)
	for i := range skipped {
		at := before.time + time.Duration(i+1)*step
		c.dropped += c.Selector.Peek(index.Frame{Number: before.count + i, Time: at, Until: at + step})
	}
	c.skipped -= skipped
}
