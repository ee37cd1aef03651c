package video

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source"
)

const (
	// serverTimeout bounds the opening of a session, and each write.
	serverTimeout = 5 * time.Second
	retryPause    = 500 * time.Millisecond
	// filePatience is how long a file waits for a server that takes nothing. A live input waits for ever.
	filePatience = 30 * time.Second
	// teardownGrace is how long the end of a session may take.
	teardownGrace = 200 * time.Millisecond
)

var errStalled = fmt.Errorf("the server has taken nothing for %v", serverTimeout)

// sender takes a publisher's packets to the server, over TCP. It opens a new session after each fault.
type sender struct {
	*publisher
	parameters *astiav.CodecParameters
	timeBase   astiav.Rational
	// lastSent is when the server last took a packet, or when the sender started.
	lastSent time.Time
	// hasConnected is set once a session has opened. fault is the fault that the user was last told of, until the server
	// takes a packet again.
	hasConnected bool
	fault        string
}

// run sends until the packets end or the publisher stops. It returns any failure.
func (s *sender) run() error {
	s.lastSent = time.Now()
	for s.await() {
		err := s.sendSession()
		switch {
		case err == nil || s.ctx.Err() != nil:
			return nil //nolint:nilerr // a session that was stopped has not failed
		// A server that has accepted the password may refuse it while it starts up again.
		case errors.Is(err, source.ErrUnauthorized) && !s.hasConnected:
			return err
		case !s.isLive && time.Since(s.lastSent) > filePatience:
			return fmt.Errorf("gave up after %v: %w", filePatience, err)
		}
		if s.fault == "" || errors.Is(err, source.ErrUnauthorized) && s.fault != err.Error() {
			s.fault = err.Error()
			s.note("%v; trying again", s.WrapError(err))
		}
		s.sleep(retryPause)
	}
	return nil
}

func (s *sender) sleep(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-s.ctx.Done():
	}
}

// sendSession opens a session, and sends packets from a keyframe on. It returns nil after the last packet.
func (s *sender) sendSession() error {
	interrupter := astiav.NewIOInterrupter()
	defer interrupter.Free()
	var muxer *ffmpeg.Muxer
	err := within(s.ctx, serverTimeout, interrupter, func() (err error) {
		muxer, err = ffmpeg.OpenMuxer(ffmpeg.MuxerConfig{
			Format: "rtsp", URL: s.address.String(), Parameters: s.parameters, TimeBase: s.timeBase,
			Options: map[string]string{"rtsp_transport": "tcp"}, Interrupter: interrupter,
		})
		return err
	})
	if errors.Is(err, astiav.ErrHttpUnauthorized) || errors.Is(err, astiav.ErrHttpForbidden) {
		return source.ErrUnauthorized
	}
	if err != nil {
		return err
	}
	s.hasConnected = true
	// A failure of the teardown loses nothing.
	defer func() { _ = within(context.Background(), teardownGrace, interrupter, muxer.Close) }()

	var pace pacer
	for next, ok := s.take(); ok; next, ok = s.take() {
		if pace.began.IsZero() && !next.isKey {
			continue
		}
		due := pace.due(time.Duration(float64(next.pts) * s.timeBase.Float64() * float64(time.Second)))
		if !s.isLive {
			s.sleep(time.Until(due))
		}
		if err := within(s.ctx, serverTimeout, interrupter, func() error { return send(muxer, next) }); err != nil {
			return err
		}
		s.lastSent = time.Now()
		if s.fault != "" {
			s.fault = ""
			s.note("publishing to %s works again", s.name)
		}
	}
	return nil
}

func send(muxer *ffmpeg.Muxer, p packet) error {
	encoded := astiav.AllocPacket()
	defer encoded.Free()
	if err := encoded.FromData(p.data); err != nil {
		return err
	}
	encoded.SetPts(p.pts)
	encoded.SetDts(p.pts)
	if p.isKey {
		encoded.SetFlags(astiav.NewPacketFlags(astiav.PacketFlagKey))
	}
	return muxer.Write(encoded)
}

// within makes a call of FFmpeg, and interrupts it when the context ends or the limit has passed.
func within(ctx context.Context, limit time.Duration, interrupter *astiav.IOInterrupter, call func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errStalled)
	defer cancel()
	interrupter.Resume()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		interrupter.Interrupt()
		close(interrupted)
	})
	err := call()
	if stop() {
		return err
	}
	<-interrupted // the interrupter must not be freed before this
	if err != nil {
		return context.Cause(ctx)
	}
	return nil
}

// pacer plays a file in real time.
type pacer struct {
	// began is when the video's time was 0. It is the zero value before the first packet.
	began time.Time
}

// due returns when the packet with a time should be sent. After a delay the pace starts afresh, so that no burst
// follows.
func (p *pacer) due(at time.Duration) time.Time {
	const maxBurst = time.Second
	if p.began.IsZero() || time.Since(p.began.Add(at)) > maxBurst {
		p.began = time.Now().Add(-at)
	}
	return p.began.Add(at)
}
