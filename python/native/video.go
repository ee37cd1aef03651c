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

// videos holds the open ones by number. Unlike a handle, a number may be used after another thread has closed it.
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
	// life ends the calls that are running when the video is closed.
	life context.Context
	end  func()
	// isSlow is set if its reads may have to wait: for Python, for the network, or as one has before.
	isSlow atomic.Bool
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
	v.life, v.end = context.WithCancel(context.Background())
	_, isFileObject := clip.ReaderAt.(fileObject)
	v.isSlow.Store(isFileObject || clip.IsURL())
	number := lastVideo.Add(1)
	videos.Store(number, v)
	c.emit(event{Kind: "result", Video: number, Value: v.Len()})
	return nil
}

// readAtOnce serves a small read on Python's own thread, since handing it to another can take as long as decoding it. Ctrl-C
// must wait meanwhile, so a read that proves slow is given up. It returns nil unless the call is complete.
func readAtOnce(asked request) *call {
	const maxFrames, maxEvents, maxWait = 4, 64, 500 * time.Millisecond
	found, isOpen := videos.Load(asked.Video)
	if !isOpen || asked.Call != "frames" || len(asked.Numbers)+len(asked.Times) > maxFrames || found.(*video).isSlow.Load() {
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
	found.(*video).isSlow.Store(true)
	return nil
}

func (c *call) useVideo(asked request) error {
	found, isOpen := videos.Load(asked.Video)
	if !isOpen {
		return wrongCall{source.ErrClosed}
	}
	v := found.(*video)
	defer context.AfterFunc(v.life, c.cancel)()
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
	return c.give(v.job, batch)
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
		all["times"], all["pts"] = append(all["times"], float64(stamp.Time)/1e9), append(all["pts"], pts)
		if stamp.Keyframe {
			all["keyframes"] = append(all["keyframes"], stamp.Number)
		}
	}
	return all
}

func closeVideo(number int64) {
	if found, isOpen := videos.LoadAndDelete(number); isOpen {
		v := found.(*video)
		v.end()
		v.Close()
	}
}

// vidinfer_close waits until the video reads nothing more of what it was lent.
//
//export vidinfer_close
func vidinfer_close(number C.int64_t) { closeVideo(int64(number)) }
