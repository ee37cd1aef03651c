package source

import (
	"cmp"
	"context"
	"io"
	"runtime"

	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

const (
	// maxFollowOn bounds the frames that a read may span and still be served by the cursor, which decodes every frame.
	maxFollowOn = 256
	// minUnitsForThreads is the number of access units in a GOP from which a threaded decoder is faster.
	minUnitsForThreads = 6
)

// videoAccess is a video's open connection and decoder. Its context outlasts a read, unless the read is cancelled.
type videoAccess struct {
	*Video
	ctx     context.Context
	cancel  context.CancelCauseFunc
	x       *index.Index
	packets *index.PacketReader
	// cursor, if not nil, decodes every frame from where the last read ended.
	cursor *cursor
}

// cursor is one decoding in progress.
type cursor struct {
	session    *schedule.Session
	next       func() (schedule.Output, error)
	takeDamage func() string
	close      func()
}

func (v *Video) newAccess(x *index.Index) *videoAccess {
	a := &videoAccess{Video: v, x: x}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	a.packets = index.NewPacketReader(a.ctx, v.input, x, nil)
	return a
}

// read decodes the frames with the given ascending numbers, and gives them to the sink.
func (a *videoAccess) read(r videoRead) (err error) {
	numbers, cores := r.numbers, r.cores
	followsOn := a.followsOn(numbers)
	if !followsOn {
		a.closeCursor()
	}
	c := a.cursor
	switch {
	case c != nil:
	case a.x.Method == index.Decoded:
		c, err = a.startThrough()
		a.cursor = c
	case followsOn:
		c, err = a.start(schedule.Request{Threads: cmp.Or(a.config.Threads, cores)}, plan.From(a.x, numbers[0]))
		a.cursor = c
	default:
		request := a.requestFor(numbers, cores)
		request.SavesMemory = r.isWholeClip
		request.AnyOrder = r.isWholeClip
		// A program that reads one video's clip usually goes on to other videos, which reuse the decoders.
		request.MayGrow = request.MayGrow || r.isWholeClip
		c, err = a.start(request, plan.Listed(a.x, numbers))
		if err == nil {
			defer c.close()
		}
	}
	if err != nil {
		return err
	}
	last := a.x.Frame(numbers[len(numbers)-1])
	a.noteIndexedDamage(a.x, last)
	a.noteEntry(last)
	return a.collect(c, numbers, r.sink)
}

// followsOn reports whether continuing from the previous read reaches the frames about as cheaply as seeking would.
func (a *videoAccess) followsOn(numbers []int) bool {
	if a.x.Method == index.Decoded || numbers[0] < a.next {
		return numbers[0] >= a.next
	}
	// A first read may well be the only read, so it does not start a cursor.
	if numbers[len(numbers)-1]-a.next > maxFollowOn || a.next == 0 {
		return false
	}
	const maxWasted = 1
	position := a.next
	for _, number := range numbers {
		if a.x.Frame(number).Entry > a.x.Frame(position).LastUnit+maxWasted && number > position {
			return false
		}
		position = min(number+1, a.x.Len()-1)
	}
	return true
}

// requestFor returns a request that shares the cores among the GOPs that hold the frames.
func (a *videoAccess) requestFor(numbers []int, cores int) schedule.Request {
	gops, units := 0, 0
	entry := -1  // the random access point of the current GOP
	reached := 0 // the first unit of that GOP that has not been counted
	for _, number := range numbers {
		f := a.x.Frame(number)
		if f.Entry != entry {
			gops++
			entry, reached = f.Entry, f.Entry
		}
		units += max(f.LastUnit+1-reached, 0)
		reached = max(reached, f.LastUnit+1)
	}
	request := schedule.Request{
		Work: units, Frames: len(numbers), Threads: cmp.Or(a.config.Threads, cores), MayGrow: a.next > 0,
	}
	cores = cmp.Or(request.Threads, runtime.GOMAXPROCS(0))
	request.Decoders = min(cores, gops)
	if units < minUnitsForThreads*gops {
		request.Threads = 1
	} else if request.Decoders > 1 {
		request.Threads = cores / request.Decoders
	}
	return request
}

func (a *videoAccess) start(request schedule.Request, picks func() (plan.Pick, bool)) (*cursor, error) {
	request.Software = a.software
	session, err := a.openSession(request)
	if err != nil {
		return nil, err
	}
	decoding := session.Decode(a.ctx, schedule.Indexed(a.packets, picks))
	return &cursor{session: session, next: decoding.Next, takeDamage: a.packets.TakeDamage, close: func() {
		decoding.Close()
		session.Close()
	}}, nil
}

func (a *videoAccess) startThrough() (*cursor, error) {
	session, err := a.openSession(schedule.Request{Threads: a.config.Threads})
	if err != nil {
		return nil, err
	}
	a.noteDecodedThrough(a.x.Reason)
	d, err := a.input.Open(a.ctx, a.input.Timeout())
	if err != nil {
		session.Close()
		return nil, err
	}
	through, err := session.DecodeThrough(d)
	if err != nil {
		d.Close()
		session.Close()
		return nil, err
	}
	return &cursor{session: session, next: through.Next, takeDamage: d.TakeDamage, close: func() {
		through.Close()
		d.Close()
		session.Close()
	}}, nil
}

// collect takes outputs from a cursor until it has seen all the numbers, and gives their frames to the sink.
func (a *videoAccess) collect(c *cursor, numbers []int, sink FrameSink) error {
	awaited := make(map[int]bool, len(numbers))
	for _, number := range numbers {
		awaited[number] = true
	}
	for len(awaited) > 0 {
		out, err := c.next()
		a.noteDamage(c.takeDamage())
		if err == io.EOF { //nolint:errorlint // a reader's failure may wrap it
			return avio.ErrChanged
		}
		if err != nil {
			return err
		}
		if out.Damage == nil && !awaited[out.Number] {
			out.Picture.Release()
			continue
		}
		a.noteOutput(out)
		if out.Damage != nil {
			continue
		}
		delete(awaited, out.Number)
		if out.Picture == nil {
			continue
		}
		frame, err := a.wrap(out.Picture, a.stampOf(out.Frame), c.session)
		if err != nil {
			return err
		}
		if err := sink.Put(frame); err != nil {
			return err
		}
	}
	return nil
}

func (a *videoAccess) closeCursor() {
	if a.cursor != nil {
		a.cursor.close()
		a.cursor = nil
	}
}

func (a *videoAccess) close() {
	a.closeCursor()
	a.packets.Close()
	a.cancel(nil)
}
