package source

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// Reader yields one input's selected frames. Only one goroutine may use a Reader, but its frames may go to any
// goroutine.
type Reader struct {
	// OnChange, if set before Frames, reports the state of a live input. It is called with each fault that will be
	// retried, and with nil when pictures start to arrive. It runs on the goroutine that ranges over Frames.
	OnChange func(error)
	// Input, if set before Frames, goes into each frame's stamp. Readers that share a [Recorder] need different numbers.
	Input int

	opened
	ctx   context.Context
	asked Input
	// feed is set for an input that needs no decoder.
	feed *feed
	// demuxer is nil if the index came from the cache, and between a live input's connections.
	demuxer *demux.Demuxer
	session *schedule.Session
	// index is nil unless the stream was indexed before the reading. wasSeeked is set if an earlier reading in this
	// process skipped frames of the same file.
	index     *index.Index
	wasSeeked bool

	live bool
	// firstFault is why a live input did not open.
	firstFault error
	used       bool
}

// Open reads an input's headers. The context governs the reader's whole life. Errors do not repeat the input's name.
//
// A live input that is down still opens, and Frames waits for it. The same goes for a web address that may be live. If
// the address proves to be a file, it is read as a file, and Info no longer calls it live.
//
// An Input.Reader that cannot seek is read by a goroutine of its own, which ends when its current Read returns.
func (o *Opener) Open(ctx context.Context, in Input) (_ *Reader, err error) {
	r := &Reader{ctx: ctx, asked: in, live: o.config.isMarkedLive()}
	if r.opened, err = o.newOpened(in); err != nil {
		return nil, err
	}
	endOpening := o.pool.Expect()
	defer endOpening()
	if in.OwnFrames != nil || r.config.Raw != nil {
		err = r.openFeed(ctx, in)
	} else {
		err = r.openStream(in)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) openStream(in Input) (err error) {
	if r.input, err = r.config.locate(r.ctx, in); err != nil {
		return err
	}
	needsLength := r.config.Count > 0 || r.config.Exact
	if needsLength && (r.input.IsPipe() || r.input.IsLive()) {
		return errNoCount
	}
	if !r.input.IsLive() {
		r.index, r.wasSeeked = indexes.Get(r.ctx, r.input)
	}
	if r.index != nil {
		r.stream = r.index.Stream
		return r.startSession()
	}
	err = r.connect(r.input.Timeout())
	switch {
	case err != nil && !needsLength && r.newPlayer(nil).WaitsFor(r.ctx, err):
		r.live = true
		r.firstFault = err
		return nil
	case err != nil:
		return err
	case needsLength && r.live:
		return errNoCount
	case r.config.Exact:
		if err := r.buildIndex(0); err != nil {
			return err
		}
	}
	return r.startSession()
}

func (r *Reader) connect(limit time.Duration) (err error) {
	if r.demuxer, err = r.input.Open(r.ctx, limit); err != nil {
		return err
	}
	r.stream = r.demuxer.Stream
	r.live = r.input.IsLive()
	return nil
}

func (r *Reader) startSession() (err error) {
	request := schedule.Request{Threads: r.config.Threads, IsLive: r.live}
	if r.stream.IsStill {
		request.Threads = 1
	}
	if !r.live {
		info := r.Info()
		request.Work = r.config.estimateWork(info)
		request.Frames = info.Selected
	}
	r.session, err = r.openSession(request)
	return err
}

func (r *Reader) disconnect() {
	r.session.Close()
	r.demuxer.Close()
	r.session, r.demuxer = nil, nil
}

var errConsumerLeft = errors.New("the consumer left")

// Frames yields the selected frames in order. An error comes last. Frames can be ranged over once.
//
// The consumer must release each frame. A frame's pixels are read-only, because the decoder may still use them as a
// reference picture. [interop.Frame.Clone] makes a writable copy.
//
// A live input is opened again after each fault. If the loop is slower than the stream, the reader skips to keyframes.
func (r *Reader) Frames() iter.Seq2[*interop.Frame, error] {
	return func(yield func(*interop.Frame, error) bool) {
		var err error
		used := r.used
		r.used = true
		left := false
		emit := func(frame *interop.Frame) error {
			// A frame that is selected twice is shared by its second turn, and must not be written again.
			if r.Input != 0 && frame.Input != r.Input {
				frame.Input = r.Input
			}
			left = !yield(frame, nil)
			if left {
				return errConsumerLeft
			}
			return nil
		}
		switch {
		case used:
			err = errors.New("the reader is closed or has been read")
		case r.feed != nil:
			err = r.readFeed(emit)
		case r.live:
			err = r.readLive(emit)
		default:
			err = r.readFile(emit)
		}
		if err != nil && !left {
			yield(nil, err)
		}
	}
}

// emitFunc passes a frame to the consumer, and takes over the caller's reference. An error ends the reading.
type emitFunc func(*interop.Frame) error

// repeat emits a frame several times. The caller keeps its reference.
func (emit emitFunc) repeat(frame *interop.Frame, times int) error {
	for range times {
		if err := emit(frame.Retain()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) notify(fault error) {
	if r.OnChange != nil {
		r.OnChange(fault)
	}
}

// Route returns the route that the frames have taken. Whether the hardware can decode a stream is known only once the
// first frame has been decoded.
func (r *Reader) Route() Route { return r.route }

// Damage returns the first damage that the reader has found so far, or nil.
func (r *Reader) Damage() error { return r.damage }

// Warnings lists what the reader has had to approximate so far, such as a rotation that is not a quarter turn.
func (r *Reader) Warnings() []string { return r.warnings }

// Close frees the reader. Its frames stay valid. Close may be repeated.
func (r *Reader) Close() {
	r.disconnect()
	r.close()
	r.feed = nil
	r.used = true
}
