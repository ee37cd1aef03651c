package main

// #include <stdint.h>
import "C"

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

// videos holds the open videos by number. Unlike a cgo.Handle, a number is safe to look up after another thread has
// closed its video.
var (
	videos    sync.Map
	lastVideo atomic.Int64
)

type video struct {
	*vidinfer.Video
	job    *job
	lender *lender
	// turn gives the lender to one call at a time.
	turn sync.Mutex
	// ctx is cancelled when the video is closed, which stops the calls that are using it.
	ctx    context.Context
	cancel func()
	// isSlow is set if a read may have to wait for Python or for the network, or if an earlier read took too long.
	isSlow atomic.Bool
}

func videoNumbered(number int64) (v *video, isOpen bool) {
	found, _ := videos.Load(number)
	v, isOpen = found.(*video)
	return v, isOpen
}

func (c *call) openVideo(j *job, lender *lender) error {
	sampler, clip, err := j.samplerAndClip()
	if err != nil {
		return err
	}
	v := &video{job: j, lender: lender}
	if v.Video, err = sampler.Open(c.ctx, clip.Input, j.spec); err != nil {
		return err
	}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	_, isFileObject := clip.ReaderAt.(fileObject)
	v.isSlow.Store(isFileObject || clip.IsURL())
	number := lastVideo.Add(1)
	videos.Store(number, v)
	c.emit(event{Kind: "result", Video: number, Value: v.Len()})
	return nil
}

// readAtOnce serves a small read on Python's own thread, since handing the read to another thread can take as long as
// decoding it. Ctrl-C is not handled meanwhile, so a read that proves slow is abandoned. readAtOnce returns a completed
// call, or nil if the request must be served in the usual way.
func readAtOnce(asked request) *call {
	const maxFrames, maxEvents, maxWait = 4, 64, 500 * time.Millisecond
	v, isOpen := videoNumbered(asked.Video)
	isSmallRead := asked.Call == "frames" && len(asked.Numbers)+len(asked.Times) <= maxFrames
	if !isOpen || !isSmallRead || v.isSlow.Load() {
		return nil
	}
	c := newCall(maxEvents)
	deadline := time.AfterFunc(maxWait, c.cancel)
	c.run(asked, nil)
	if deadline.Stop() {
		return c
	}
	for e := range c.events {
		e.release()
	}
	v.isSlow.Store(true)
	return nil
}

func (c *call) useVideo(asked request) error {
	v, isOpen := videoNumbered(asked.Video)
	if !isOpen {
		return usageError{source.ErrClosed}
	}
	defer context.AfterFunc(v.ctx, c.cancel)()
	v.turn.Lock()
	defer v.turn.Unlock()
	v.lender.call.Store(c)
	switch asked.Call {
	case "stamps":
		c.emit(event{Kind: "result", Value: v.stamps()})
		return nil
	case "describe":
		description, err := v.Describe(c.ctx)
		if err == nil {
			c.emit(descriptionOf(description))
		}
		return err
	}
	batch, report, err := v.read(c.ctx, asked)
	if err != nil {
		return err
	}
	c.warn(report)
	return c.emitBatch(v.job, batch)
}

func (v *video) read(ctx context.Context, asked request) (*vidinfer.Batch, vidinfer.Report, error) {
	if asked.Times != nil {
		return v.At(ctx, asked.Times, asked.Tolerance)
	}
	return v.Read(ctx, asked.Numbers...)
}

func (v *video) stamps() columns {
	all := columns{"times": {}, "pts": {}, "keyframes": {}}
	for _, stamp := range v.Stamps() {
		var pts any
		if stamp.HasPTS {
			pts = float64(stamp.PTS) / 1e9
		}
		all.add("times", float64(stamp.Time)/1e9)
		all.add("pts", pts)
		if stamp.Keyframe {
			all.add("keyframes", stamp.Number)
		}
	}
	return all
}

func closeVideo(number int64) {
	if found, isOpen := videos.LoadAndDelete(number); isOpen {
		v := found.(*video)
		v.cancel()
		v.Close()
	}
}

// vidinfer_close closes a video. Once it returns, the video no longer reads the bytes or file object that it was lent.
//
//export vidinfer_close
func vidinfer_close(number C.int64_t) { closeVideo(int64(number)) }
