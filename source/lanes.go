package source

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/asticode/go-astiav"
)

// deepest is the most runs that are queued for each lane.
const deepest = 3

// run is a stretch of packets that decodes by itself.
type run struct {
	// headers are the parameter sets up to its start, and wanted the timestamps of the pictures that it is to give.
	headers []*astiav.Packet
	packets []*astiav.Packet
	wanted  map[int64]bool
	// start is its entry's timestamp. Pictures shown before that are another run's, and are bound to fail here.
	start int64
	out   chan news
}

// news is one thing that a lane has to tell.
type news struct {
	frame *astiav.Frame
	from  *hardware
	// leaving is why the lane goes on in software.
	leaving       string
	damage, fatal error
}

func (r *run) add(packets []*coded) {
	for _, c := range packets {
		if !c.isSpare() {
			r.packets = append(r.packets, c.Clone())
		}
	}
}

// lanes decodes a skipper's runs on several decoders at once, and gives it their pictures in order.
type lanes struct {
	*skipper
	ctx     context.Context
	stop    func()
	workers sync.WaitGroup
	todo    chan *run
	// owned is the workers' hardware, which their pictures need until they are given.
	owned   []*hardware
	opening sync.Mutex
	help
	// open is the last group's run, which the next group's leading pictures would join. fed counts that group's packets in it.
	open *run
	fed  int
	// queued holds the runs that have yet to be given, in order.
	queued []*run
}

func newLanes(s *skipper) *lanes {
	l := &lanes{skipper: s, todo: make(chan *run, deepest*mostLanes)}
	l.ctx, l.stop = context.WithCancel(s.pass.demuxer.ctx)
	return l
}

func (l *lanes) newRun(g *group) *run {
	return &run{headers: l.headers.upTo(g.packets[0]), wanted: map[int64]bool{}, start: g.packets[0].pts}
}

// plan sees to the current group's wanted pictures, whether or not it has any.
func (l *lanes) plan(wanted []*coded) error {
	g := l.current
	reach := func(r *run, pictures []*coded) (count int) {
		for _, c := range pictures {
			r.wanted[c.pts], count = true, max(count, slices.Index(g.packets, c)+1)
		}
		r.add(g.packets[:count])
		return count
	}
	trailing := slices.DeleteFunc(slices.Clone(wanted), g.leads)
	if leading := wanted[:len(wanted)-len(trailing)]; len(leading) > 0 {
		if l.open == nil {
			l.open, l.fed = l.newRun(l.previous), 0
		}
		l.open.add(l.previous.packets[l.fed:])
		reach(l.open, leading)
	}
	if err := l.submit(); err != nil || len(trailing) == 0 {
		return err
	}
	l.open = l.newRun(g)
	l.fed = reach(l.open, trailing)
	return nil
}

// submit starts the open run, once there is room for it.
func (l *lanes) submit() error {
	r := l.open
	if r == nil {
		return nil
	}
	l.hire(r)
	allowed := l.reader.opener.engines.share()
	for len(l.queued) >= l.depth(min(max(len(l.owned), 1), allowed.lanes)) {
		if err := l.giveFirst(); err != nil {
			return err
		}
	}
	if len(l.owned) < min(allowed.lanes, len(l.queued)+1) {
		if err := l.addLane(); err != nil && len(l.owned) == 0 {
			return err
		}
	}
	// A decoder keeps the memory of two runs, or of its share of the queue.
	runBytes := allowed.bytesAhead / max(2*allowed.lanes, l.depth(allowed.lanes))
	if l.helped.Load() {
		runBytes = min(runBytes, mostHelperRunBytes)
	}
	r.out = make(chan news, min(len(r.wanted), runBytes/l.reader.frameBytes))
	l.open, l.queued = nil, append(l.queued, r)
	l.todo <- r
	return nil
}

// depth is the runs that may be queued. Some wait their turn, so that a lane need not stand idle until its pictures have
// been given, and more so behind a helper's.
func (l *lanes) depth(lanes int) int {
	if l.helped.Load() {
		return deepest * lanes
	}
	return lanes + (lanes+1)/2
}

func (l *lanes) addLane() error {
	o, like := &l.reader.opener, l.reader.hardware
	if len(l.owned) > 0 && o.shelf.count(like.key) == 0 && !o.paysFor(o.openingAfter(len(l.owned)), l.workLeft()) {
		return nil
	}
	h, err := o.hardwareFor(like.codec, like.key)
	if err != nil {
		return err
	}
	l.owned = append(l.owned, h)
	l.workers.Go(func() {
		(&lane{ctx: l.ctx, hardware: h, opening: &l.opening}).work(l.pass.demuxer, l.reader.config.Threads, l.todo, func(pace time.Duration) bool {
			l.lanePace.Store(int64(pace))
			return true
		})
	})
	return nil
}

func (l *lanes) giveFirst() error {
	defer func() { l.reader.producer = nil }()
	for y := range l.queued[0].out {
		err := y.fatal
		switch {
		case y.frame != nil:
			l.reader.producer = y.from
			err = l.match(y.frame)
		case y.damage != nil:
			l.noteFailure(y.damage)
		case y.leaving != "":
			err = l.reader.leaveHardware(y.leaving)
		}
		if err != nil {
			return err
		}
	}
	l.queued = l.queued[1:]
	return context.Cause(l.ctx)
}

// finish gives every picture that has been planned.
func (l *lanes) finish() (err error) {
	for err = l.submit(); err == nil && len(l.queued) > 0; {
		err = l.giveFirst()
	}
	return err
}

func (l *lanes) close() {
	l.stop()
	close(l.todo)
	l.workers.Wait()
	for _, r := range l.queued {
		for y := range r.out {
			if y.frame != nil {
				y.frame.Free()
			}
		}
	}
	if l.open != nil {
		freePackets(l.open.packets)
	}
	for _, h := range l.owned {
		l.reader.opener.shelf.put(h)
	}
}

func freePackets(packets []*astiav.Packet) {
	for _, packet := range packets {
		packet.Free()
	}
}
