package source

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

const (
	// A decoder that is maxLag behind when a keyframe arrives skips to it. One that is beyond the others does not wait for one.
	maxLag                  = 200 * time.Millisecond
	longestLag, mostLagging = 10 * time.Second, 64 << 20

	// catchUp is how much faster than real time a playlist's segments are played, so that a stall leaves no lasting delay.
	catchUp = 1.2
)

// arrival is a packet, which its taker frees.
type arrival struct {
	*astiav.Packet
	at time.Time
	// skipped counts the packets that were let go just before it.
	skipped int
	damage  string
}

// receiver reads a live input as fast as it comes, so that no delay builds up in sockets while the decoder is busy.
type receiver struct {
	demuxer *demuxer
	// damage belongs to the reading goroutine.
	damage string
	ended  chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	waiting []arrival
	bytes   int
	err     error
}

func startReceiver(d *demuxer) *receiver {
	r := &receiver{demuxer: d, ended: make(chan struct{})}
	r.changed.L, d.damaged = &r.mu, func(what string) { r.damage = what }
	go func() {
		defer close(r.ended)
		err := r.receive()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
		r.changed.Signal()
	}()
	return r
}

func (r *receiver) receive() error {
	d := r.demuxer
	pace := pacer{bursts: d.isPlaylist(), usual: time.Duration(float64(time.Second) / d.rate.Float64())}
	// A file that a web server sends as slowly as a camera shows itself by ending, and then starting as it did before.
	mayBeFile := d.connection.Web != nil && !d.isPlaylist() && !d.isMultipart()
	var first *mark
	for repeating := true; ; {
		packet, err := d.read()
		if errors.Is(err, io.EOF) && first != nil {
			d.location.first = first
		}
		if err != nil {
			return err
		}
		if mayBeFile && first == nil {
			first = new(markOf(packet))
			if before := d.location.first; before != nil && *before == *first {
				packet.Free()
				return errReplayed
			}
		}
		if played := &d.location.played; d.isPlaylist() {
			mark := markOf(packet)
			if repeating = repeating && slices.Contains(*played, mark); repeating {
				packet.Free()
				continue
			}
			played.add(mark)
		}
		at := time.Now()
		if d.needsPacing {
			if at = pace.due(d.decodeTime(packet)); !sleep(d.ctx, time.Until(at)) {
				packet.Free()
				return context.Cause(d.ctx)
			}
		}
		ffmpeg.SetArrival(packet, at)
		r.add(arrival{Packet: packet, at: at, damage: r.damage})
		r.damage = ""
	}
}

func (r *receiver) add(a arrival) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		lag := time.Since(r.waiting[0].at)
		if lag > maxLag && a.Flags().Has(astiav.PacketFlagKey) || lag > longestLag || r.bytes > mostLagging {
			a.skipped = r.discard()
		}
	}
	r.waiting, r.bytes = append(r.waiting, a), r.bytes+a.Size()
	r.changed.Signal()
}

func (r *receiver) discard() (count int) {
	for _, old := range r.waiting {
		count += 1 + old.skipped
		old.Free()
	}
	r.waiting, r.bytes = nil, 0
	return count
}

// next waits for a packet. After the last it says why there are no more.
func (r *receiver) next() (arrival, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.waiting) == 0 {
		if r.err != nil {
			return arrival{}, r.err
		}
		r.changed.Wait()
	}
	a := r.waiting[0]
	r.waiting, r.bytes = r.waiting[1:], r.bytes-a.Size()
	return a, nil
}

// stop leaves the demuxer good only for closing.
func (r *receiver) stop() {
	r.demuxer.cancel(nil)
	if r.demuxer.location.IsPipe() { // its read ends only so
		r.demuxer.location.Close()
	}
	<-r.ended
	r.discard()
}

// pacer plays what can be read faster than it was filmed.
type pacer struct {
	bursts bool
	// usual is the step where timestamps stand still.
	usual time.Duration
	at    time.Time
	last  time.Duration
}

// due returns when to give out what has that timestamp.
func (p *pacer) due(timestamp time.Duration) time.Time {
	const longestStep = 10 * time.Second
	step, now := timestamp-p.last, time.Now()
	if p.last = timestamp; step < 0 || step > longestStep {
		step = 0
	} else if step == 0 {
		step = p.usual
	}
	if p.bursts {
		step = time.Duration(float64(step) / catchUp)
	}
	if first := p.at.IsZero(); first || p.bursts && p.at.Add(step).Before(now) {
		p.at, step = now, 0
	}
	p.at = p.at.Add(step)
	return p.at
}

// sleep reports whether the context outlasted it.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
