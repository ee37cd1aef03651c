package source

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/asticode/go-astiav"
)

// lane is one decoder, on a goroutine of its own.
type lane struct {
	ctx context.Context
	// hardware is nil for a helper.
	hardware *hardware
	// opening is held from before a new decoder takes a run until it has its memory. The driver opens one at a time, and
	// a run that waited behind several would hold up all that follow.
	opening *sync.Mutex
	opened  func()
	run     *run
	// headers counts those that it has had. cold is set while failures are to be expected.
	headers int
	cold    bool
	stocked bool
}

// work tells goOn the time that a packet took in each run, and goes on to the last run unless that says no.
func (l *lane) work(demuxer *demuxer, threads int, todo <-chan *run, goOn func(pace time.Duration) bool) {
	d := &decoder{demuxer: demuxer, hardware: l.hardware, threads: threads, deliver: l.deliver, failed: func(err error) {
		if !l.cold {
			_ = l.tell(news{damage: err}) // the next packet finds the context ended
		}
	}}
	defer d.close()
	if l.hardware != nil {
		l.hardware.giveUp = func(reason string) error { return l.tell(news{leaving: reason}) }
	}
	if l.opened = func() {}; l.hardware != nil && l.hardware.warm == nil {
		l.opening.Lock()
		l.opened = sync.OnceFunc(l.opening.Unlock)
		defer l.opened()
	}
	for l.run = range todo {
		start := time.Now()
		if err := l.play(d); err != nil {
			_ = l.tell(news{fatal: err}) // nobody listens once the context has ended
		}
		freePackets(l.run.packets)
		if close(l.run.out); !goOn(time.Since(start) / time.Duration(len(l.run.packets))) {
			return
		}
	}
}

func (l *lane) play(d *decoder) (err error) {
	defer l.opened()
	for ; err == nil && l.ctx.Err() == nil && l.headers < len(l.run.headers); l.headers++ {
		err = d.decode(l.run.headers[l.headers], true)
	}
	for _, packet := range l.run.packets {
		if err = cmp.Or(err, l.ctx.Err()); err != nil {
			return err
		}
		l.cold = packet.Pts() < l.run.start
		err = d.decode(packet, false)
	}
	return cmp.Or(err, d.decode(nil, false))
}

func (l *lane) deliver(frame *astiav.Frame) (err error) {
	if !l.stocked {
		l.stocked = true
		stockSurfaces(frame.HardwareFramesContext(), cap(l.run.out))
		l.opened()
	}
	if l.run.wanted[frame.Pts()] {
		if err = l.tell(news{frame: frame, from: l.hardware}); err == nil {
			return nil
		}
	}
	frame.Free()
	return err
}

func (l *lane) tell(y news) error {
	select {
	case l.run.out <- y:
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

// stockSurfaces grows a decoder's pool, if it has one, before the next decoder opens. While that does, each allocation
// would wait for the driver's lock, and all the other decoders behind it.
func stockSurfaces(pool *astiav.HardwareFramesContext, count int) {
	for ; pool != nil && count > 0; count-- {
		frame := astiav.AllocFrame()
		defer frame.Free()
		if frame.AllocHardwareBuffer(pool) != nil { // decoding says so, if it needs that many
			return
		}
	}
}
