package video

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"net/url"
	"sync"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

const (
	// maxQueuedBytes bounds the packets that wait for the server. A file then waits for room. Live packets are dropped,
	// as they are once the oldest has waited for maxLiveDelay.
	maxQueuedBytes = 8 << 20
	maxLiveDelay   = time.Second
	// liveGrace is how long an ended live stream may take to send its last packets, and stopGrace how long a stopped
	// publisher is waited for. A name lookup cannot be interrupted.
	liveGrace, stopGrace = 300 * time.Millisecond, 300 * time.Millisecond
)

// errStopped is the cause with which a publisher stops without a failure.
var errStopped = errors.New("the publisher has stopped")

// packet is an encoded picture.
type packet struct {
	data  []byte
	pts   int64
	isKey bool
	// queued is when the packet was made.
	queued time.Time
}

// publisher is a destination that queues packets for a [sender], which takes them to an RTSP server on a goroutine of
// its own.
type publisher struct {
	group   *atomicfile.Group
	address *url.URL
	// name is the address without its secrets.
	name   string
	video  *File
	isLive bool
	// ctx ends when the sender has stopped or must stop, and its cause says why. done is closed once the sender has
	// stopped. It is nil if none was started.
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	queue   []packet
	bytes   int
	// needsKeyframe is set after packets have been dropped. hasEnded is set once no more will come.
	needsKeyframe, hasEnded bool
	// notes waits for the sink's goroutine, on which a sink's user expects to be called.
	notes []string
}

func newPublisher(group *atomicfile.Group, address *url.URL) *publisher {
	p := &publisher{group: group, address: address, name: redact.URL(address.String())}
	p.video = &File{output: p, lastFrame: -1}
	p.changed.L = &p.mu
	p.ctx, p.cancel = context.WithCancelCause(group.Context)
	context.AfterFunc(p.ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changed.Broadcast()
	})
	return p
}

// AddOrigin does nothing, since a stream replaces no file.
func (*publisher) AddOrigin(atomicfile.Origin) {}

// WrapError adds the address to an error. It returns nil for nil.
func (p *publisher) WrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("publishing to %s: %w", p.name, err)
}

func (p *publisher) openEncoder(size image.Point, rate float64, isLive bool) (*ffmpeg.Encoder, error) {
	p.isLive = isLive
	start := func(parameters *astiav.CodecParameters, timeBase astiav.Rational) (ffmpeg.PacketWriter, error) {
		s := &sender{publisher: p, parameters: astiav.AllocCodecParameters(), timeBase: timeBase}
		if err := parameters.Copy(s.parameters); err != nil {
			s.parameters.Free()
			return nil, err
		}
		p.done = make(chan struct{})
		go func() {
			defer close(p.done)
			defer s.parameters.Free()
			p.stop(s.run())
		}()
		return p, nil
	}
	return ffmpeg.NewStreamEncoder(start, size, rate)
}

// stop ends the sending, with a failure or with nil.
func (p *publisher) stop(failure error) {
	if failure == nil {
		failure = errStopped
	}
	p.cancel(failure)
}

// failure returns why the sender has failed, or nil. The end of the job's context is no failure of the sender.
func (p *publisher) failure() error {
	cause := context.Cause(p.ctx)
	if errors.Is(cause, errStopped) || errors.Is(cause, context.Cause(p.group.Context)) {
		return nil
	}
	return cause
}

// Write implements [ffmpeg.PacketWriter]. It never waits for a live input.
func (p *publisher) Write(encoded *astiav.Packet) error {
	next := packet{
		data: bytes.Clone(ffmpeg.PacketBytes(encoded)), pts: encoded.Pts(),
		isKey: encoded.Flags().Has(astiav.PacketFlagKey), queued: time.Now(),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.isLive && p.bytes > maxQueuedBytes && p.ctx.Err() == nil {
		p.changed.Wait()
	}
	if p.ctx.Err() != nil {
		return p.failure()
	}
	if p.isLive && len(p.queue) > 0 && (p.bytes > maxQueuedBytes || time.Since(p.queue[0].queued) > maxLiveDelay) {
		p.queue, p.bytes, p.needsKeyframe = nil, 0, true
	}
	if p.needsKeyframe && !next.isKey {
		return nil
	}
	p.needsKeyframe = false
	p.queue = append(p.queue, next)
	p.bytes += len(next.data)
	p.changed.Broadcast()
	return nil
}

// Close implements [ffmpeg.PacketWriter]. It does not wait for the queue to be sent.
func (p *publisher) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hasEnded = true
	p.changed.Broadcast()
	return nil
}

// await waits for a packet to be queued. It reports false if there will be none.
func (p *publisher) await() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.awaitLocked()
}

func (p *publisher) awaitLocked() bool {
	for len(p.queue) == 0 && !p.hasEnded && p.ctx.Err() == nil {
		p.changed.Wait()
	}
	return len(p.queue) > 0 && p.ctx.Err() == nil
}

// take waits for the next packet. It reports false if there will be none.
func (p *publisher) take() (packet, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.awaitLocked() {
		return packet{}, false
	}
	next := p.queue[0]
	p.queue[0] = packet{}
	p.queue = p.queue[1:]
	p.bytes -= len(next.data)
	p.changed.Broadcast()
	return next, true
}

func (p *publisher) note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *publisher) giveNotes() {
	p.mu.Lock()
	notes := p.notes
	p.notes = nil
	p.mu.Unlock()
	for _, note := range notes {
		p.group.Note("%s", note)
	}
}

// end lets the stream of a finished file play out, and stops any other.
func (p *publisher) end(ending atomicfile.Ending, encodeErr error) error {
	switch {
	case ending == atomicfile.Discard || encodeErr != nil:
		p.stop(nil)
	case p.isLive || ending == atomicfile.KeepPartial:
		time.AfterFunc(liveGrace, func() { p.stop(nil) })
	}
	return p.WrapError(encodeErr)
}

// wait waits for an ended stream to play out.
func (p *publisher) wait() error {
	<-p.ctx.Done()
	if p.done != nil {
		select {
		case <-p.done:
		case <-time.After(stopGrace):
		}
	}
	p.giveNotes()
	if cause := context.Cause(p.ctx); !p.isLive && !errors.Is(cause, errStopped) {
		return p.WrapError(cause) // a file's stream was cut short, even if by the job's end
	}
	return p.WrapError(p.failure())
}
