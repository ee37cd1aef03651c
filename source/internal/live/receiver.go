package live

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

const (
	// If the decoder is maxLag behind when a keyframe arrives, it skips to that keyframe. Beyond hardMaxLag or
	// maxLagBytes, the queue is dropped without waiting for a keyframe.
	maxLag                  = 200 * time.Millisecond
	hardMaxLag, maxLagBytes = 10 * time.Second, 64 << 20

	// catchUpSpeed is how much faster than real time a playlist's segments are played, so that a stall leaves no lasting
	// delay.
	catchUpSpeed = 1.2
)

// arrival is a packet with the time that it came. Whoever takes it from the receiver must free the packet.
type arrival struct {
	*astiav.Packet
	at time.Time
	// skipped counts the packets that were dropped just before this packet.
	skipped int
	damage  string
}

// receiver reads a live input as fast as it comes, so that no delay builds up in sockets while the decoder is busy.
type receiver struct {
	demuxer *demux.Demuxer
	history *history
	tap     *Tap
	ended   chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	waiting []arrival
	bytes   int
	err     error
}

func startReceiver(d *demux.Demuxer, h *history, tap *Tap) *receiver {
	r := &receiver{demuxer: d, history: h, tap: tap, ended: make(chan struct{})}
	r.changed.L = &r.mu
	go func() {
		defer close(r.ended)
		tap.begin(d)
		err := r.receive()
		tap.end()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
		r.changed.Signal()
	}()
	return r
}

func (r *receiver) receive() error {
	d := r.demuxer
	pace := Pacer{bursts: d.IsPlaylist(), defaultStep: d.Stream.FrameTime()}
	var first *fingerprint
	for place, isRepeating := 0, true; ; place++ {
		packet, err := d.Read()
		if errors.Is(err, io.EOF) && first != nil {
			r.history.first = first
		}
		if err != nil {
			return err
		}
		// A web server may send a file as slowly as a camera would. Such a file is recognized when it ends, and the next
		// connection starts with the same packet.
		if place == 0 && d.MayBeSlowFile() {
			first = new(fingerprintOf(packet))
			if before := r.history.first; before != nil && *before == *first {
				packet.Free()
				return errReplayed
			}
		}
		if d.IsPlaylist() {
			current := fingerprintOf(packet)
			isRepeating = isRepeating && slices.Contains(r.history.played, current)
			if isRepeating {
				packet.Free()
				continue
			}
			r.history.add(current)
		}
		at := time.Now()
		if d.NeedsPacing() {
			at = pace.Due(d.DecodeTime(packet, place))
			if !Sleep(d.Context(), time.Until(at)) {
				packet.Free()
				return context.Cause(d.Context())
			}
		}
		ffmpeg.SetArrival(packet, at)
		r.tap.add(packet)
		r.add(arrival{Packet: packet, at: at, damage: d.TakeDamage()})
	}
}

func (r *receiver) add(a arrival) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) > 0 {
		lag := time.Since(r.waiting[0].at)
		skipsToKey := lag > maxLag && a.Flags().Has(astiav.PacketFlagKey)
		if skipsToKey || lag > hardMaxLag || r.bytes > maxLagBytes {
			a.skipped = r.discard()
		}
	}
	r.waiting = append(r.waiting, a)
	r.bytes += a.Size()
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

// next waits for a packet. After the last packet it returns the error that ended the reading.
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
	r.waiting = r.waiting[1:]
	r.bytes -= a.Size()
	return a, nil
}

// stop ends the reading, and frees the waiting packets. Afterwards the demuxer can only be closed.
func (r *receiver) stop() {
	r.demuxer.Stop()
	<-r.ended
	r.discard()
}
