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

// Reader gives one input's selected frames. It is for one goroutine; the frames may go to any.
type Reader struct {
	// OnChange, if set before Frames, hears each fault that a live input will be retried after, and nil when its pictures
	// start to flow. It runs on the goroutine of the loop.
	OnChange func(error)

	opened
	ctx context.Context
	// feed is set for an input that needs no decoder.
	feed *feed
	// demuxer is nil where the index was cached, and between a live input's connections.
	demuxer *demux.Demuxer
	session *schedule.Session
	// index is nil unless the whole stream has been indexed. wasSeeked is set if the process has skipped in it before.
	index     *index.Index
	wasSeeked bool

	live bool
	// firstFault is why a live input did not open.
	firstFault error
	used       bool
}

// Open reads an input's headers. The context governs the reader's whole life. Errors do not repeat the input's name.
//
// A live input that is down still opens, and Frames waits for it. So does a web address that may be one. If that
// proves to be a file, it is read as a file, and Info no longer calls it live.
//
// An Input.Reader that cannot seek is read by a goroutine of its own, which ends when its current Read returns.
func (o *Opener) Open(ctx context.Context, in Input) (_ *Reader, err error) {
	r := &Reader{ctx: ctx, live: o.config.calledLive()}
	if r.opened, err = o.newOpened(in); err != nil {
		return nil, err
	}
	defer o.pool.Expect()()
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
		r.live, r.firstFault = true, err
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
	if r.demuxer, err = r.input.Open(r.ctx, limit); err == nil {
		r.stream, r.live = r.demuxer.Stream, r.input.IsLive()
	}
	return err
}

func (r *Reader) startSession() (err error) {
	request := schedule.Request{Threads: r.config.Threads, IsLive: r.live}
	if r.stream.IsStill {
		request.Threads = 1
	}
	if info := r.Info(); !r.live {
		request.Work, request.Frames = r.config.estimateWork(info), info.Selected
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

// Frames yields the selected frames in order, each the consumer's to release. An error comes last.
// It can be ranged over once.
//
// A live input is opened again after each fault. If the loop is slower than the stream, it skips to keyframes.
func (r *Reader) Frames() iter.Seq2[*interop.Frame, error] {
	return func(yield func(*interop.Frame, error) bool) {
		var err error
		used, left := r.used, false
		give := func(frame *interop.Frame) error {
			if left = !yield(frame, nil); left {
				return errConsumerLeft
			}
			return nil
		}
		switch r.used = true; {
		case used:
			err = errors.New("the reader is closed or has been read")
		case r.feed != nil:
			err = r.readFeed(give)
		case r.live:
			err = r.readLive(give)
		default:
			err = r.readFile(give)
		}
		if err != nil && !left {
			yield(nil, err)
		}
	}
}

// giver owns the frame that it is given. An error ends the reading.
type giver func(*interop.Frame) error

// repeat borrows the frame.
func (give giver) repeat(frame *interop.Frame, times int) error {
	for range times {
		if err := give(frame.Retain()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) tell(fault error) {
	if r.OnChange != nil {
		r.OnChange(fault)
	}
}

// Route returns the way that frames have taken. Whether hardware takes a stream is known by its first frame.
func (r *Reader) Route() Route { return r.route }

// Damage returns the first damage met so far, or nil.
func (r *Reader) Damage() error { return r.damage }

// Warnings returns what could only be approximated so far, such as a rotation that is not a quarter turn.
func (r *Reader) Warnings() []string { return r.warnings }

// Close frees the reader. Its frames stay valid. Close may be repeated.
func (r *Reader) Close() {
	r.disconnect()
	r.close()
	r.feed, r.used = nil, true
}
